package protocol

import (
	"github.com/weir-limiter/weir/algorithms"
	"github.com/weir-limiter/weir/shard"
)

// A caller with a short deadline cannot wait until a silent holder is given up. Its
// forward consults the secondary's copy, and the first answer is the caller's.

// consultAfterSilence is how long a holder must have sent nothing, in milliseconds, while a
// forward waited. One that is only busy goes on sending, and its answer is worth the wait.
const consultAfterSilence = 4

// consultAt returns when a forward's copy is to be consulted, unless its holder is heard before.
func (f *forward) consultAt() int64 {
	if f.op.ConsultAt == 0 || f.consulted {
		return Idle
	}
	silentSince := f.started
	if f.asked != nil && f.asked.Link != nil {
		silentSince = max(silentSince, f.asked.Link.LastHeard())
	}
	return max(f.op.ConsultAt, silentSince+consultAfterSilence)
}

func (w *Worker) consult(f *forward) {
	f.consulted = true
	rep := w.replicaOf(f.op.Shard)
	switch secondary := w.ring.secondary(f.op.Shard); {
	case f.op.Action == shard.Observe: // The check has its verdict.
		f.op.Outcome = shard.Done
		w.detach(f)
	case !f.op.Consultable():
	case (secondary == w.self || rep.state == current || rep.state == orphaned) && w.consultOwnCopy(f.op, w.self.Boot, f.ticket):
		w.answerByCopy(f, w.self.Boot)
	case secondary != nil && secondary != f.asked && secondary.Link != nil:
		start := w.begin(secondary, kindConsult, f.op.Shard)
		secondary.out = f.op.AppendQuestion(appendUint64s(secondary.out, f.ticket, f.op.Sending.Tag))
		closeItem(secondary.out, start)
	}
}

func (w *Worker) consultOwnCopy(op *shard.Op, asker Boot, ticket uint64) (answered bool) {
	rep := w.replicaOf(op.Shard)
	if w.leaseExpired || !w.standby(rep) {
		return false
	}
	op.AsOf = rep.asOf
	if link := rep.source.Link; rep.state == current && link != nil {
		op.AsOf = w.now - max(0, w.mono-link.LastHeard())
	}
	// The holder may have decided, and been heard here only.
	if fitted, found := w.findReceipt(op.Shard, rep, keyOfReceipt(op, asker, ticket), true); found {
		w.table.Restate(op, fitted, w.now)
		return true
	}
	return w.table.Consult(op, w.now)
}

// receiveConsult sends nothing if the copy cannot answer, since the holder still may.
func (w *Worker) receiveConsult(from *peer, s shard.ID, ticket, tag uint64, question []byte) {
	op := &w.asked
	op.Shard = s
	if op.ReadQuestion(question) != nil {
		return
	}
	op.Sending.Tag = tag
	if w.consultOwnCopy(op, from.Boot, ticket) {
		start := w.begin(from, kindCopyAnswer, s)
		from.out = op.AppendResult(appendUint64s(from.out, ticket))
		closeItem(from.out, start)
	}
}

func (w *Worker) receiveCopyAnswer(from Boot, ticket uint64, result []byte) {
	if f := w.forwards.find(ticket); f != nil && f.op.ReadResult(result) == nil {
		w.answerByCopy(f, from)
	}
}

func (w *Worker) answerByCopy(f *forward, by Boot) {
	op := f.op
	op.AnsweredBy, op.ByCopy = uint64(by), true
	if op.Mode == algorithms.Peek {
		w.forwards.release(f).finishOne()
	} else {
		w.detach(f)
	}
}

// detach lets the caller go. The forward goes on with an operation of its own, so that a holder counts it.
func (w *Worker) detach(f *forward) {
	own, b, allowed := &shard.Op{Shard: f.op.Shard}, f.batch, f.op.Allowed()
	_ = own.ReadQuestion(f.op.AppendQuestion(nil)) // It reads what it writes.
	own.Sending = f.op.Sending
	f.op, f.batch = own, &Batch{Done: func() { w.reconcile(own, allowed) }, waiting: 1}
	w.forwards.detached++
	b.finishOne()
}

// reconcile follows the holder's verdict on a detached operation. If the caller was told
// otherwise, it has the counters say what happened. A request id that has spent stays, for its retry.
func (w *Worker) reconcile(op *shard.Op, allowed bool) {
	differs := op.Action == shard.Decide && op.Mode == algorithms.Charge && op.Outcome == shard.Done && op.Allowed() != allowed
	switch {
	case differs && allowed:
		op.Mode, op.Watches, op.Request = algorithms.Record, nil, shard.Request{}
	case differs && op.Request.Key == shard.Key{}:
		op.Action = shard.Undo
	default:
		w.forwards.detached--
		return
	}
	w.Submit(&Batch{Ops: []*shard.Op{op}, Done: func() { w.forwards.detached-- }})
}

// OwesCharges says that a copy has answered a check which no holder has counted yet. The node must not close on it.
func (w *Worker) OwesCharges() bool { return w.forwards.detached > 0 }

package protocol

import (
	"github.com/weir-limiter/weir/internal/wire"
	"github.com/weir-limiter/weir/shard"
)

// path is the way to the node with the boot end. If next is another, it relays.
type path struct {
	next *peer
	end  Boot
}

func (to path) relayed() bool { return to.next.Boot != to.end }

// beginOn is begin for an item that may need relaying. Its payload goes to to.next.out.
func (w *Worker) beginOn(to path, k kind, s shard.ID) (start int) {
	if !to.relayed() {
		return w.begin(to.next, k, s)
	}
	start = w.begin(to.next, kindRelay, s)
	to.next.out = append(appendUint64s(to.next.out, uint64(w.self.Boot), uint64(to.end)), byte(k))
	return start
}

// receiveRelay passes an item on, so that one bad link does not make two
// deciders. It keeps no state: if the item is lost, its origin asks again.
func (w *Worker) receiveRelay(from *peer, it item) error {
	r := wire.NewReader(it.payload)
	origin, end, inner := Boot(r.Uint64()), Boot(r.Uint64()), kind(r.Byte())
	if r.Err() != nil {
		return r.Err()
	}
	if end == w.self.Boot {
		return w.receiveForwarding(path{next: from, end: origin}, item{inner, it.shard, r.Take(r.Len())})
	}
	if to := w.byBoot[end]; to != nil && to.Link != nil {
		w.send(to, kindRelay, it.shard, it.payload)
	}
	return nil
}

func (w *Worker) receiveForwarding(from path, it item) error {
	tag := it.cutTag()
	r := wire.NewReader(it.payload)
	ticket := r.Uint64()
	switch it.kind {
	case kindQuestion:
		resent := r.Bool()
		w.asked.Shard = it.shard
		if w.asked.ReadQuestion(r.Take(r.Len())) == nil {
			w.asked.Sending.Tag = tag
			w.serve(from, &w.asked, ticket, resent)
		} else if r.Err() == nil {
			w.stats.Unreadable++
			w.answer(from, &shard.Op{Shard: it.shard, Result: shard.Result{Outcome: shard.Unavailable}}, ticket)
		}
	case kindAnswer:
		w.receiveAnswer(from.end, ticket, r.Take(r.Len()))
	case kindRedirect:
		w.receiveRedirect(from.end, ticket, w.peerOf(Boot(r.Uint64())), r.Bool())
	default: // relayed for a later release
		return nil
	}
	return r.Err()
}

// serve answers another node's question. A node that does not hold the shard
// redirects and never forwards, so a question that waited in a frozen node's
// queue dies there, and two nodes cannot pass one back and forth.
func (w *Worker) serve(from path, op *shard.Op, ticket uint64, resent bool) {
	rep := w.replicaOf(op.Shard)
	if !rep.holds() && !w.standIn(op.Shard, rep) {
		var hint Boot
		if likely := w.likelyHolder(op.Shard, rep); likely != nil {
			hint = likely.Boot
		}
		start := w.beginOn(from, kindRedirect, op.Shard)
		from.next.out = wire.AppendBool(appendUint64s(from.next.out, ticket, uint64(hint)), w.standby(rep))
		closeItem(from.next.out, start)
		return
	}
	w.applyOnce(rep, op, from.end, ticket, resent)
	if op.Durable() {
		w.answerOnceCopied(from, rep, op, ticket)
		return
	}
	w.answer(from, op, ticket)
}

func (w *Worker) answer(to path, op *shard.Op, ticket uint64) {
	start := w.beginOn(to, kindAnswer, op.Shard)
	to.next.out = op.AppendResult(appendUint64s(to.next.out, ticket))
	closeItem(to.next.out, start)
}

func (w *Worker) answerOnceCopied(from path, rep *replica, op *shard.Op, ticket uint64) {
	s, link, answer := op.Shard, from.next.Link, op.AppendResult(appendUint64s(nil, ticket))
	w.onceCopied(rep, func() {
		if from.next.Link == link {
			start := w.beginOn(from, kindAnswer, s)
			from.next.out = append(from.next.out, answer...)
			closeItem(from.next.out, start)
		}
	})
}

func (w *Worker) likelyHolder(s shard.ID, rep *replica) *peer {
	for _, p := range [...]*peer{rep.source, rep.route, w.earlier.owner(s)} {
		if p.reachable() {
			return p
		}
	}
	return nil
}

func (w *Worker) apply(rep *replica, op *shard.Op) (spent bool) {
	w.busyUntil = w.mono + quietAfter
	op.AsOf = rep.asOf
	return w.table.Apply(op, rep.hold(), w.now)
}

// applyOnce is apply for an operation that has been on the network, as a forward or with a tag.
func (w *Worker) applyOnce(rep *replica, op *shard.Op, asker Boot, ticket uint64, resent bool) {
	key := keyOfReceipt(op, asker, ticket)
	if fitted, found := w.findReceipt(op.Shard, rep, key, resent); found {
		w.stats.Duplicates++
		op.AsOf = rep.asOf
		w.table.Restate(op, w.stillFitted(rep, op, fitted, resent), w.now)
		return
	}
	// A denial must stand too: its caller may be told of it while a second copy finds room, and spends.
	spent := w.apply(rep, op)
	if !spent && !op.OverLimit() {
		return
	}
	r := receipt{receiptKey: key, fitted: op.Fitted(), resent: resent}
	w.keepReceipt(op.Shard, r)
	switch p := rep.follower; {
	case p == nil:
	case resent || op.Durable() || op.Action == shard.Undo:
		p.sendReceipt(op.Shard, &r)
	case !spent || p.Boot == asker:
		// A flood of denials costs a follower nothing. One that asked gets the answer ahead of the change.
	case asker == w.self.Boot:
		p.lateReceipts = r.appendItem(p.lateReceipts, op.Shard)
	default:
		p.sendReceipt(op.Shard, &r)
	}
}

package protocol

import (
	"github.com/weir-limiter/weir/internal/wire"
	"github.com/weir-limiter/weir/shard"
)

// Times of a forward, in milliseconds.
const (
	// forwardTimeout outlasts the detection of a silent node, and keeps every wait under a second.
	forwardTimeout = 950
	// relayTimeout is how long a relayed question may go unanswered before it is sent again.
	relayTimeout = 250
	// retryEvery is how often the waiting forwards are looked at.
	retryEvery = 4
	// maxPause is the longest that a forward waits between two searches for a holder.
	maxPause = 40
)

const (
	// slotBits bounds a worker's waiting forwards. Further operations are shed.
	slotBits = 17
	// maxHints is how many redirects one search follows.
	maxHints = 4
)

// Batch is operations on the shards of one worker.
type Batch struct {
	Ops []*shard.Op
	// Done is called on the worker's goroutine, once every operation has its outcome.
	Done    func()
	waiting int
}

func (b *Batch) finishOne() {
	b.waiting--
	if b.waiting == 0 {
		b.Done()
	}
}

// forward is an operation that is looking for its shard's holder.
type forward struct {
	// op is nil in a free slot.
	op    *shard.Op
	batch *Batch
	// ticket is unique on this node, and ends in the forward's slot.
	ticket uint64
	// asked is the node whose answer is awaited, or nil during a pause.
	asked            *peer
	started, retryAt int64
	// candidate and hints count the steps of the current search.
	candidate, hints uint8
	// sawCopy says that the search has found a sign of the shard.
	sawCopy bool
	// resent says that a question went unanswered, and so may have been applied.
	resent bool
	// consulted says that it has turned to a copy.
	consulted bool
}

type forwards struct {
	slots []forward
	free  []uint32
	// detached are those of the active ones whose caller has its answer.
	active, detached int
	issued           uint64
	nextRetry        int64
}

// Submit decides the operations whose shards are held here, and sends the others on their way.
func (w *Worker) Submit(b *Batch) {
	b.waiting = 1
	for i, op := range b.Ops {
		if i%shard.WarmAhead == 0 && len(b.Ops) > i+1 {
			w.warmOps(b.Ops[i:min(i+shard.WarmAhead, len(b.Ops))])
		}
		op.AnsweredBy = uint64(w.self.Boot)
		if !w.readsTags && op.Action == shard.Decide {
			op.Sending = shard.Sending{Until: op.Sending.Until}
		}
		switch rep := w.replicaOf(op.Shard); {
		case op.Overdue(w.mono):
			op.Outcome = shard.Unavailable
		case !rep.holds() || op.Durable():
			w.startForward(b, op)
		default:
			w.applyOwn(rep, op, 0, op.Sending.Resent)
		}
	}
	b.finishOne()
}

func (w *Worker) startForward(b *Batch, op *shard.Op) {
	t := &w.forwards
	slot := len(t.slots)
	switch last := len(t.free) - 1; {
	case last >= 0:
		slot, t.free = int(t.free[last]), t.free[:last]
	case slot < 1<<slotBits:
		t.slots = append(t.slots, forward{})
	default:
		op.Outcome = shard.Unavailable
		w.stats.Shed++
		return
	}
	t.issued++
	t.active++
	b.waiting++
	serial := t.issued*uint64(w.stripe.Of) + uint64(w.stripe.Index)
	t.slots[slot] = forward{op: op, batch: b, ticket: serial<<slotBits | uint64(slot), started: w.mono, resent: op.Sending.Resent}
	f := &t.slots[slot]
	w.search(f)
	if op.ConsultAt == shard.ConsultAtOnce && f.op == op {
		w.consult(f)
	}
}

func (t *forwards) find(ticket uint64) *forward {
	if slot := int(ticket & (1<<slotBits - 1)); slot < len(t.slots) && t.slots[slot].op != nil && t.slots[slot].ticket == ticket {
		return &t.slots[slot]
	}
	return nil
}

// release frees a forward's slot, and returns the batch that waits for it.
func (t *forwards) release(f *forward) *Batch {
	b := f.batch
	t.free = append(t.free, uint32(f.ticket&(1<<slotBits-1)))
	t.active--
	*f = forward{}
	return b
}

func (w *Worker) fail(f *forward) {
	w.stats.Failed++
	f.op.Outcome = shard.Unavailable
	w.forwards.release(f).finishOne()
}

// candidates is the number of nodes that one search asks, hints aside.
const candidates = 6

// candidate returns the nodes that may hold a shard or stand in for it, the
// likeliest first. All nodes use one order, so they agree on a stand-in.
func (w *Worker) candidate(n uint8, s shard.ID) *peer {
	switch n {
	case 0:
		return w.replicaOf(s).route
	case 1:
		return w.ring.owner(s)
	case 2:
		return w.ring.secondary(s)
	case 3:
		return w.earlier.owner(s)
	case 4:
		return w.earlier.secondary(s)
	}
	if len(w.peers) == 0 {
		return nil
	}
	return w.peers[w.random.IntN(len(w.peers))] // a new node knows no earlier ring, but the others do
}

// search asks the next candidate. After the last it pauses, and starts again.
func (w *Worker) search(f *forward) {
	s, last := f.op.Shard, f.asked
	rep := w.replicaOf(s)
	for !rep.holds() && f.candidate < candidates {
		p := w.candidate(f.candidate, s)
		f.candidate++
		if p == w.self && !w.standIn(s, rep) {
			f.sawCopy = f.sawCopy || w.standby(rep)
			p = w.likelyHolder(s, rep)
		}
		if !rep.holds() && p != last && p.reachable() {
			w.ask(f, p)
			return
		}
	}
	if rep.holds() {
		w.decideHere(f, rep)
		return
	}
	// Just after a loss it waits, so that the node may find out first that it is stranded. A new member gets as long to link.
	if owner := w.ring.owner(s); !f.sawCopy && w.view.Firm && owner != nil && owner.Lost && w.now-owner.heardAt >= forwardTimeout {
		w.fail(f) // no copy is in reach, and nobody will take the shard before gossip gives up
		return
	}
	f.asked, f.retryAt = nil, w.mono+min(1+(w.mono-f.started)/4, maxPause)
}

func (w *Worker) searchAgain(f *forward) {
	f.resent = f.resent || f.asked != nil
	f.asked, f.candidate, f.hints, f.sawCopy = nil, 0, 0, false
	w.search(f)
}

func (w *Worker) decideHere(f *forward, rep *replica) {
	op := f.op
	w.applyOwn(rep, op, f.ticket, f.resent)
	b := w.forwards.release(f)
	if op.Durable() {
		w.onceCopied(rep, b.finishOne)
	} else {
		b.finishOne()
	}
}

// applyOwn applies an operation of this node. It needs a receipt only if a copy of it may be elsewhere.
func (w *Worker) applyOwn(rep *replica, op *shard.Op, ticket uint64, resent bool) {
	if resent || op.Sending.Tag != 0 {
		w.applyOnce(rep, op, w.self.Boot, ticket, resent)
	} else {
		w.apply(rep, op)
	}
}

func (w *Worker) ask(f *forward, p *peer) {
	if p.Features&FeatureReservations == 0 {
		if f.op.Reserves() { // p has joined since the check was let in
			w.fail(f)
			return
		}
		f.op.DropPlaces()
		f.op.DropCosts()
	}
	to := path{next: p, end: p.Boot}
	f.asked, f.retryAt = p, Idle
	if p.Link == nil {
		to.next, f.retryAt = w.byBoot[p.Via], w.mono+relayTimeout
	}
	if p.Features&FeatureCalendars == 0 {
		f.op.DropCalendars()
	}
	k := kindQuestion
	if f.op.Sending.Tag != 0 && p.Features&FeatureTags != 0 { // p may have joined since the forward began
		k = kindTaggedQuestion
	}
	start := w.beginOn(to, k, f.op.Shard)
	to.next.out = f.op.AppendQuestion(wire.AppendBool(appendUint64s(to.next.out, f.ticket), f.resent))
	if k == kindTaggedQuestion {
		to.next.out = appendUint64s(to.next.out, f.op.Sending.Tag)
	}
	closeItem(to.next.out, start)
	w.stats.Forwarded++
	if f.resent {
		w.stats.Resent++
	}
}

func (w *Worker) receiveAnswer(from Boot, ticket uint64, result []byte) {
	f := w.forwards.find(ticket)
	if f == nil {
		return
	}
	if f.op.ReadResult(result) != nil {
		w.stats.Unreadable++
		f.op.Outcome = shard.Unavailable
	}
	f.op.AnsweredBy = uint64(from)
	if rep := w.replicaOf(f.op.Shard); !rep.holds() && f.asked != nil && f.asked.Boot == from {
		rep.route = f.asked
	}
	w.forwards.release(f).finishOne()
}

func (w *Worker) receiveRedirect(from Boot, ticket uint64, hint *peer, standby bool) {
	f := w.forwards.find(ticket)
	if f == nil || f.asked == nil || f.asked.Boot != from {
		return
	}
	rep := w.replicaOf(f.op.Shard)
	if rep.route == f.asked {
		rep.route = nil
	}
	f.sawCopy = f.sawCopy || standby
	if !rep.holds() && hint.reachable() && f.hints < maxHints {
		f.hints++
		w.ask(f, hint)
		return
	}
	w.search(f)
}

// rerouteForwards starts again the forwards that a new view may help.
func (w *Worker) rerouteForwards() {
	for slot := range w.forwards.slots {
		if f := &w.forwards.slots[slot]; f.op != nil && (f.asked == nil || f.asked.rerouted) {
			f.resent = f.resent || f.asked != nil
			f.asked, f.retryAt, w.forwards.nextRetry = nil, w.mono, w.mono
		}
	}
}

func (w *Worker) retryForwards() (wait int64) {
	t := &w.forwards
	if t.active > 0 && w.mono >= t.nextRetry {
		t.nextRetry = w.mono + retryEvery
		for slot := range t.slots {
			f := &t.slots[slot]
			switch {
			case f.op == nil:
			case w.mono >= f.started+forwardTimeout:
				w.fail(f)
			case w.mono >= f.retryAt:
				w.searchAgain(f)
			}
			if f.op == nil {
				continue
			}
			if at := f.consultAt(); w.mono >= at {
				w.consult(f)
			} else {
				t.nextRetry = min(t.nextRetry, at)
			}
		}
	}
	if t.active == 0 {
		t.slots, t.free = t.slots[:0], t.free[:0]
		return Idle
	}
	return t.nextRetry - w.mono
}

package protocol

import "github.com/weir-limiter/weir/shard"

const (
	// replicateEvery is the least time between two sendings of changes, in
	// milliseconds. A hot key costs one record in that time, and a crash loses as much.
	replicateEvery = 10
	// confirmEvery is how often the arrival of changes is confirmed, in
	// milliseconds, unless a slice's worth is sent sooner.
	confirmEvery = 200
	// behindBytes is how much a follower may leave unconfirmed. Past it the
	// follower loses the shards that change, and gets them whole once it keeps up.
	behindBytes = 8 << 20
	// receiptsPerLook spares most runs of the mailbox a look at every peer. So many are a small part of a slice.
	receiptsPerLook = 256
)

func (w *Worker) replicateIfDue() (wait int64) {
	if w.awaitsCopies {
		w.awaitsCopies = false
		w.replicate()
		for _, p := range w.peers {
			if len(p.open.then) > 0 {
				w.confirm(p)
			}
		}
	}
	if w.table.Backlog(shard.Replica) == 0 {
		w.confirmReceipts()
		return Idle
	}
	if w.mono < w.replicateAfter {
		return w.replicateAfter - w.mono
	}
	w.replicate()
	for _, p := range w.unsent {
		if p.open.bytes >= sliceBytes || p.open.bytes > 0 && w.mono >= p.confirmedAt+confirmEvery {
			w.confirm(p)
		}
	}
	return Idle
}

// confirmReceipts keeps receipts that no change follows from filling the window for copying.
func (w *Worker) confirmReceipts() {
	if w.receipts.newest < w.receipts.lookAt {
		return
	}
	w.receipts.lookAt = w.receipts.newest + receiptsPerLook
	for _, p := range w.peers {
		if p.open.bytes >= sliceBytes {
			w.confirm(p)
		}
	}
}

// replicate sends every changed record to its shard's follower.
func (w *Worker) replicate() {
	w.replicateAfter = w.mono + replicateEvery
	var behind []shard.ID
	w.table.Drain(shard.Replica, func(change shard.Change) bool {
		switch rep := w.replicaOf(change.Shard); {
		case rep.follower == nil:
		case rep.follower.inFlight < behindBytes:
			w.sendChange(rep.follower, change)
		default:
			w.dropFollower(change.Shard, rep)
			behind = append(behind, change.Shard)
		}
		return true
	})
	for _, p := range w.peers {
		p.sendLateReceipts()
	}
	for _, s := range behind {
		w.stats.Resyncs++
		w.review(s, w.replicaOf(s))
	}
}

// onceCopied calls then when the shard's follower has its changes, or is known not to get them.
func (w *Worker) onceCopied(rep *replica, then func()) {
	if rep.follower == nil {
		then()
		return
	}
	rep.follower.open.then, w.awaitsCopies = append(rep.follower.open.then, then), true
}

// OnceAllCopied calls then when every follower has the changes so far, or is known not to get them.
func (w *Worker) OnceAllCopied(then func()) {
	w.awaitsCopies = true
	waiting := 1
	arrived := func() {
		waiting--
		if waiting == 0 {
			then()
		}
	}
	for _, p := range w.peers {
		if p.Link != nil {
			waiting++
			p.open.then = append(p.open.then, arrived)
		}
	}
	arrived()
}

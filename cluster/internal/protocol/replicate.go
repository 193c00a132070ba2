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
)

func (w *Worker) tendReplicas() (wait int64) {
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
		for _, p := range w.peers {
			if p.open.bytes >= sliceBytes { // receipts alone, which would fill the window for copying
				w.confirm(p)
			}
		}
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

// replicate sends every changed record to its shard's follower.
func (w *Worker) replicate() {
	w.replicateAfter = w.mono + replicateEvery
	var behind []shard.ID
	w.table.Drain(shard.Replica, func(change shard.Change) bool {
		switch c := w.custodyOf(change.Shard); {
		case c.follower == nil:
		case c.follower.inFlight < behindBytes:
			w.sendChange(c.follower, change)
		default:
			w.dropFollower(change.Shard, c)
			behind = append(behind, change.Shard)
		}
		return true
	})
	for _, s := range behind {
		w.stats.Resyncs++
		w.review(s, w.custodyOf(s))
	}
}

// onceCopied calls then when the shard's follower has its changes, or is known not to get them.
func (w *Worker) onceCopied(c *custody, then func()) {
	if c.follower == nil {
		then()
		return
	}
	c.follower.open.then, w.awaitsCopies = append(c.follower.open.then, then), true
}

// OnceAllCopied calls then when every follower has the changes so far, or is known not to get them.
func (w *Worker) OnceAllCopied(then func()) {
	w.awaitsCopies = true
	waiting := 1
	arrived := func() {
		if waiting--; waiting == 0 {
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

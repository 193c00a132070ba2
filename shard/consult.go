package shard

import "github.com/weir-limiter/weir/algorithms"

// A copy that is consulted changes no record: the holder still gets the charge. But
// until then it would allow a client's last request over and over. So what it allows
// is added up in a tally, which is neither saved nor sent.

const (
	// tallyLife is how long a tally outlasts its last charge, in milliseconds. That charge has reached a holder by then.
	tallyLife = 1000
	// maxTallyBytes bounds a table's tallies. Past it, a copy allows only the counters that have one.
	maxTallyBytes, tallyBytes = 8 << 20, 256
)

// tally is a counter of a copy, with what the copy has allowed on top. That of a request id is empty.
type tally struct {
	state        algorithms.State
	limit        algorithms.Limit
	until, bytes int64
}

// Consultable says that a copy can answer the operation. One that is resent may have spent already.
func (op *Op) Consultable() bool {
	return op.Action == Decide && op.Mode != algorithms.Refund && !op.Reserves() && !op.Sending.Resent
}

// Consult answers an operation on a copy, and reports whether it could.
func (t *Table) Consult(op *Op, now int64) (answered bool) {
	request := op.Request.Key
	if !op.Consultable() || request != (Key{}) && (t.lookUp(op.Shard, request, kindRequest) != nil || now < t.tallies[request].until) {
		return false // A repeat must get its first answer.
	}
	op.Outcome, op.Epoch = Done, mixedEpoch
	for i := range op.Charges {
		c := &op.Charges[i]
		c.Verdict = t.look(op.Shard, c, now)
		if kept, found := t.tallyOf(c, now); found {
			if _, verdict := algorithms.Decide(kept.state, c.Limit, algorithms.Peek, c.Cost, now); c.Verdict.Fits && !verdict.Fits || verdict.Remaining < c.Verdict.Remaining {
				c.Verdict = verdict
			}
		}
	}
	t.findBlock(op, now)
	if spends := op.Mode == algorithms.Record || op.Mode == algorithms.Charge && op.Allowed(); spends && !t.addToTallies(op, now) {
		t.stats.NoTally++
		if op.Allowed() {
			return false
		}
	}
	if op.BlockedUntil != 0 {
		t.enforceBlock(op, now)
	}
	return true
}

func (t *Table) tallyOf(c *Charge, now int64) (tally, bool) {
	kept, found := t.tallies[c.Key]
	return kept, found && now < kept.until && kept.limit == c.Limit
}

// addToTallies spends an operation's costs, and reports whether there was room.
func (t *Table) addToTallies(op *Op, now int64) bool {
	for i := range op.Charges {
		c := &op.Charges[i]
		if c.Cost == 0 || c.Echo || c.takesPlaces() || !c.Verdict.Fits && op.Mode != algorithms.Record {
			continue
		}
		kept, found := t.tallyOf(c, now)
		if !found {
			_, state, _ := t.load(op.Shard, c, now)
			kept = tally{state: state, limit: c.Limit}
			if !t.openTally(c.Key, &kept) {
				return false
			}
		}
		byCopy := c.Verdict
		kept.state, c.Verdict = algorithms.Decide(kept.state, c.Limit, op.Mode, c.Cost, now)
		kept.until, c.Verdict.Remaining = now+tallyLife, min(max(0, byCopy.Remaining-c.Cost), c.Verdict.Remaining)
		if c.Verdict.Fits && !byCopy.Fits {
			c.Verdict.Fits, c.Verdict.RetryAfter = false, byCopy.RetryAfter
		}
		t.tallies[c.Key] = kept
	}
	return op.Request.Key == Key{} || t.openTally(op.Request.Key, &tally{until: now + tallyLife})
}

// openTally stores a new tally with a log of its own, if there is room.
func (t *Table) openTally(key Key, kept *tally) bool {
	if t.tallyBytes >= maxTallyBytes {
		return false
	}
	kept.state.Log = kept.state.Log.Clone()
	kept.bytes = tallyBytes + kept.state.Log.Bytes()
	t.tallyBytes += kept.bytes - t.tallies[key].bytes
	t.tallies[key] = *kept
	return true
}

func (t *Table) expireTallies(now int64) {
	for key, kept := range t.tallies {
		if now >= kept.until {
			t.tallyBytes -= kept.bytes
			delete(t.tallies, key)
		}
	}
}

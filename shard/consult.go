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

// tally is a counter of a copy, with what the copy has allowed on top.
type tally struct {
	state        algorithms.State
	limit        algorithms.Limit
	until, bytes int64
}

// Consultable says that a copy can answer the operation.
func (op *Op) Consultable() bool {
	return op.Action == Decide && op.Mode != algorithms.Refund && !op.Reserves()
}

// Consult answers an operation on a copy, and reports whether it could.
func (t *Table) Consult(op *Op, now int64) (answered bool) {
	if !op.Consultable() || op.Request.Key != (Key{}) && t.lookUp(op.Shard, op.Request.Key, kindRequest) != nil {
		return false // A repeat must get its first answer.
	}
	op.Outcome, op.Epoch = Done, mixedEpoch
	for i := range op.Charges {
		c := &op.Charges[i]
		c.Verdict = t.look(op.Shard, c, now)
		if kept, found := t.tallyOf(c, now); found && c.Verdict.Fits {
			if _, verdict := algorithms.Decide(kept.state, c.Limit, algorithms.Peek, c.Cost, now); !verdict.Fits || verdict.Remaining < c.Verdict.Remaining {
				c.Verdict = verdict
			}
		}
	}
	if t.findBlock(op, now); op.BlockedUntil != 0 {
		t.enforceBlock(op, now)
	}
	if op.Mode == algorithms.Peek || !op.Allowed() {
		return true
	}
	for i := range op.Charges {
		if c := &op.Charges[i]; c.Verdict.Fits && c.Cost > 0 && !c.Echo && !c.takesPlaces() && !t.addToTally(op.Shard, c, now) {
			return false
		}
	}
	return true
}

func (t *Table) tallyOf(c *Charge, now int64) (tally, bool) {
	kept, found := t.tallies[c.Key]
	return kept, found && now < kept.until && kept.limit == c.Limit
}

// addToTally spends a charge that fits, and reports whether there was room.
func (t *Table) addToTally(id ID, c *Charge, now int64) bool {
	kept, found := t.tallyOf(c, now)
	if !found {
		if t.tallyBytes >= maxTallyBytes {
			return false
		}
		_, state, _ := t.load(id, c, now)
		state.Log = state.Log.Clone()
		t.tallyBytes -= kept.bytes
		kept = tally{state: state, limit: c.Limit, bytes: tallyBytes + state.Log.Bytes()}
		t.tallyBytes += kept.bytes
	}
	remaining := c.Verdict.Remaining - c.Cost
	kept.state, c.Verdict = algorithms.Decide(kept.state, c.Limit, algorithms.Charge, c.Cost, now)
	kept.until, c.Verdict.Remaining = now+tallyLife, min(remaining, c.Verdict.Remaining)
	t.tallies[c.Key] = kept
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

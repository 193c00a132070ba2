package shard

import (
	"math"

	"github.com/weir-limiter/weir/algorithms"
)

// What things cost against the cap, with their share of indexes and spare room.
const (
	recordBytes     = 88
	attachmentBytes = 120
	limitBytes      = 128
	requestRefBytes = 64
)

const (
	// requestShare is the part of the cap, as a divisor, that request ids may use.
	requestShare = 8
	// usageShare and scoreShare are the parts for daily usage and for anomaly
	// scores, within the counters' own. Automatic blocks get as much as scores.
	usageShare = 4
	scoreShare = 16
	// evictionSample is how many counters are compared to find one to drop.
	evictionSample = 32
	// cheapLoss is the used share of its limit up to which a counter may be
	// dropped for a new key. A throttled client is far above it.
	cheapLoss = 0.5
)

type budget struct {
	counters, maxCounters int64
	requests, maxRequests int64
	usage, maxUsage       int64
	scores, maxScores     int64
	blocks                int64
}

func newBudget(maxBytes int64) budget {
	if maxBytes == 0 {
		maxBytes = math.MaxInt64
	}
	return budget{
		maxCounters: maxBytes - maxBytes/requestShare, maxRequests: maxBytes / requestShare,
		maxUsage: maxBytes / usageShare, maxScores: maxBytes / scoreShare,
	}
}

func (b *budget) account(k kind) *int64 {
	switch k {
	case kindRequest:
		return &b.requests
	case kindUsage:
		return &b.usage
	case kindScore:
		return &b.scores
	case kindBlock:
		return &b.blocks
	}
	return &b.counters
}

func (t *Table) counterBytes() int64 {
	b := &t.budget
	return b.counters + b.usage + b.scores + b.blocks + int64(len(t.limits.numbers)*limitBytes+len(t.inherited)*inheritanceBytes)
}

func (t *Table) overBudget() bool { return t.counterBytes() >= t.budget.maxCounters }

// grows says whether spending could take memory.
func (t *Table) grows(id ID, c *Charge) bool {
	if c.Cost == 0 {
		return false
	}
	i := t.findCounter(id, c.Key, c.Limit)
	if i == absent {
		return true
	}
	r := t.partition(id).at(i)
	return r.attached && t.attachmentOf(r).log.Full()
}

func (t *Table) anyGrows(op *Op, withShadows bool) bool {
	for i := range op.Charges {
		if c := &op.Charges[i]; (withShadows || !c.Shadow) && t.grows(op.Shard, c) {
			return true
		}
	}
	return false
}

func (t *Table) makeRoomFor(op *Op, now int64) bool {
	return t.Len(op.Shard)+len(op.Charges) <= maxPartition && t.makeRoom(op.Charges, cheapLoss, now)
}

// makeRoom evicts counters that have used at most maxLoss of their limit until
// the table is within its budget. It spares those of the given charges.
func (t *Table) makeRoom(spare []Charge, maxLoss float64, now int64) bool {
	for t.overBudget() {
		id, i, loss := t.cheapest(spare, now)
		if i == absent || loss > maxLoss {
			return false
		}
		if loss > 0 {
			t.stats.Evicted++
		}
		t.remove(id, i)
	}
	return true
}

// cheapest returns the counter with the least to lose among the next few.
func (t *Table) cheapest(spare []Charge, now int64) (shard ID, position int, least float64) {
	position, least = absent, math.Inf(1)
	seen := 0
	visit := func(id ID, i int) bool {
		r := t.partition(id).at(i)
		if r.kind == kindLedger { // it is worth as much as its counter
			if r = t.counterOf(t.partition(id), r); r == nil {
				shard, position, least = id, i, 0
				return false
			}
		}
		if r.kind != kindCounter || charges(spare, r.key) {
			return true
		}
		if loss := lossOf(t.stateOf(r), t.limitOf(r), now); loss < least {
			shard, position, least = id, i, loss
		}
		seen++
		return seen < evictionSample && least > 0
	}
	if t.walk(&t.hand, t.Steps(), visit) && position == absent {
		t.walk(&t.hand, t.Steps(), visit)
	}
	return shard, position, least
}

func charges(list []Charge, key Key) bool {
	for i := range list {
		if list[i].Key == key {
			return true
		}
	}
	return false
}

// lossOf is the share of its limit that forgetting a counter would give back.
func lossOf(s algorithms.State, limit algorithms.Limit, now int64) float64 {
	if limit.Max == 0 { // it denies whatever it holds
		return 0
	}
	return float64(useOf(s, limit, now)) / float64(limit.Max)
}

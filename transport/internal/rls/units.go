package rls

import (
	"slices"

	"github.com/weir-limiter/weir/algorithms"
	"github.com/weir-limiter/weir/internal/envoyrules"
)

// A descriptor has one number, and a key has a cost and one for each unit. So in the
// domain "weir", descriptors that differ only in the entry unit are one key.

func isUnitEntry(entry envoyrules.Entry) bool { return entry.Key == "unit" }

// placeHits makes the hits of each counted descriptor the cost of its key, or that of its unit.
func (c *call) placeHits() {
	anyUnit := slices.ContainsFunc(c.entries, isUnitEntry)
	for i := range c.outcomes {
		o, d := &c.outcomes[i], &c.descriptors[i]
		if !o.counted {
			continue
		}
		hits, into := o.cost, o
		if anyUnit {
			o.joins = c.keyFor(i)
		}
		if o.joins != nil {
			into, o.joins.joined = o.joins, true
		} else {
			// A unit's hits leave the plain cost at its default, but for work that has been counted before.
			o.cost, o.costLeftOut = 0, o.mode != algorithms.Record && o.mode != algorithms.Refund
		}
		switch {
		case o.mode.Settles() && !d.hasAddend && c.hitsAddend == 0: // It stands as reserved.
		case o.unit == "":
			into.cost, into.costLeftOut = hits, false
		case into.key.Costs == nil:
			into.key.Costs = map[string]int64{o.unit: hits}
		default:
			into.key.Costs[o.unit] = hits
		}
	}
}

// keyFor returns the earlier outcome whose key the nth descriptor joins, or nil. One that
// repeats a unit is a key of its own, so that its hits add up.
func (c *call) keyFor(n int) (first *outcome) {
	o := &c.outcomes[n]
	for i := range n {
		earlier := &c.outcomes[i]
		if earlier.mode != o.mode || !equalButForUnit(c.descriptors[i].entries, c.descriptors[n].entries) {
			continue
		}
		if earlier.unit == o.unit {
			return nil
		}
		if first == nil {
			first = earlier
		}
	}
	return first
}

func equalButForUnit(a, b []envoyrules.Entry) bool {
	for len(a) > 0 || len(b) > 0 {
		switch {
		case len(a) > 0 && isUnitEntry(a[0]):
			a = a[1:]
		case len(b) > 0 && isUnitEntry(b[0]):
			b = b[1:]
		case len(a) == 0 || len(b) == 0 || a[0] != b[0]:
			return false
		default:
			a, b = a[1:], b[1:]
		}
	}
	return true
}

package algorithms

import (
	"math/big"
	"slices"
	"time"
)

// oracle is the algorithms as their definitions read, with no thought for
// speed: a list of events, unbounded numbers, and a search for every wait. It
// shares no arithmetic with the code under test.
type oracle struct {
	limit   Limit
	started bool
	// clock is the latest time seen.
	clock  int64
	events []event
	// tokens is a bucket's content at clock. A debt makes it negative.
	tokens *big.Rat
}

type event struct{ at, cost int64 }

// horizon is the longest wait that is searched for. Longer ones saturate.
const horizon = 1 << 61

func newOracle(l Limit) *oracle { return &oracle{limit: l, tokens: whole(l.Max)} }

func whole(n int64) *big.Rat { return new(big.Rat).SetInt64(n) }

func floor(r *big.Rat) int64 { return new(big.Int).Div(r.Num(), r.Denom()).Int64() }

// windowNumber numbers the aligned windows. Those of a fixed length are consecutive.
func (o *oracle) windowNumber(t int64) int64 {
	switch date := time.UnixMilli(t).UTC(); o.limit.Window {
	case Week:
		year, week := date.ISOWeek()
		return int64(year)*100 + int64(week)
	case Month:
		return int64(date.Year())*100 + int64(date.Month())
	default:
		return new(big.Int).Div(big.NewInt(t), big.NewInt(int64(o.limit.Window))).Int64()
	}
}

func (o *oracle) counts(e event, t int64) bool {
	switch o.limit.Algorithm {
	case SlidingLog:
		return t-e.at < int64(o.limit.Window)
	case SlidingCounter:
		return o.windowNumber(e.at) >= o.windowNumber(t)-1
	default:
		return o.windowNumber(e.at) == o.windowNumber(t)
	}
}

func (o *oracle) tokensAt(t int64) *big.Rat {
	tokens := big.NewRat(o.limit.Refill, int64(o.limit.Window))
	tokens.Mul(tokens, whole(t-o.clock)).Add(tokens, o.tokens)
	if capacity := whole(o.limit.Max); tokens.Cmp(capacity) > 0 {
		return capacity
	}
	return tokens
}

// room is the largest cost that fits at t, which is not before the clock. It is
// negative past the limit.
func (o *oracle) room(t int64) int64 {
	if o.limit.Algorithm == TokenBucket {
		return floor(o.tokensAt(t))
	}
	var current, previous int64
	for _, e := range o.events {
		switch {
		case !o.counts(e, t):
		case o.limit.Algorithm == SlidingCounter && o.windowNumber(e.at) < o.windowNumber(t):
			previous += e.cost
		default:
			current += e.cost
		}
	}
	if previous == 0 {
		return o.limit.Max - current
	}
	length := int64(o.limit.Window)
	weight := big.NewRat(t-o.windowNumber(t)*length, length)
	weight.Sub(whole(1), weight)
	return o.limit.Max - current - floor(weight.Mul(weight, whole(previous)))
}

func (o *oracle) moveTo(now int64) {
	if !o.started {
		o.started, o.clock = true, now
	}
	now = max(now, o.clock)
	if o.limit.Algorithm == TokenBucket {
		o.tokens = o.tokensAt(now)
	}
	o.clock = now
	o.events = slices.DeleteFunc(o.events, func(e event) bool { return !o.counts(e, now) })
}

func (o *oracle) spend(cost int64) {
	if o.limit.Algorithm == TokenBucket {
		o.tokens.Sub(o.tokens, whole(cost))
		return
	}
	o.events = append(o.events, event{o.clock, cost})
}

func (o *oracle) refund(cost int64) {
	if o.limit.Algorithm == TokenBucket {
		o.tokens.Add(o.tokens, whole(cost))
		o.tokens = o.tokensAt(o.clock)
	}
	for i, e := range slices.Backward(o.events) {
		taken := min(cost, e.cost)
		o.events[i].cost -= taken
		cost -= taken
	}
}

// first returns the first time from the clock on at which holds, which must
// then go on holding, or the horizon.
func (o *oracle) first(holds func(t int64) bool) int64 {
	if holds(o.clock) {
		return o.clock
	}
	no, yes := int64(0), int64(1)
	for !holds(o.clock + yes) {
		if yes == horizon {
			return o.clock + horizon
		}
		no, yes = yes, 2*yes
	}
	for yes-no > 1 {
		if mid := no + (yes-no)/2; holds(o.clock + mid) {
			yes = mid
		} else {
			no = mid
		}
	}
	return o.clock + yes
}

func (o *oracle) decide(mode Mode, cost, now int64) Verdict {
	o.moveTo(now)
	v := Verdict{At: o.clock, Fits: mode == Refund || cost <= o.room(o.clock)}
	switch {
	case mode == Refund:
		o.refund(cost)
	case mode == Record || mode == Charge && v.Fits:
		o.spend(cost)
	}
	v.Remaining = max(0, o.room(o.clock))
	v.ResetAt = o.first(func(t int64) bool {
		if o.limit.Algorithm == FixedWindow {
			return o.windowNumber(t) != o.windowNumber(o.clock)
		}
		return o.room(t) == o.limit.Max
	})
	switch {
	case v.Fits:
	case cost > o.limit.Max:
		v.RetryAfter = Never
	default:
		v.RetryAfter = o.first(func(t int64) bool { return cost <= o.room(t) }) - now
	}
	return v
}

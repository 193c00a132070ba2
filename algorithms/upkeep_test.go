package algorithms

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func requireSameUse(t *testing.T, g *traffic, want, got State) {
	t.Helper()
	for _, at := range g.laterTimes(max(want.At, got.At)) {
		cost := g.cost()
		require.Equal(t, useAt(want, g.limit, at), useAt(got, g.limit, at), "at %d", at)
		require.Equal(t, peek(want, g.limit, cost, at), peek(got, g.limit, cost, at))
	}
}

func TestUndoAtOnceIsExact(t *testing.T) {
	forSeeds(t, 200, func(t *testing.T, g *traffic) {
		s := g.run(State{}, g.IntN(20))
		cost, now := g.cost(), g.tick()
		without, _ := Decide(clone(s), g.limit, Peek, cost, now)
		s, charge := Decide(s, g.limit, Record, cost, now)
		requireSameUse(t, g, without, Undo(s, g.limit, cost, charge, now))
	})
}

// The oracle sees only the charges that stay. Several of the others are open at
// a time, and are undone in any order.
func TestUndoNeverLeavesLessUseThanWithoutTheCharge(t *testing.T) {
	type openCharge struct {
		cost    int64
		verdict Verdict
	}
	forSeeds(t, 300, func(t *testing.T, g *traffic) {
		var s State
		var open []openCharge
		o := newOracle(g.limit)
		for i := 0; i < 60 || len(open) > 0; i++ {
			now := g.tick()
			o.moveTo(now)
			if len(open) > 0 && (i >= 60 || g.IntN(3) == 0) {
				j := g.IntN(len(open))
				s = Undo(s, g.limit, open[j].cost, open[j].verdict, now)
				open = slices.Delete(open, j, j+1)
			} else {
				cost := g.cost()
				var v Verdict
				switch s, v = Decide(s, g.limit, Charge, cost, now); {
				case v.Fits && g.IntN(2) == 0:
					open = append(open, openCharge{cost, v})
				case v.Fits:
					o.spend(cost)
				}
			}
			for _, at := range []int64{o.clock, o.clock + g.step()} {
				least, got := g.limit.Max-o.room(at), useAt(s, g.limit, at)
				require.GreaterOrEqual(t, got, least, "step %d", i)
				if len(open) == 0 && g.limit.Algorithm != TokenBucket {
					require.Equal(t, least, got, "step %d: windows undo exactly", i)
				}
			}
		}
	})
}

func TestOverlappingUndosMintNoTokens(t *testing.T) {
	l := Limit{Algorithm: TokenBucket, Max: 10, Window: 1, Refill: 1}
	s, first := Decide(State{}, l, Charge, 5, 1000)
	s, second := Decide(s, l, Charge, 5, 1000)
	s = Undo(s, l, 5, first, 1000)
	s, third := Decide(s, l, Charge, 10, 1005) // time has repaid the second
	require.True(t, third.Fits)
	s = Undo(s, l, 5, second, 1005)
	assert.Zero(t, peek(s, l, 1, 1005).Remaining)
}

func TestUndoGivesABucketBackWhatTimeHasNot(t *testing.T) {
	l := Limit{Algorithm: TokenBucket, Max: 10, Window: 1000, Refill: 1}
	s, charge := Decide(State{}, l, Charge, 5, 1000)
	s, _ = Decide(s, l, Charge, 4, 3000)
	assert.EqualValues(t, 6, peek(Undo(s, l, 5, charge, 3000), l, 1, 3000).Remaining)
}

func TestMerge(t *testing.T) {
	forSeeds(t, 200, func(t *testing.T, g *traffic) {
		common := g.run(State{}, g.IntN(3)*5)
		split := g.now
		side := func() State {
			g.now = split
			return g.run(clone(common), g.IntN(6))
		}
		merge := func(a, b State) State { return Merge(clone(a), clone(b), g.limit) }
		a, b, c := side(), side(), g.run(side(), 1)
		b = g.run(b, 1) // a may still be unused
		merged := merge(a, b)

		require.Equal(t, clone(merged), clone(merge(b, a)), "commutative")
		requireSameUse(t, g, b, merge(b, b))
		requireSameUse(t, g, merged, merge(merged, a))
		requireSameUse(t, g, merged, merge(merged, b))
		requireSameUse(t, g, merge(merged, c), merge(a, merge(b, c)))
		require.Contains(t, []int64{a.At, b.At}, merged.At)
		for _, at := range g.laterTimes(merged.At) {
			greater, got := max(useAt(a, g.limit, at), useAt(b, g.limit, at)), useAt(merged, g.limit, at)
			require.GreaterOrEqual(t, got, greater, "at %d", at)
			if g.limit.Algorithm != SlidingCounter { // which keeps the greater of each window
				require.Equal(t, greater, got, "at %d", at)
			}
		}
	})
}

func TestMergeWithAnUnusedCounterChangesNothing(t *testing.T) {
	for _, l := range steadyLimits(10, 1000) {
		for _, now := range []int64{-5000, 5000} {
			s, _ := Decide(State{}, l, Charge, 7, now)
			assert.EqualValues(t, 3, peek(Merge(State{}, clone(s), l), l, 1, now).Remaining, "%v at %d", l.Algorithm, now)
			assert.EqualValues(t, 3, peek(Merge(clone(s), State{}, l), l, 1, now).Remaining, "%v at %d", l.Algorithm, now)
		}
	}
}

func TestForgettingAtExpiryChangesNoAnswer(t *testing.T) {
	forSeeds(t, 200, func(t *testing.T, g *traffic) {
		kept := g.run(State{}, 1+g.IntN(20))
		if Expiry(kept, g.limit)-kept.At >= horizon {
			require.Positive(t, useAt(kept, g.limit, kept.At+horizon-1))
			return
		}
		var forgotten State
		g.now = Expiry(kept, g.limit)
		for range 10 {
			mode, cost := g.mode(), g.cost()
			var want, got Verdict
			kept, want = Decide(kept, g.limit, mode, cost, g.now)
			forgotten, got = Decide(forgotten, g.limit, mode, cost, g.now)
			require.Equal(t, want, got)
			g.now += g.step()
		}
	})
}

func TestConvertKeepsUse(t *testing.T) {
	forSeeds(t, 200, func(t *testing.T, g *traffic) {
		var s State
		o := newOracle(g.limit)
		for range 1 + g.IntN(10) {
			cost, now := g.cost(), g.tick()
			s, _ = Decide(s, g.limit, Record, cost, now)
			o.moveTo(now)
			o.spend(cost)
		}
		from, to, now := g.limit, g.limit, g.tick()
		to.Max = g.amount()
		if to.Algorithm == TokenBucket {
			to.Window, to.Refill = Window(g.amount()), g.amount()
		}
		s = Convert(s, from, to, now)
		o.moveTo(now)
		require.Equal(t, from.Max-o.room(o.clock), useAt(s, to, now))

		o.limit = to
		o.tokens.Add(o.tokens, whole(to.Max-from.Max))
		for _, at := range g.laterTimes(o.clock) {
			excess := useAt(s, to, at) - (to.Max - o.room(at))
			if to.Algorithm == TokenBucket {
				require.Contains(t, []int64{0, 1}, excess, "a part of a token may be rounded away")
			} else {
				require.Zero(t, excess)
			}
		}
	})
}

func entriesOf(s State) map[int64]int64 { return maps.Collect(s.Log.Since(0)) }

func TestLogCanBeCutAndRebuilt(t *testing.T) {
	l := Limit{Algorithm: SlidingLog, Max: 100, Window: 1000}
	var s State
	for _, e := range []event{{100, 1}, {200, 2}, {200, 3}, {300, 4}} {
		s, _ = Decide(s, l, Charge, e.cost, e.at)
	}
	require.Equal(t, map[int64]int64{100: 1, 200: 5, 300: 4}, entriesOf(s))

	copied := clone(s)
	copied.CutLog(200)
	assert.EqualValues(t, 1, copied.Used)
	assert.EqualValues(t, 100, copied.Log.Newest())
	for at, cost := range s.Log.Since(200) {
		copied.AddToLog(at, cost)
	}
	assert.Equal(t, clone(s), clone(copied))
}

func TestFullLogOnlyDeniesForLonger(t *testing.T) {
	const window, requests = 10 * maxLogEntries, maxLogEntries + 10
	l := Limit{Algorithm: SlidingLog, Max: requests, Window: window}
	var s State
	for at := int64(1); at <= requests; at++ {
		s, _ = Decide(s, l, Charge, 1, at)
	}
	assert.Len(t, s.Log.live(), maxLogEntries)
	assert.EqualValues(t, requests, useAt(s, l, requests), "no cost is lost")
	assert.EqualValues(t, window+1-requests, peek(s, l, 1, requests).RetryAfter, "old entries age out on time")
	assert.EqualValues(t, 11, useAt(s, l, window+requests-1), "the last 11 count from the newest one's time")
	assert.Zero(t, useAt(s, l, window+requests))

	s, _ = Decide(s, l, Charge, 1, window+5)
	assert.EqualValues(t, window+5, s.Log.Newest())
	assert.Len(t, s.Log.live(), maxLogEntries-5+1, "with room again, a cost gets its own entry")
}

func TestAnUndoAfterARefundLeavesWhatTheRefundAloneWould(t *testing.T) {
	for _, l := range steadyLimits(10, 60_000) {
		s, _ := Decide(State{}, l, Charge, 5, 1000)
		s, charge := Decide(s, l, Charge, 2, 1001)
		s, _ = Decide(s, l, Refund, 3, 1002)
		assert.EqualValues(t, 8, peek(Undo(s, l, 2, charge, 1002), l, 0, 1002).Remaining, l.Algorithm)
	}
}

package grpcapi

import (
	"cmp"
	"sync"
	"time"
)

const (
	// shortTimeout is the longest with which a call may be refused. The others can wait for their turn.
	shortTimeout = time.Second
	// A call is delayed if it waits for a processor for more than this part of its time-out. It is small,
	// because the call waits as long again in the socket, and at each step between two nodes.
	delayShare = 32
	// minDelay keeps a caller with a hopeless time-out from having the others refused.
	minDelay = 500 * time.Microsecond
	// A node is overloaded once, in so many periods in a row, a quarter of the calls were delayed and ran out of time.
	badPeriods, period = 4, 20 * time.Millisecond
	// boundFor is how long a bound holds before the node tries without one. It goes sooner if it refuses nothing for calmFor.
	boundFor, calmFor = 2 * time.Second, 100 * time.Millisecond
	// A delayed call lowers the bound, and a prompt one raises it, so that one in five is delayed.
	lowerBy, raiseBy     = 0.5, 0.125
	firstBound, minBound = 16, 2
)

// backlog bounds the calls that wait for a processor while a node is overloaded. Without
// that, all of them would wait until their callers gave up, and none be decided in time.
// Any goroutine may call its methods.
type backlog struct {
	mu sync.Mutex
	// ended and failed count the calls of the period.
	periodFrom    time.Time
	ended, failed int
	badInARow     int
	// longest is the longest time-out among the calls that failed in those periods.
	longest time.Duration
	// bound is nil unless the node is overloaded, and last is the one that was lifted on trial.
	bound *bound
	last  bound
}

// bound has a count of its own, so that a call which gRPC drops before it starts is forgotten with it.
type bound struct {
	most            float64
	waiting         int
	from, refusedAt time.Time
}

// arrival is a call that was let in. The zero arrival is one without a short time-out.
type arrival struct {
	at      time.Time
	timeout time.Duration
	// bound is the one that counts it, if any, and ahead is how many waited before it.
	bound   *bound
	ahead   int
	delayed bool
}

// arrive reports whether a call is let in. If so, call start and end. deadline may be zero.
func (b *backlog) arrive(now, deadline time.Time) (a arrival, admitted bool) {
	if deadline.IsZero() || deadline.Sub(now) > shortTimeout {
		return arrival{}, true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.liftIfDue(now)
	a = arrival{at: now, timeout: deadline.Sub(now), bound: b.bound}
	switch {
	case b.bound == nil:
	case a.timeout > 2*b.longest: // Calls like it have not been late.
		return arrival{}, true
	case float64(b.bound.waiting) >= b.bound.most:
		b.bound.refusedAt = now
		return a, false
	default:
		a.ahead = b.bound.waiting
		b.bound.waiting++
	}
	return a, true
}

// liftIfDue keeps a bound from outlasting its cause, by refusing bursts that the node could decide.
func (b *backlog) liftIfDue(now time.Time) {
	switch {
	case b.bound == nil:
		return
	case now.Sub(b.bound.refusedAt) >= calmFor:
		b.forget()
	case now.Sub(b.bound.from) >= boundFor:
		b.last, b.badInARow = *b.bound, badPeriods-1 // One more brings it back.
	default:
		return
	}
	b.bound, b.periodFrom, b.ended, b.failed = nil, now, 0, 0
}

func (b *backlog) forget() { b.badInARow, b.longest, b.last = 0, 0, bound{} }

// start takes in that a call has got a processor.
func (b *backlog) start(now time.Time, a *arrival) {
	a.delayed = a.timeout != 0 && now.Sub(a.at) > max(minDelay, a.timeout/delayShare)
	if a.bound == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	a.bound.waiting--
	if a.delayed {
		a.bound.most = max(minBound, a.bound.most-lowerBy)
	} else if float64(2*(a.ahead+1)) >= a.bound.most {
		a.bound.most += raiseBy
	}
}

// end takes in that a call is over. Its caller's time began earlier than the node can see, so the last quarter counts as too late.
func (b *backlog) end(now time.Time, a *arrival, givenUp bool) {
	if a.timeout == 0 || a.bound != nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.bound != nil {
		return
	}
	if now.Sub(b.periodFrom) >= period+calmFor { // There have been no calls to tell by.
		b.forget()
	}
	b.ended++
	if a.delayed && (givenUp || 4*now.Sub(a.at) > 3*a.timeout) {
		b.failed++
		b.longest = max(b.longest, a.timeout)
	}
	if now.Sub(b.periodFrom) < period {
		return
	}
	if 4*b.failed >= b.ended {
		b.badInARow++
	} else if now.Sub(b.last.refusedAt) >= calmFor {
		b.forget()
	}
	b.periodFrom, b.ended, b.failed = now, 0, 0
	if b.badInARow >= badPeriods {
		b.bound = &bound{most: cmp.Or(b.last.most, firstBound), from: now, refusedAt: now}
	}
}

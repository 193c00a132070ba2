package grpcapi

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const envoyTimeout = 20 * time.Millisecond

// processor serves a backlog's calls in order, on a clock of its own.
type processor struct {
	backlog
	// work is the time that a call takes, and away what it then waits for another node.
	work, away time.Duration
	now        time.Time
	freeAt     time.Time
	queue      []arrival
}

type fates struct{ inTime, late, refused int }

// offer sends bursts of calls for a while.
func (p *processor) offer(burst int, every, timeout, length time.Duration) (f fates) {
	for end := p.now.Add(length); p.now.Before(end); p.now = p.now.Add(every) {
		for len(p.queue) > 0 && !p.freeAt.After(p.now) {
			a := &p.queue[0]
			if p.freeAt.Before(a.at) {
				p.freeAt = a.at
			}
			p.start(p.freeAt, a)
			if p.freeAt.Sub(a.at) < timeout {
				p.freeAt = p.freeAt.Add(p.work)
			}
			late := p.freeAt.Add(p.away).Sub(a.at) >= timeout
			p.end(p.freeAt, a, late)
			p.queue = p.queue[1:]
			if late {
				f.late++
			} else {
				f.inTime++
			}
		}
		for range burst {
			if a, admitted := p.arrive(p.now, p.now.Add(timeout)); admitted {
				a.at = p.now
				p.queue = append(p.queue, a)
			} else {
				f.refused++
			}
		}
	}
	return f
}

func newProcessor() *processor {
	return &processor{work: 100 * time.Microsecond, now: time.Unix(1_800_000_000, 0)}
}

func TestAtTwiceItsCapacityANodeDecidesInTimeAndRefusesTheRest(t *testing.T) {
	const capacity = 100_000 // in ten seconds
	p := newProcessor()
	f := p.offer(2, p.work, envoyTimeout, 10*time.Second)
	assert.Greater(t, f.inTime, capacity*9/10)
	assert.Less(t, f.late, capacity/10)
	assert.Greater(t, f.refused, capacity*8/10)

	p.offer(2, p.work, envoyTimeout, boundFor/4)
	require.NotNil(t, p.bound)
	assert.Zero(t, p.offer(2, p.work, 10*envoyTimeout, envoyTimeout).refused, "calls that have more time")

	p.offer(100, 20*time.Millisecond, envoyTimeout, boundFor)
	f = p.offer(100, 20*time.Millisecond, envoyTimeout, time.Second)
	assert.Zero(t, f.refused+f.late, "bursts that it can decide do not keep the bound up")
}

func TestOnlyALastingWantOfCPUHasCallsRefused(t *testing.T) {
	p := newProcessor()
	assert.Zero(t, p.offer(120, 25*time.Millisecond, envoyTimeout, 5*time.Second).refused, "bursts")

	p = newProcessor()
	p.freeAt = p.now.Add(500 * time.Millisecond)
	assert.Zero(t, p.offer(5, time.Millisecond, envoyTimeout, time.Second).refused, "a pause")

	p = newProcessor()
	for range 2 * badPeriods {
		p.freeAt = p.now.Add(envoyTimeout)
		p.offer(1, time.Hour, envoyTimeout, 1)
	}
	assert.Nil(t, p.bound, "late calls that are far apart")

	p = newProcessor()
	p.away = time.Second
	assert.Zero(t, p.offer(4, time.Millisecond, envoyTimeout, time.Second).refused, "a slow holder")

	p = newProcessor()
	assert.Zero(t, p.offer(4, time.Millisecond, 50*time.Microsecond, time.Second).refused, "a deadline that nothing could meet")

	p = newProcessor()
	assert.Zero(t, p.offer(2, p.work, 2*shortTimeout, 5*time.Second).refused, "callers that can wait")
}

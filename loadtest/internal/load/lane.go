package load

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir-limiter/weir/cluster"
)

const (
	// maxQueued bounds the calls that wait for a node's callers. When every
	// queue is full the pacer waits, and the calls keep the time they were due.
	maxQueued = 1 << 16
	// failurePause keeps a closed loop from spinning on a node that is down.
	failurePause = 20 * time.Millisecond
)

// Lane is the way to one node. Each has callers of its own, so that a node that
// hangs holds up no call to another.
type Lane struct {
	conn   Conn
	due    chan time.Duration
	closed atomic.Bool
	doomed atomic.Bool
	// unfinished counts the calls that are queued or in flight.
	unfinished atomic.Int64
	callers    int // guarded by the generator's mutex
	running    sync.WaitGroup
}

// NewLane returns a lane for one Generator.Add. It does not close conn.
func NewLane(conn Conn) *Lane {
	return &Lane{conn: conn, due: make(chan time.Duration, maxQueued)}
}

// Doom says that the node is about to be made to fail, so that the calls lost
// with it are counted apart.
func (l *Lane) Doom() { l.doomed.Store(true) }

// Wait returns once a lane that was removed has no call left.
func (l *Lane) Wait() { l.running.Wait() }

func (l *Lane) close() {
	l.closed.Store(true)
	close(l.due)
}

// caller is a goroutine that makes one call at a time.
type caller struct {
	*Generator
	lane     *Lane
	call     Caller
	checks   []cluster.Check
	outcomes []Outcome

	ctx     context.Context
	cancel  context.CancelFunc
	renewAt time.Duration
}

// startCaller runs work on a new caller. The generator's mutex is held.
func (g *Generator) startCaller(lane *Lane, work func(*caller)) {
	lane.callers++
	lane.running.Add(1)
	g.running.Go(func() {
		defer lane.running.Done()
		c := &caller{
			Generator: g, lane: lane, call: lane.conn.NewCaller(), cancel: func() {},
			checks: make([]cluster.Check, g.Batch), outcomes: make([]Outcome, g.Batch),
		}
		work(c)
		c.cancel()
	})
}

// serve makes the calls that the pacer queues.
func (c *caller) serve() {
	for due := range c.lane.due {
		checks, now := c.draw(c.checks), c.Recorder.now()
		switch {
		case len(checks) == 0:
		case c.misses(due, now):
			c.Recorder.recordUnsent(int64(len(checks)), errMissed, now-due, c.lane.doomed.Load())
		case now-due >= Timeout:
			c.Recorder.recordUnsent(int64(len(checks)), errUnsent, now-due, c.lane.doomed.Load())
		default:
			_ = c.send(checks, due, now) // It is recorded, and the pacer sets the pace.
		}
		c.lane.unfinished.Add(-1)
	}
}

// loop calls again and again.
func (c *caller) loop() {
	for !c.lane.closed.Load() {
		checks, now := c.draw(c.checks), c.Recorder.now()
		if len(checks) == 0 {
			return
		}
		if c.send(checks, now, now) != nil {
			time.Sleep(failurePause)
		}
	}
}

func (c *caller) misses(due, now time.Duration) bool { return c.Deadline > 0 && now-due >= c.Deadline }

// context returns that of a call which starts now.
func (c *caller) context(due, now time.Duration) context.Context {
	switch {
	case c.Deadline > 0:
		c.cancel()
		c.ctx, c.cancel = context.WithDeadline(c.abandon, c.Recorder.epoch.Add(due+c.Deadline))
	case now >= c.renewAt:
		c.cancel()
		c.ctx, c.cancel = context.WithTimeout(c.abandon, LongestCall)
		c.renewAt = now + LongestCall - Timeout
	}
	return c.ctx
}

func (c *caller) send(checks []cluster.Check, due, now time.Duration) error {
	if c.Reserving != nil {
		makeReserves(checks)
	}
	outcomes := c.outcomes[:len(checks)]
	err := c.call(c.context(due, now), checks, outcomes)
	t := timing{due, now, c.Recorder.now()}
	if err != nil {
		if c.abandon.Err() != nil {
			return err
		}
		for i := range outcomes {
			outcomes[i] = Outcome{Err: err}
		}
	}
	if c.misses(due, t.ended) {
		err = nil // A closed loop has waited long enough.
		for i := range outcomes {
			outcomes[i].Err = errMissed // A late verdict stays, for the audit.
		}
	}
	c.Recorder.record(checks, outcomes, t, c.lane.doomed.Load())
	if c.Reserving != nil {
		c.holdAndCommit(checks, outcomes)
	}
	return err
}

package load

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/weir-limiter/weir/cluster"
)

const (
	// Timeout is how long a check may wait for its turn, and again for its answer.
	Timeout = 5 * time.Second
	// LongestCall is when a call is cut off at the latest. A caller keeps one
	// deadline for a second, which spares it a timer for each call.
	LongestCall = Timeout + time.Second
)

var (
	errUnsent = errors.New("not sent within 5s of when it was due: the nodes do not keep up")
	errMissed = errors.New("not answered within the deadline")
)

// Config describes a load.
type Config struct {
	Source   Source
	Recorder *Recorder
	// Rate is in checks a second. At 0, each caller sends again as soon as it is answered.
	Rate float64
	// Duration, unless 0, ends the load.
	Duration time.Duration
	// Deadline, unless 0, is how long after it was due a call is given up.
	Deadline time.Duration
	// Batch is the number of checks in a call.
	Batch int
	// Callers bounds the calls that are outstanding on each node.
	Callers int
	// Reserving is nil for plain checks.
	Reserving *Reserving
}

// Generator sends a load to a set of nodes that may change, as a load balancer would.
type Generator struct {
	Config
	// abandon ends the calls in flight too, where stop lets them finish.
	abandon context.Context
	stopped context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	sourceMu sync.Mutex

	mu       sync.Mutex
	rotation []*Lane
	turn     int
	finished bool
}

// New returns a generator with no nodes. When ctx ends, calls in flight are
// dropped uncounted.
func New(ctx context.Context, config Config) *Generator {
	g := &Generator{Config: config, abandon: ctx}
	g.stopped, g.stop = context.WithCancel(ctx)
	return g
}

// Run sends the load until its duration is over, its source ends or Stop is
// called. It returns how long that took, once every call has ended.
func (g *Generator) Run(lanes ...*Lane) (time.Duration, error) {
	start := g.Recorder.now()
	for _, lane := range lanes {
		g.Add(lane)
	}
	var err error
	if g.Rate > 0 {
		err = g.pace()
	} else {
		if g.Duration > 0 {
			defer time.AfterFunc(g.Duration, g.stop).Stop()
		}
		<-g.stopped.Done()
	}
	g.stop()

	g.mu.Lock()
	g.finished = true
	for _, lane := range g.rotation {
		lane.close()
	}
	g.rotation = nil
	g.mu.Unlock()
	g.running.Wait()
	return g.Recorder.now() - start, err
}

// Stop makes no further check due.
func (g *Generator) Stop() { g.stop() }

// Add puts a node into the rotation.
func (g *Generator) Add(lane *Lane) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.finished {
		return
	}
	g.rotation = append(g.rotation, lane)
	if g.Rate == 0 {
		for range g.Callers {
			g.startCaller(lane, (*caller).loop)
		}
	}
}

// Remove takes a node out of the rotation for good. Calls that are already due there are still made.
func (g *Generator) Remove(lane *Lane) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if i := slices.Index(g.rotation, lane); i >= 0 {
		g.rotation = slices.Delete(g.rotation, i, i+1)
		lane.close()
	}
}

// draw fills checks from the source, and returns as many as there were.
func (g *Generator) draw(checks []cluster.Check) []cluster.Check {
	g.sourceMu.Lock()
	defer g.sourceMu.Unlock()
	for i := range checks {
		if !g.Source(&checks[i]) {
			g.stop()
			return checks[:i]
		}
	}
	return checks
}

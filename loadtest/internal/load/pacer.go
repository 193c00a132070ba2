package load

import (
	"fmt"
	"math"
	"time"
)

const (
	// beat is how often calls fall due. Waking for each would cost more than making it.
	beat = time.Millisecond
	// maxBurst is how many calls of one beat go to a node before it is the next one's turn.
	maxBurst = 100
)

// pace queues calls by a schedule that is fixed at the start. A call that goes
// out late, for whatever reason, keeps the time at which it was due.
func (g *Generator) pace() error {
	// The schedule starts just before the metronome, so that no beat comes too early.
	start := g.Recorder.now()
	beats, err := newMetronome(beat)
	if err != nil {
		return fmt.Errorf("starting a timer: %w", err)
	}
	defer beats.close()
	var issued int64
	for at := time.Duration(0); ; at += beat {
		for g.Recorder.now() < start+at {
			beats.wait()
		}
		if g.stopped.Err() != nil || g.Duration > 0 && at >= g.Duration {
			return nil
		}
		// Multiplying first keeps whole numbers whole.
		total := int64(math.Ceil(g.Rate * float64(at/beat+1) / float64(int64(g.Batch)*int64(time.Second/beat))))
		for issued < total && g.stopped.Err() == nil {
			if waited := g.Recorder.now() - (start + at); waited >= Timeout {
				g.Recorder.recordUnsent((total-issued)*int64(g.Batch), errUnsent, waited, false)
				issued = total
			} else if queued := g.queue(start+at, min(total-issued, maxBurst)); queued > 0 {
				issued += queued
			} else {
				beats.wait()
			}
		}
	}
}

// queue gives up to n calls to the next node that has room, and returns how many.
func (g *Generator) queue(due time.Duration, n int64) int64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	for range g.rotation {
		g.turn = (g.turn + 1) % len(g.rotation)
		lane := g.rotation[g.turn]
		n := min(n, int64(maxQueued-len(lane.due)))
		if n == 0 {
			continue
		}
		// Callers are started as they are needed, and stay.
		for wanted := min(int(lane.unfinished.Add(n)), g.Callers); lane.callers < wanted; {
			g.startCaller(lane, (*caller).serve)
		}
		for range n {
			lane.due <- due
		}
		return n
	}
	return 0
}

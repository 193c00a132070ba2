package load

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/loadtest/internal/audit"
)

const longestLatency = time.Hour

// Counts says what became of the checks so far.
type Counts struct {
	Allowed int64 `json:"allowed"`
	Denied  int64 `json:"denied"`
	// Degraded answers, and those among them that on_failure decided, are also allowed or denied.
	Degraded    int64 `json:"degraded"`
	Unavailable int64 `json:"unavailable"`
	// Errors got no verdict. Lost got none from a node that was being killed, frozen or stopped.
	Errors     int64  `json:"errors"`
	Lost       int64  `json:"lost"`
	FirstError string `json:"first_error,omitempty"`
	// Missed got no verdict within the deadline, and are in none of the other counts.
	Missed int64 `json:"missed_deadline"`
	// LongestWait is the longest call to a node that was not made to fail.
	LongestWait time.Duration `json:"-"`
}

// Recorder gathers outcomes from any number of goroutines.
type Recorder struct {
	// SpareUnavailable keeps verdicts of on_failure from the auditor. Set it before use.
	SpareUnavailable bool

	epoch time.Time
	// sweepTurn picks the connection of a sweep's next batch. Sweeps do not overlap.
	sweepTurn int

	mu        sync.Mutex
	counts    Counts
	latencyUs *hdrhistogram.Histogram
	timeline  Timeline
	auditor   audit.Auditor
}

// NewRecorder passes each outcome on to auditor.
func NewRecorder(auditor audit.Auditor) *Recorder {
	// An epoch on a whole millisecond turns offsets into Unix times without rounding twice.
	now := time.Now()
	return &Recorder{
		epoch:     now.Add(-time.Duration(now.Nanosecond()) % time.Millisecond),
		latencyUs: hdrhistogram.New(1, longestLatency.Microseconds(), 3),
		timeline:  Timeline{Step: firstStep},
		auditor:   auditor,
	}
}

// now is the time since the epoch: one reading of the monotonic clock.
func (r *Recorder) now() time.Duration { return time.Since(r.epoch) }

// UnixMs is the time on the audit's clock.
func (r *Recorder) UnixMs() int64 { return r.unixMs(r.now()) }

func (r *Recorder) unixMs(at time.Duration) int64 { return r.epoch.UnixMilli() + at.Milliseconds() }

// timing holds the moments of a call, since the epoch.
type timing struct{ due, sent, ended time.Duration }

func (r *Recorder) record(checks []cluster.Check, outcomes []Outcome, t timing, doomed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.audit(checks, outcomes, t)
	moment := r.timeline.at(t.ended)
	if !doomed {
		r.counts.LongestWait = max(r.counts.LongestWait, t.ended-t.sent)
		moment.Slowest = max(moment.Slowest, t.ended-t.due)
	}
	var timed int64
	for i := range outcomes {
		o := &outcomes[i]
		// A quick failure would flatter the latency; leaving a time-out out would too.
		if o.Err == nil || !doomed && (errors.Is(o.Err, errMissed) || t.ended-t.due >= Timeout) {
			timed++
		}
		switch {
		case o.Err != nil, o.Unavailable && doomed:
			r.countFailed(1, o.Err, doomed)
			moment.Failed++
			continue
		case o.Allowed:
			r.counts.Allowed++
		default:
			r.counts.Denied++
		}
		moment.Answered++
		if o.Degraded {
			r.counts.Degraded++
			moment.Degraded++
		}
		if o.Unavailable {
			r.counts.Unavailable++
		}
	}
	r.addLatency(t.ended-t.due, timed)
}

// recordUnsent counts checks that were given up after waiting for their turn.
func (r *Recorder) recordUnsent(n int64, err error, waited time.Duration, doomed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.countFailed(n, err, doomed)
	if !doomed {
		r.addLatency(waited, n)
	}
	r.timeline.at(r.now()).Failed += n
}

func (r *Recorder) countFailed(n int64, err error, doomed bool) {
	switch {
	case doomed:
		r.counts.Lost += n
	case errors.Is(err, errMissed):
		r.counts.Missed += n
	default:
		r.counts.Errors += n
		if r.counts.FirstError == "" {
			r.counts.FirstError = err.Error()
		}
	}
}

func (r *Recorder) addLatency(latency time.Duration, n int64) {
	_ = r.latencyUs.RecordValues(min(max(latency, 0), longestLatency).Microseconds(), n) // It is in range.
}

func (r *Recorder) audit(checks []cluster.Check, outcomes []Outcome, t timing) {
	call := audit.Span{From: r.unixMs(t.sent), To: r.unixMs(t.ended)}
	for i := range checks {
		if o := &outcomes[i]; !o.Unavailable || !r.SpareUnavailable {
			r.auditor.Observe(&checks[i], call, audit.Answer{Allowed: o.Allowed, WaitMs: o.WaitMs})
		}
	}
}

// WithAuditor runs f while no outcome is being recorded.
func (r *Recorder) WithAuditor(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

// Merge adds the figures of a recorder that was made later, and is no longer in use.
func (r *Recorder) Merge(later *Recorder) {
	r.mu.Lock()
	defer r.mu.Unlock()
	a, b := r.counts, later.counts
	r.counts = Counts{
		Allowed: a.Allowed + b.Allowed, Denied: a.Denied + b.Denied,
		Degraded: a.Degraded + b.Degraded, Unavailable: a.Unavailable + b.Unavailable,
		Errors: a.Errors + b.Errors, Lost: a.Lost + b.Lost, Missed: a.Missed + b.Missed,
		FirstError: cmp.Or(a.FirstError, b.FirstError), LongestWait: max(a.LongestWait, b.LongestWait),
	}
	r.latencyUs.Merge(later.latencyUs)
	for i, moment := range later.timeline.Moments {
		r.timeline.at(later.epoch.Sub(r.epoch) + time.Duration(i)*later.timeline.Step).add(moment)
	}
}

// Started is the time at which the timeline begins.
func (r *Recorder) Started() time.Time { return r.epoch }

// Timeline returns the outcomes by the time at which their calls ended.
func (r *Recorder) Timeline() Timeline {
	r.mu.Lock()
	defer r.mu.Unlock()
	return Timeline{r.timeline.Step, slices.Clone(r.timeline.Moments)}
}

// Counts returns the figures so far.
func (r *Recorder) Counts() Counts {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.counts
}

// Latency returns a percentile of the time from when a check was due to its answer.
func (r *Recorder) Latency(percentile float64) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Duration(r.latencyUs.ValueAtPercentile(percentile)) * time.Microsecond
}

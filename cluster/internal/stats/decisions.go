// Package stats counts a node's answers, and keeps the last minutes of them.
package stats

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir-limiter/weir/cluster/internal/admit"
	"github.com/weir-limiter/weir/cluster/internal/host"
	"github.com/weir-limiter/weir/cluster/internal/rpc"
	"github.com/weir-limiter/weir/cluster/internal/stats/history"
	"github.com/weir-limiter/weir/internal/adminapi"
)

// maxDecisionKinds bounds the rows of Stats.Decisions. Further policies are counted under otherPolicies.
const (
	maxDecisionKinds = 4096
	otherPolicies    = "(other)"
)

var latencyBounds = [...]time.Duration{
	25 * time.Microsecond, 50 * time.Microsecond, 100 * time.Microsecond, 250 * time.Microsecond, 500 * time.Microsecond,
	time.Millisecond, 2 * time.Millisecond, 5 * time.Millisecond, 10 * time.Millisecond, 20 * time.Millisecond,
	50 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond, time.Second,
}

type decisionKind struct {
	policy  string
	reason  admit.Reason
	allowed bool
}

type decisionCounter struct{ checks, shadowDenied atomic.Int64 }

type decisionCounts map[decisionKind]*decisionCounter

// Recorder counts what happens outside the actors. Any goroutine may call its methods.
type Recorder struct {
	host *host.Host
	// decisions is replaced, under adding, when a kind is new. So counting takes no lock.
	decisions atomic.Pointer[decisionCounts]
	adding    sync.Mutex

	stale, lostState, unavailable, malformed atomic.Int64
	latency                                  [len(latencyBounds) + 1]atomic.Int64
	latencySum                               atomic.Int64
	abandoned                                atomic.Int64

	seconds      history.Recorder
	historyQuery rpc.Query[int64, []history.Sample]
}

// Start returns a recorder that works until the host closes.
func Start(h *host.Host) *Recorder {
	r := &Recorder{host: h}
	r.decisions.Store(&decisionCounts{})
	r.historyQuery = rpc.NewQuery(h.RPC, rpc.History, func(_ context.Context, since int64) ([]history.Sample, error) {
		return r.seconds.Since(since), nil
	})
	h.Go(r.recordSeconds)
	return r
}

// CountAbandoned takes in checks whose caller gave up.
func (r *Recorder) CountAbandoned(checks int) { r.abandoned.Add(int64(checks)) }

// Count takes in a batch. Like answers in a row share one addition.
func (r *Recorder) Count(answers []admit.Answer, took time.Duration) {
	var kind decisionKind
	var run, shadowDenied, decided int64
	for i := range answers {
		a := &answers[i]
		if a.Err != nil {
			r.malformed.Add(1)
			continue
		}
		if next := (decisionKind{a.Policy, a.Reason, a.Allowed}); next != kind {
			r.add(kind, run, shadowDenied)
			kind, run, shadowDenied = next, 0, 0
		}
		run++
		decided++
		switch {
		case a.Degradation() == string(admit.ReasonUnavailable):
			r.unavailable.Add(1)
		case a.LostState:
			r.lostState.Add(1)
		case a.AsOfUnixMs != 0:
			r.stale.Add(1)
		}
		if a.ShadowDenied {
			shadowDenied++
		}
	}
	r.add(kind, run, shadowDenied)
	bucket, _ := slices.BinarySearch(latencyBounds[:], took)
	r.latency[bucket].Add(decided)
	r.latencySum.Add(decided * int64(took))
}

func (r *Recorder) add(kind decisionKind, count, shadowDenied int64) {
	if count == 0 {
		return
	}
	counts := *r.decisions.Load()
	counter := counts[kind]
	if counter == nil && len(counts) >= maxDecisionKinds {
		kind.policy = otherPolicies
		counter = counts[kind]
	}
	if counter == nil {
		counter = r.addKind(kind)
	}
	counter.checks.Add(count)
	if shadowDenied > 0 {
		counter.shadowDenied.Add(shadowDenied)
	}
}

func (r *Recorder) addKind(kind decisionKind) *decisionCounter {
	r.adding.Lock()
	defer r.adding.Unlock()
	counts := maps.Clone(*r.decisions.Load())
	if counts[kind] == nil {
		counts[kind] = new(decisionCounter)
	}
	r.decisions.Store(&counts)
	return counts[kind]
}

// ReadStats adds the totals.
func (r *Recorder) ReadStats(s *adminapi.Stats) {
	for kind, counter := range *r.decisions.Load() {
		s.Decisions = append(s.Decisions, adminapi.DecisionCount{
			Policy: kind.policy, Reason: string(kind.reason), Allowed: kind.allowed,
			Count: counter.checks.Load(), ShadowDenied: counter.shadowDenied.Load(),
		})
	}
	s.LostState = r.lostState.Load()
	s.Stale, s.Unavailable, s.Malformed = r.stale.Load(), r.unavailable.Load(), r.malformed.Load()
	s.Abandoned = r.abandoned.Load()
	s.Latency = adminapi.Latency{Bounds: slices.Clone(latencyBounds[:]), Sum: time.Duration(r.latencySum.Load())}
	for i := range r.latency {
		s.Latency.Counts = append(s.Latency.Counts, r.latency[i].Load())
	}
}

package cluster

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// maxDecisionKinds bounds the rows of Stats.Decisions. Further policies are counted under otherPolicies.
const (
	maxDecisionKinds = 4096
	otherPolicies    = "(other)"
)

// DecisionCount is how many checks ended in one way.
type DecisionCount struct {
	Policy  string
	Reason  Reason
	Allowed bool
	Count   int64
	// ShadowDenied of them did not fit a shadow limit.
	ShadowDenied int64
}

// Latency is a histogram of the time that checks took inside the node.
type Latency struct {
	// Counts[i] is the checks that took more than Bounds[i-1] and at most Bounds[i].
	// It has one more entry than Bounds, for the rest.
	Bounds []time.Duration
	Counts []int64
	Sum    time.Duration
}

var latencyBounds = [...]time.Duration{
	25 * time.Microsecond, 50 * time.Microsecond, 100 * time.Microsecond, 250 * time.Microsecond, 500 * time.Microsecond,
	time.Millisecond, 2 * time.Millisecond, 5 * time.Millisecond, 10 * time.Millisecond, 20 * time.Millisecond,
	50 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond, time.Second,
}

type decisionKind struct {
	policy  string
	reason  Reason
	allowed bool
}

type decisionCounter struct{ checks, shadowDenied atomic.Int64 }

type decisionCounts map[decisionKind]*decisionCounter

// tally counts what happens outside the actors.
type tally struct {
	// decisions is replaced, under adding, when a kind is new. So counting takes no lock.
	decisions atomic.Pointer[decisionCounts]
	adding    sync.Mutex

	stale, unavailable, malformed atomic.Int64
	latency                       [len(latencyBounds) + 1]atomic.Int64
	latencySum                    atomic.Int64
	pauses, linkOverflows         atomic.Int64
	seconds                       recentSeconds
	// dialFailure keeps a node that stays away from filling the log.
	dialFailure rate.Sometimes
}

func (t *tally) start() {
	t.decisions.Store(&decisionCounts{})
	t.dialFailure.Interval = 10 * time.Second
}

// count takes in a batch. Like answers in a row share one addition.
func (t *tally) count(answers []Answer, took time.Duration) {
	var kind decisionKind
	var run, shadowDenied, decided int64
	for i := range answers {
		a := &answers[i]
		if a.Err != nil {
			t.malformed.Add(1)
			continue
		}
		if next := (decisionKind{a.Policy, a.Reason, a.Allowed}); next != kind {
			t.add(kind, run, shadowDenied)
			kind, run, shadowDenied = next, 0, 0
		}
		run++
		decided++
		if a.Reason == ReasonUnavailable {
			t.unavailable.Add(1)
		} else if a.Degraded {
			t.stale.Add(1)
		}
		if a.ShadowDenied {
			shadowDenied++
		}
	}
	t.add(kind, run, shadowDenied)
	bucket, _ := slices.BinarySearch(latencyBounds[:], took)
	t.latency[bucket].Add(decided)
	t.latencySum.Add(decided * int64(took))
}

func (t *tally) add(kind decisionKind, count, shadowDenied int64) {
	if count == 0 {
		return
	}
	counts := *t.decisions.Load()
	counter := counts[kind]
	if counter == nil && len(counts) >= maxDecisionKinds {
		kind.policy = otherPolicies
		counter = counts[kind]
	}
	if counter == nil {
		counter = t.addKind(kind)
	}
	counter.checks.Add(count)
	if shadowDenied > 0 {
		counter.shadowDenied.Add(shadowDenied)
	}
}

func (t *tally) addKind(kind decisionKind) *decisionCounter {
	t.adding.Lock()
	defer t.adding.Unlock()
	counts := maps.Clone(*t.decisions.Load())
	if counts[kind] == nil {
		counts[kind] = new(decisionCounter)
	}
	t.decisions.Store(&counts)
	return counts[kind]
}

func (t *tally) read(s *Stats) {
	for kind, counter := range *t.decisions.Load() {
		count := DecisionCount{kind.policy, kind.reason, kind.allowed, counter.checks.Load(), counter.shadowDenied.Load()}
		s.Decisions = append(s.Decisions, count)
		s.ShadowDenied += count.ShadowDenied
	}
	slices.SortFunc(s.Decisions, func(a, b DecisionCount) int {
		return cmp.Or(cmp.Compare(a.Policy, b.Policy), cmp.Compare(a.Reason, b.Reason), compareBools(a.Allowed, b.Allowed))
	})
	s.Stale, s.Unavailable, s.Malformed = t.stale.Load(), t.unavailable.Load(), t.malformed.Load()
	s.Degraded = s.Stale + s.Unavailable
	s.Pauses, s.BrokenLinks = t.pauses.Load(), t.linkOverflows.Load()
	s.Latency = Latency{Bounds: slices.Clone(latencyBounds[:]), Sum: time.Duration(t.latencySum.Load())}
	for i := range t.latency {
		s.Latency.Counts = append(s.Latency.Counts, t.latency[i].Load())
	}
}

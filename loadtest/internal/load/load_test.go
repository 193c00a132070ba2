package load

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-limiter/weir/algorithms"
	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/loadtest/internal/audit"
	"github.com/weir-limiter/weir/policy"
)

// node answers each check with a function.
func node(answer func(*cluster.Check) (Outcome, error)) Conn {
	call := func(_ context.Context, checks []cluster.Check, outcomes []Outcome) (err error) {
		for i := range checks {
			if outcomes[i], err = answer(&checks[i]); err != nil {
				return err
			}
		}
		return nil
	}
	return Conn{NewCaller: func() Caller { return call }}
}

func allowAll(*cluster.Check) (Outcome, error) { return Outcome{Allowed: true}, nil }

func someClients(n int) *Clients {
	return NewClients("c", n, cluster.Key{Resource: "/", Dimension: "user"})
}

func dailyLedger(limit int64) *audit.Ledger {
	daily := &policy.Policy{Limits: []policy.Limit{{Limit: algorithms.Limit{Algorithm: algorithms.SlidingLog, Max: limit, Window: 86_400_000}}}}
	return audit.NewLedger(func(policy.Query) policy.Match { return policy.Match{Policy: daily} }, 0, LongestCall.Milliseconds())
}

func config(rate float64, duration time.Duration) Config {
	return Config{
		Source: Traffic(1, Mix{}, someClients(10)), Recorder: NewRecorder(audit.NewDenials(0)),
		Rate: rate, Duration: duration, Batch: 1, Callers: 4,
	}
}

// counted ends a source after a number of checks.
func counted(source Source, left int) Source {
	return func(check *cluster.Check) bool {
		left--
		return left >= 0 && source(check)
	}
}

func TestFixedRateSendsExactlyWhatIsDue(t *testing.T) {
	for _, c := range []struct {
		rate  float64
		batch int
	}{{50, 1}, {7000, 1}, {50_000, 100}} {
		cfg := config(c.rate, 100*time.Millisecond)
		cfg.Batch = c.batch
		took, err := New(t.Context(), cfg).Run(NewLane(node(allowAll)), NewLane(node(allowAll)))
		require.NoError(t, err)
		assert.Equal(t, int64(c.rate/10), cfg.Recorder.Counts().Allowed)
		assert.GreaterOrEqual(t, took, cfg.Duration)
	}
}

func TestStallShowsInTheLatencyOfAllThatWasDue(t *testing.T) {
	const stall = 300 * time.Millisecond
	cfg := config(1000, stall)
	var once sync.Once
	var outstanding, most atomic.Int64
	_, err := New(t.Context(), cfg).Run(NewLane(node(func(*cluster.Check) (Outcome, error) {
		most.Store(max(most.Load(), outstanding.Add(1)))
		defer outstanding.Add(-1)
		once.Do(func() { time.Sleep(stall) })
		return Outcome{}, nil
	})))
	require.NoError(t, err)
	assert.Equal(t, int64(300), cfg.Recorder.Counts().Denied)
	assert.LessOrEqual(t, most.Load(), int64(cfg.Callers))
	// Only four calls were under way in the stall, yet the median one waited for half of it.
	assert.Greater(t, cfg.Recorder.Latency(50), stall/2-5*time.Millisecond)
}

func TestChecksPastTheirDeadlineAreMissedAndStillAudited(t *testing.T) {
	for name, late := range map[string]Outcome{"no answer": {Err: context.DeadlineExceeded}, "a late answer": {Allowed: true}} {
		ledger := dailyLedger(1)
		cfg := config(0, 0)
		cfg.Source, cfg.Recorder, cfg.Deadline = counted(Traffic(1, Mix{}, someClients(1)), 5), NewRecorder(ledger), 5*time.Millisecond
		_, err := New(t.Context(), cfg).Run(NewLane(Conn{NewCaller: func() Caller {
			return func(ctx context.Context, _ []cluster.Check, outcomes []Outcome) error {
				<-ctx.Done()
				outcomes[0] = late
				return late.Err
			}
		}}))
		require.NoError(t, err)
		counts := cfg.Recorder.Counts()
		assert.Equal(t, Counts{Missed: 5, LongestWait: counts.LongestWait}, counts, name)
		assert.GreaterOrEqual(t, cfg.Recorder.Latency(50), cfg.Deadline, name)
		assert.Equal(t, late.Allowed, ledger.Finish().OverAdmitted == 4, name)
	}
}

func TestSourceIsSentOnceAndAudited(t *testing.T) {
	for _, rate := range []float64{0, 100_000} {
		ledger := dailyLedger(1000)
		cfg := config(rate, 0)
		cfg.Source, cfg.Recorder, cfg.Batch = counted(Traffic(1, Mix{}, someClients(1)), 1003), NewRecorder(ledger), 10
		_, err := New(t.Context(), cfg).Run(NewLane(node(allowAll)), NewLane(node(allowAll)))
		require.NoError(t, err)
		assert.Equal(t, int64(1003), cfg.Recorder.Counts().Allowed)
		assert.Equal(t, int64(3), ledger.Finish().OverAdmitted)
	}
}

func TestHangingNodeHoldsUpNoOther(t *testing.T) {
	cfg := config(2000, 0)
	release, errDown := make(chan struct{}), errors.New("down")
	hanging := NewLane(node(func(*cluster.Check) (Outcome, error) { <-release; return Outcome{}, errDown }))
	hanging.Doom()
	g := New(t.Context(), cfg)
	go func() {
		assert.Eventually(t, func() bool { return cfg.Recorder.Counts().Allowed > 100 }, time.Minute, time.Millisecond)
		g.Remove(hanging)
		g.Add(NewLane(node(func(*cluster.Check) (Outcome, error) { return Outcome{}, errDown })))
		assert.Eventually(t, func() bool { return cfg.Recorder.Counts().Errors > 0 }, time.Minute, time.Millisecond)
		close(release)
		g.Stop()
	}()
	_, err := g.Run(hanging, NewLane(node(allowAll)))
	require.NoError(t, err)
	assert.Greater(t, cfg.Recorder.Counts().Lost, int64(90))
	assert.Equal(t, errDown.Error(), cfg.Recorder.Counts().FirstError)
}

func TestExhaustFindsWhatWasForgotten(t *testing.T) {
	const limit = 1_000_000
	used := map[string]int64{}
	var mu sync.Mutex
	limiter := node(func(check *cluster.Check) (Outcome, error) {
		mu.Lock()
		defer mu.Unlock()
		key, cost := check.Keys[0], int64(1)
		if key.Cost != nil {
			cost = *key.Cost
		}
		fits := used[key.ClientID]+cost <= limit
		if fits {
			used[key.ClientID] += cost
		}
		return Outcome{Allowed: fits, Remaining: limit - used[key.ClientID]}, nil
	})
	ledger, clients := dailyLedger(limit), someClients(2500)
	recorder := NewRecorder(ledger)
	require.NoError(t, recorder.Exhaust(t.Context(), []Conn{limiter}, clients))
	used["c7"]--
	used["c2499"] -= 40
	require.NoError(t, recorder.Exhaust(t.Context(), []Conn{limiter}, clients))
	assert.Equal(t, int64(41), ledger.Finish().OverAdmitted)
	assert.Zero(t, recorder.Counts())
}

func TestMixes(t *testing.T) {
	for name, c := range map[string]struct {
		mix           Mix
		first, second float64
	}{
		"uniform": {Mix{}, 0.0001, 0.0001},
		"Zipf":    {Mix{Zipf: true}, 0.151, 0.071},
		"hot":     {Mix{HotShare: 0.2}, 0.2, 0.0001},
	} {
		traffic, shares := Traffic(1, c.mix, someClients(10_000)), map[string]float64{}
		var check cluster.Check
		for range 100_000 {
			traffic(&check)
			shares[check.Keys[0].ClientID] += 1e-5
		}
		assert.InDelta(t, c.first, shares["c0"], 0.005, name)
		assert.InDelta(t, c.second, shares["c1"], 0.005, name)
	}
}

// BenchmarkGenerator is the harness's own cost for a check that is admitted and audited.
func BenchmarkGenerator(b *testing.B) {
	cfg := config(0, 0)
	cfg.Source, cfg.Recorder = counted(Traffic(1, Mix{}, someClients(10_000)), b.N), NewRecorder(dailyLedger(1e12))
	b.ReportAllocs()
	_, err := New(b.Context(), cfg).Run(NewLane(node(allowAll)))
	require.NoError(b, err)
}

func TestTimelineStaysBoundedAndLosesNothing(t *testing.T) {
	timeline := Timeline{Step: firstStep}
	for second := range 3600 {
		timeline.at(time.Duration(second)*time.Second).Answered++
	}
	var total Moment
	for _, moment := range timeline.Moments {
		total.add(moment)
	}
	assert.LessOrEqual(t, len(timeline.Moments), maxMoments)
	assert.Equal(t, int64(3600), total.Answered)
}

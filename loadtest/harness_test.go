package loadtest

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/loadtest/internal/driver"
	"github.com/weir-limiter/weir/loadtest/internal/load"
	"github.com/weir-limiter/weir/loadtest/internal/trace"
)

// limiter gives every check the outcome of a function.
type limiter func() load.Outcome

func (l limiter) call(_ context.Context, _ []cluster.Check, outcomes []load.Outcome) error {
	outcomes[0] = l()
	return nil
}

func (l limiter) dial(string, *tls.Config) (load.Conn, error) {
	return load.Conn{NewCaller: func() load.Caller { return l.call }, Close: func() error { return nil }}, nil
}

func (l limiter) run(t *testing.T, config Config) (*Result, error) {
	t.Helper()
	api := driver.API{Name: "fake", Batch: 1, Callers: 2, MaxCallers: 2, Dial: l.dial}
	config.Targets, config.Other, config.Clients = []string{"fake"}, &Other{API: api}, 1
	harness, err := New(config)
	require.NoError(t, err)
	return harness.Run(t.Context())
}

var allowAll limiter = func() load.Outcome { return load.Outcome{Allowed: true} }

func traceOf(text string) []trace.Input {
	return []trace.Input{{Name: "t", Reader: strings.NewReader(text)}}
}

func TestTraceIsHeldAgainstThePolicies(t *testing.T) {
	file := filepath.Join(t.TempDir(), "p.yaml")
	require.NoError(t, os.WriteFile(file, []byte("{default: p, policies: [{name: p, algorithm: sliding_log, max_requests: 2, window: 1d}]}"), 0o600))
	trace := strings.Repeat(`{"at": 1, "client_id": "<script>"}`+"\n", 5) + "junk"
	result, err := allowAll.run(t, Config{PolicyFile: file, Trace: traceOf(trace)})
	require.NoError(t, err)
	assert.Equal(t, []int64{5, 3, 1}, []int64{result.Allowed, result.OverAdmitted, result.SkippedLines})
	require.Len(t, result.Broken, 1)

	report := filepath.Join(t.TempDir(), "report.html")
	require.NoError(t, WriteReport(report, result))
	page, err := os.ReadFile(report)
	require.NoError(t, err)
	assert.Contains(t, string(page), "most for &lt;script&gt;")
	assert.NotRegexp(t, `<script|NaN|Inf|ZgotmplZ|src=|href=`, string(page))
}

func TestALogIsAuditedAsNodesCountIt(t *testing.T) {
	file := filepath.Join(t.TempDir(), "p.yaml")
	require.NoError(t, os.WriteFile(file, []byte("{default: p, policies: [{name: p, algorithm: sliding_log, max_requests: 1, window: day}]}"), 0o600))
	const line = `2001:db8::%[1]d - - [01/Jan/2027:00:00:00 +0000] "GET /items/%[1]d?token=t HTTP/1.1" 200 5`
	files := append(traceOf(fmt.Sprintf(line, 1)), traceOf(fmt.Sprintf(line, 2))...)
	result, err := allowAll.run(t, Config{PolicyFile: file, Trace: files})
	require.NoError(t, err)
	assert.Equal(t, []int64{2, 1}, []int64{result.Allowed, result.OverAdmitted})
}

func TestALogIsAuditedByTheRules(t *testing.T) {
	file := filepath.Join(t.TempDir(), "p.yaml")
	require.NoError(t, os.WriteFile(file, []byte(`
policies: [{name: p, algorithm: sliding_log, max_requests: 2, window: day}]
gateway: {rules: [{name: login, match: {method: POST}, key: {ipv6_prefix: 128}, policy: p, cost: 2}]}`), 0o600))
	var log strings.Builder
	for _, line := range [][2]string{{"1", "POST"}, {"1", "GET"}, {"2", "POST"}, {"1", "POST"}} {
		fmt.Fprintf(&log, `2001:db8::%s - - [01/Jan/2027:00:00:00 +0000] "%s / HTTP/1.1" 200 5`+"\n", line[0], line[1])
	}
	result, err := allowAll.run(t, Config{PolicyFile: file, Trace: traceOf(log.String())})
	require.NoError(t, err)
	assert.Equal(t, []int64{4, 2, 0}, []int64{result.Allowed, result.OverAdmitted, result.Unaudited})
}

func TestUnreadableTraceIsAnError(t *testing.T) {
	_, err := allowAll.run(t, Config{Trace: traceOf("junk")})
	assert.ErrorContains(t, err, "no line could be read; t: line 1")
}

func TestFailuresBreakThePromise(t *testing.T) {
	for want, outcome := range map[string]load.Outcome{
		"10 checks failed, the first with: down": {Err: errors.New("down")},
		"10 checks were left to on_failure":      {Allowed: true, Degraded: true, Unavailable: true},
	} {
		var probed atomic.Bool
		result, err := limiter(func() load.Outcome {
			if !probed.Swap(true) {
				return load.Outcome{}
			}
			return outcome
		}).run(t, Config{Rate: 1000, Duration: 10 * time.Millisecond})
		require.NoError(t, err)
		assert.Equal(t, []string{want}, result.Broken)
	}
}

func TestARunWithNoAnswerInTimeIsNoSuccess(t *testing.T) {
	result, err := allowAll.run(t, Config{Rate: 1000, Duration: 10 * time.Millisecond, Deadline: time.Nanosecond})
	require.NoError(t, err)
	assert.EqualValues(t, 10, result.Missed)
	assert.Equal(t, []string{"no check was answered within the deadline"}, result.Broken)
}

func TestSearchHalvesItsWayToTheRate(t *testing.T) {
	slow := limiter(func() load.Outcome { time.Sleep(time.Millisecond); return load.Outcome{} })
	held, err := slow.run(t, Config{FindRate: time.Minute, Duration: 20 * time.Millisecond})
	require.NoError(t, err)
	assert.InDelta(t, held.Search.PeakRate*63/64, held.Search.Rate, 2)
	assert.Empty(t, held.Broken)

	missed, err := slow.run(t, Config{FindRate: time.Microsecond, Duration: 20 * time.Millisecond})
	require.NoError(t, err)
	assert.Zero(t, missed.Search.Rate)
	assert.InDelta(t, missed.Search.PeakRate/64, missed.Search.Steps[0].Rate, 2)
	assert.Len(t, missed.Broken, 1)
}

func TestEachReadingOfAPathIsAuditedOnce(t *testing.T) {
	file := filepath.Join(t.TempDir(), "p.yaml")
	require.NoError(t, os.WriteFile(file, []byte(`
default: pages
policies:
  - {name: pages, algorithm: sliding_log, max_requests: 3, window: day}
  - {name: logins, algorithm: sliding_log, max_requests: 1, window: day}
assignments:
  - {resource: /login, policy: logins}`), 0o600))
	for target, over := range map[string]int64{"/login;x": 2, "/a/../b;x": 0} {
		var log strings.Builder
		for _, address := range []string{"192.0.2.1", "::ffff:192.0.2.1", "64:ff9b::c000:201"} {
			fmt.Fprintf(&log, `%s - - [01/Jan/2027:00:00:00 +0000] "GET %s HTTP/1.1" 200 5`+"\n", address, target)
		}
		result, err := allowAll.run(t, Config{PolicyFile: file, Trace: traceOf(log.String())})
		require.NoError(t, err)
		assert.Equal(t, []int64{3, over, 0}, []int64{result.Allowed, result.OverAdmitted, result.Unaudited}, target)
	}
}

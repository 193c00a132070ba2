package rls

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	commonv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/internal/envoyrules"
	"github.com/weir-limiter/weir/policy"
	"github.com/weir-limiter/weir/policy/envoy"
)

// engine is the real engine on a clock that the test moves.
type engine struct {
	mu     sync.Mutex
	replay *cluster.Replay
	now    time.Time
}

func (e *engine) CheckBatch(_ context.Context, checks []cluster.Check, answers []cluster.Answer) (err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for i := range checks {
		if answers[i], err = e.replay.Check(e.now, checks[i]); err != nil {
			return err
		}
	}
	return nil
}

type limiterFunc func(checks []cluster.Check, answers []cluster.Answer) error

func (f limiterFunc) CheckBatch(_ context.Context, checks []cluster.Check, answers []cluster.Answer) error {
	return f(checks, answers)
}

const testPolicies = `
policies:
  - {name: free, tier: free, algorithm: sliding_log, max_requests: 2, window: 90s}
  - name: pro
    tier: pro
    limits:
      - {name: huge, algorithm: fixed_window, max_requests: 10000000000, window: 1d}
      - {name: trial, algorithm: fixed_window, max_requests: 1, window: 1d, shadow: true}
  - {name: org, algorithm: token_bucket, max_requests: 3, window: 1h}
  - {name: exempt, tier: staff, unlimited: true}
assignments:
  - {dimension: org, policy: org}
  - {dimension: ip, resource: /login, policy: free}
`

type fixture struct {
	*Service
	t      testing.TB
	engine *engine
}

// newFixture starts 10.25 seconds into Friday, 1 January 2027.
func newFixture(t testing.TB, rules string, options Options) *fixture {
	t.Helper()
	policies, err := policy.Parse("policies", []byte(testPolicies))
	require.NoError(t, err)
	e := &engine{replay: cluster.NewReplay(policies), now: time.Date(2027, 1, 1, 0, 0, 10, 250e6, time.UTC)}
	f := &fixture{New(e, slog.New(slog.DiscardHandler), options), t, e}
	f.load(rules)
	return f
}

// load takes what follows "descriptors:" in a file of the domain d.
func (f *fixture) load(descriptors string) {
	path := filepath.Join(f.t.TempDir(), "rules.yaml")
	require.NoError(f.t, os.WriteFile(path, []byte("domain: d\ndescriptors:\n"+descriptors), 0o600))
	rules, err := envoyrules.Load(path, envoy.Options{})
	require.NoError(f.t, err)
	f.SetRules(rules)
}

func (f *fixture) wait(d time.Duration) { f.engine.now = f.engine.now.Add(d) }

func (f *fixture) try(request *rlsv3.RateLimitRequest) (*rlsv3.RateLimitResponse, error) {
	wire, err := proto.Marshal(request)
	require.NoError(f.t, err)
	return f.answerDecoded(f.t.Context(), wire)
}

func (f *fixture) call(domain string, descriptors ...desc) *rlsv3.RateLimitResponse {
	f.t.Helper()
	response, err := f.try(requestOf(domain, descriptors...))
	require.NoError(f.t, err)
	return response
}

// expect asks in the domain d, and compares with the answer's summary.
func (f *fixture) expect(want string, descriptors ...desc) {
	f.t.Helper()
	require.Equal(f.t, want, summary(f.call("d", descriptors...)))
}

// summary is "overall: status; status", with a status as "code remaining/limit unit name reset".
func summary(response *rlsv3.RateLimitResponse) string {
	var statuses []string
	for _, s := range response.GetStatuses() {
		text := fmt.Sprint(s.GetCode(), " ", s.GetLimitRemaining())
		if limit := s.GetCurrentLimit(); limit != nil {
			text += fmt.Sprint("/", limit.GetRequestsPerUnit(), " ", limit.GetUnit())
			if limit.GetUnitMultiplier() != nil {
				text += fmt.Sprint("x", limit.GetUnitMultiplier().GetValue())
			}
			text = strings.TrimSpace(text + " " + limit.GetName())
		}
		if s.GetDurationUntilReset() != nil {
			text += fmt.Sprint(" ", s.GetDurationUntilReset().GetSeconds(), "s")
		}
		statuses = append(statuses, text)
	}
	return fmt.Sprint(response.GetOverallCode(), ": ", strings.Join(statuses, "; "))
}

type desc struct{ *commonv3.RateLimitDescriptor }

// d takes entries as "key=value".
func d(entries ...string) desc {
	descriptor := &commonv3.RateLimitDescriptor{}
	for _, entry := range entries {
		key, value, _ := strings.Cut(entry, "=")
		descriptor.Entries = append(descriptor.Entries, &commonv3.RateLimitDescriptor_Entry{Key: key, Value: value})
	}
	return desc{descriptor}
}

func (x desc) hits(n uint64) desc {
	x.HitsAddend = wrapperspb.UInt64(n)
	return x
}

func (x desc) refund(n uint64) desc {
	x.IsNegativeHits = true
	return x.hits(n)
}

func (x desc) limit(requests uint32, unit typev3.RateLimitUnit) desc {
	x.Limit = &commonv3.RateLimitDescriptor_RateLimitOverride{RequestsPerUnit: requests, Unit: unit}
	return x
}

func (x desc) times(multiplier uint32) desc {
	x.Limit.UnitMultiplier = wrapperspb.UInt32(multiplier)
	return x
}

func requestOf(domain string, descriptors ...desc) *rlsv3.RateLimitRequest {
	request := &rlsv3.RateLimitRequest{Domain: domain}
	for _, descriptor := range descriptors {
		request.Descriptors = append(request.Descriptors, descriptor.RateLimitDescriptor)
	}
	return request
}

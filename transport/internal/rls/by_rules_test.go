package rls

import (
	"fmt"
	"math"
	"testing"
	"time"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/weir-limiter/weir/cluster"
)

const (
	minute = typev3.RateLimitUnit_MINUTE

	testRules = `
- {key: a, rate_limit: {unit: minute, requests_per_unit: 2}}
- {key: b, rate_limit: {unit: minute, requests_per_unit: 5}}
- {key: free, rate_limit: {unlimited: true}}
- {key: dry, shadow_mode: true, rate_limit: {unit: minute, requests_per_unit: 1}}
- {key: q, quota_mode: true, rate_limit: {unit: minute, requests_per_unit: 1}}
`
)

func TestEveryHitCounts(t *testing.T) {
	f := newFixture(t, testRules, Options{})
	f.expect("OK: OK 1/2 MINUTE 50s; OK 0; OK 4294967295; OK 0", d("a=x"), d("other=x"), d("free=x"), d())
	f.expect("OVER_LIMIT: OK 0/2 MINUTE 50s; OVER_LIMIT 0/2 MINUTE 50s; OK 4/5 MINUTE 50s", d("a=x"), d("a=x"), d("b=x"))
	f.expect("OK: OK 4/5 MINUTE 50s; OK 1/2 MINUTE 50s", d("b=x").hits(0), d("a=y"))

	f.load("- {key: a, rate_limit: {unit: minute, requests_per_unit: 10, name: new}}")
	f.expect("OK: OK 6/10 MINUTE new 50s", d("a=x"))
	f.wait(49749 * time.Millisecond)
	f.expect("OK: OK 5/10 MINUTE new 1s", d("a=x"))
	f.wait(time.Millisecond)
	f.expect("OK: OK 9/10 MINUTE new 60s", d("a=x"))
}

func TestAddends(t *testing.T) {
	f := newFixture(t, testRules, Options{})
	request := requestOf("d", d("b=x"), d("b=y").hits(1))
	request.HitsAddend = 5
	response, err := f.try(request)
	require.NoError(t, err)
	assert.Equal(t, "OK: OK 0/5 MINUTE 50s; OK 4/5 MINUTE 50s", summary(response))

	f.expect("OK: OK 0/5 MINUTE 50s", d("b=x").hits(0))
	f.expect("OVER_LIMIT: OVER_LIMIT 0/5 MINUTE 50s", d("b=x").hits(3))
	f.expect("OVER_LIMIT: OVER_LIMIT 0/5 MINUTE 50s", d("b=x").hits(0))
	f.expect("OK: OK 0/5 MINUTE 50s; OK 1/5 MINUTE 50s; OK 5/5 MINUTE 50s", d("b=x").refund(1), d("b=x").refund(3), d("b=x").refund(99))
	f.expect("OVER_LIMIT: OVER_LIMIT 0/5 MINUTE 50s; OVER_LIMIT 0/5 MINUTE 50s", d("b=x").hits(math.MaxUint64), d("b=x").hits(math.MaxUint64))
}

func TestWindowsCountFromTheEpoch(t *testing.T) {
	for unit, seconds := range map[string]int64{
		"SECOND": 1, "MINUTE": 60, "HOUR": 3600, "DAY": 86400, "WEEK": 7 * 86400, "MONTH": 30 * 86400, "YEAR": 365 * 86400,
	} {
		f := newFixture(t, "- {key: a, rate_limit: {requests_per_unit: 2, unit: "+unit+"}}", Options{})
		f.expect(fmt.Sprintf("OK: OK 1/2 %s %ds", unit, seconds-f.engine.now.Unix()%seconds), d("a=x"))
	}
}

func TestOverrides(t *testing.T) {
	f := newFixture(t, testRules, Options{})
	f.expect("OK: OK 1/2 MINUTE 50s; OK 7/9 MINUTE 50s", d("a=x"), d("a=x").limit(9, minute))
	f.expect("OVER_LIMIT: OVER_LIMIT 0/0 MINUTE 50s; OVER_LIMIT 0/0 MINUTE 50s", d("dry=x").limit(0, minute), d("no=rule").limit(0, minute))
	f.expect("OK: OK 8/9 SECONDx30 20s", d("a=x").limit(9, typev3.RateLimitUnit_SECOND).times(30))
	assert.Equal(t, "OK: OK 0", summary(f.call("unknown", d("a=x").limit(0, minute))))

	_, err := protojson.Marshal(f.call("d", d("a=x").limit(math.MaxUint32, typev3.RateLimitUnit_YEAR).times(math.MaxUint32)))
	require.NoError(t, err, "the longest window must still have a valid duration")

	_, err = f.try(requestOf("d", d("b=x"), d("a=x").limit(1, 0)))
	require.EqualError(t, err, "rpc error: code = InvalidArgument desc = descriptors[1]: limit.unit: must be a known unit")
	_, err = f.try(requestOf("d", d("b=x"), d("a=x").limit(1, minute).times(0)))
	require.ErrorContains(t, err, "unit_multiplier")
	f.expect("OK: OK 5/5 MINUTE 50s", d("b=x").hits(0))
	assert.Equal(t, Stats{Failed: 2, UnknownDomain: 1}, f.Stats())
}

func TestReplaces(t *testing.T) {
	f := newFixture(t, `
- {key: a, rate_limit: {name: a, unit: minute, requests_per_unit: 2}}
- {key: b, rate_limit: {name: b, unit: minute, requests_per_unit: 2, replaces: [{name: a}, {name: c}]}}
- {key: c, rate_limit: {name: c, unlimited: true, replaces: [{name: b}]}}
`, Options{})
	f.expect("OK: OK 0; OK 0; OK 4294967295", d("a=x"), d("b=x"), d("c=x"))
	f.expect("OK: OK 0; OK 1/2 MINUTE b 50s", d("a=x"), d("b=x"))
	f.expect("OK: OK 1/2 MINUTE a 50s", d("a=x"))
}

func TestShadowModes(t *testing.T) {
	f := newFixture(t, testRules, Options{})
	f.expect("OK: OK 0/1 MINUTE 50s", d("dry=x").hits(2))
	f.expect("OK: OK 7/9 MINUTE 50s", d("dry=x").hits(0).limit(9, minute))

	f = newFixture(t, testRules, Options{Shadow: true})
	f.expect("OK: OVER_LIMIT 0/2 MINUTE 50s", d("a=x").hits(3))
}

func TestQuotaModes(t *testing.T) {
	f := newFixture(t, testRules, Options{})
	f.expect("OK: OVER_LIMIT 0/1 MINUTE 50s; OK 0/1 MINUTE 50s", d("q=x").hits(2), d("q=y"))
	f.expect("OVER_LIMIT: OVER_LIMIT 0/1 MINUTE 50s; OVER_LIMIT 0/1 MINUTE 50s; OK 0", d("q=x"), d("q=y"), d("other=x"))
	f.expect("OVER_LIMIT: OK 0/1 MINUTE 50s; OVER_LIMIT 0/2 MINUTE 50s", d("q=z"), d("a=x").hits(3))

	f = newFixture(t, testRules, Options{Quota: true})
	f.expect("OK: OVER_LIMIT 0/2 MINUTE 50s; OK 0", d("a=x").hits(3), d("other=x"))
	f.expect("OVER_LIMIT: OVER_LIMIT 0/2 MINUTE 50s; OK 4294967295", d("a=x"), d("free=x"))
}

func TestADeniedRequestCanChargeNothing(t *testing.T) {
	f := newFixture(t, testRules+"charge_denied: false", Options{})
	expect := func(want string, hits uint32, descriptors ...desc) {
		t.Helper()
		request := requestOf("d", descriptors...)
		request.HitsAddend = hits
		response, err := f.try(request)
		require.NoError(t, err)
		require.Equal(t, want, summary(response))
	}
	expect("OVER_LIMIT: OVER_LIMIT 2/2 MINUTE 50s; OK 5/5 MINUTE 50s; OK 0", 3, d("a=x"), d("b=x"), d("other=x"))
	expect("OK: OK 0/2 MINUTE 50s; OK 4/5 MINUTE 50s; OK 1/1 MINUTE 50s", 2, d("a=x"), d("b=x").hits(1), d("dry=x"))
	f.expect("OK: OK 3/5 MINUTE 50s; OK 1/2 MINUTE 50s", d("b=x"), d("a=x").refund(1))

	expect("OK: OVER_LIMIT 1/1 MINUTE 50s; OK 0/1 MINUTE 50s; OK 2/5 MINUTE 50s", 2, d("q=x"), d("q=y").hits(1), d("b=x").hits(1))
	f.expect("OVER_LIMIT: OVER_LIMIT 0/1 MINUTE 50s; OK 2/5 MINUTE 50s", d("q=y"), d("b=x"))
	f.expect("OK: OK 2/5 MINUTE 50s", d("b=x").hits(0))
}

func TestACostReportedAfterTheResponseIsEnforced(t *testing.T) {
	for _, algorithm := range []string{"fixed_window", "sliding_log", "sliding_counter", "token_bucket"} {
		for cost, want := range map[uint64]int{600: 2, 500: 2, 499: 3, 1000: 1, 5000: 1} {
			f := newFixture(t, "- {key: a, rate_limit: {unit: hour, requests_per_unit: 1000, algorithm: "+algorithm+"}}\ncharge_denied: false", Options{})
			passed := 0
			for range 10 {
				if f.call("d", d("a=x").hits(0)).GetOverallCode() == rlsv3.RateLimitResponse_OK {
					passed++
					f.call("d", d("a=x").hits(cost))
				}
			}
			assert.Equal(t, want, passed, "%s, %d each", algorithm, cost)
		}
	}
}

func TestADescriptorsOwnAddendIsChargedWhileAnythingRemains(t *testing.T) {
	f := newFixture(t, testRules+"charge_denied: false", Options{})
	f.expect("OVER_LIMIT: OVER_LIMIT 0/2 MINUTE 50s; OK 2/5 MINUTE 50s; OK 5/5 MINUTE 50s", d("a=x").hits(3), d("b=x").hits(3), d("b=y"))
	f.expect("OVER_LIMIT: OVER_LIMIT 0/2 MINUTE 50s; OK 1/5 MINUTE 50s", d("a=x").hits(7), d("b=x").hits(1))
	f.expect("OVER_LIMIT: OVER_LIMIT 0/2 MINUTE 50s; OK 5/5 MINUTE 50s", d("a=x").hits(0), d("b=y"))
	f.expect("OK: OK 1/2 MINUTE 50s", d("a=x").refund(2))
	f.expect("OK: OK 0/1 MINUTE 50s; OVER_LIMIT 0/1 MINUTE 50s; OK 0/1 MINUTE 50s", d("dry=x").hits(2), d("q=x").hits(2), d("q=y"))
}

func TestAClientThatRetriesIsNotDeniedForEver(t *testing.T) {
	for _, algorithm := range []string{"sliding_log", "sliding_counter", "token_bucket"} {
		for setting, recovers := range map[string]bool{"": true, "charge_denied: true": false} {
			f := newFixture(t, "- {key: a, rate_limit: {unit: minute, requests_per_unit: 2, algorithm: "+algorithm+"}}\n"+setting, Options{})
			passed := 0
			for range 180 {
				if f.call("d", d("a=x")).GetOverallCode() == rlsv3.RateLimitResponse_OK {
					passed++
				}
				f.wait(time.Second)
			}
			assert.Equal(t, recovers, passed >= 6, "%s, %q: %d passed", algorithm, setting, passed)
		}
	}
}

func TestOwnAlgorithms(t *testing.T) {
	f := newFixture(t, `
- {key: log, rate_limit: {algorithm: sliding_log, window: 90s, requests_per_unit: 2}}
- {key: bucket, rate_limit: {algorithm: token_bucket, unit: minute, requests_per_unit: 2, bucket_capacity: 4}}
charge_denied: false`, Options{})
	f.expect("OK: OK 1/2 UNKNOWN 90s; OK 0/2 MINUTE 120s", d("log=x"), d("bucket=x").hits(4))
	f.wait(10 * time.Second)
	f.expect("OK: OK 0/2 UNKNOWN 90s", d("log=x"))
	f.expect("OVER_LIMIT: OVER_LIMIT 0/2 UNKNOWN 80s; OVER_LIMIT 0/2 MINUTE 20s", d("log=x"), d("bucket=x"))
	f.expect("OVER_LIMIT: OVER_LIMIT 0/2 UNKNOWN 90s", d("log=y").hits(3))
}

func TestACounterOutOfReach(t *testing.T) {
	for setting, want := range map[string]string{
		"":                 "OK: OK 0; OK 0; OK 0",
		"on_failure: deny": "OVER_LIMIT: OVER_LIMIT 0; OK 0; OK 0",
	} {
		f := newFixture(t, testRules+setting, Options{})
		f.limiter = limiterFunc(func(_ []cluster.Check, answers []cluster.Answer) error {
			for i := range answers {
				answers[i] = cluster.Answer{Reason: cluster.ReasonUnavailable}
			}
			return nil
		})
		f.expect(want, d("a=x"), d("dry=x"), d("a=y").refund(1))
	}
}

func TestAnAnswerThatMayBeInexactSaysWhy(t *testing.T) {
	var (
		exact       = cluster.Answer{Allowed: true}
		stale       = cluster.Answer{Allowed: true, Degraded: true, AsOfUnixMs: 17}
		lost        = cluster.Answer{Degraded: true, LostState: true}
		unavailable = cluster.Answer{Allowed: true, Degraded: true, Reason: cluster.ReasonUnavailable}
	)
	for _, options := range []Options{{}, {DynamicMetadata: true}} {
		f := newFixture(t, testRules, options)
		for _, test := range []struct {
			want    string
			answers []cluster.Answer
		}{
			{"stale_quota", []cluster.Answer{stale, exact}},
			{"lost_state", []cluster.Answer{exact, lost}},
			{"unavailable", []cluster.Answer{unavailable, stale}},
			{"unavailable", []cluster.Answer{stale, unavailable}},
			{"", []cluster.Answer{exact, exact}},
			{"unavailable", []cluster.Answer{exact, {Degraded: true, Reason: cluster.ReasonOverLimit}}},
		} {
			f.limiter = limiterFunc(func(_ []cluster.Check, answers []cluster.Answer) error {
				require.Equal(t, len(answers), copy(answers, test.answers))
				return nil
			})
			for _, metadata := range []*structpb.Struct{
				f.call("d", d("a=x"), d("a=y")).GetDynamicMetadata(),
				f.call("weir", d("client_id=x", "mode=record"), d("client_id=y", "mode=record")).GetDynamicMetadata(),
			} {
				assert.Equal(t, test.want, metadata.GetFields()["degraded"].GetStringValue())
				assert.Equal(t, options.DynamicMetadata, metadata.GetFields()["domain"] != nil)
				assert.Equal(t, options.DynamicMetadata || test.want != "", metadata != nil)
			}
		}
	}
}

func TestResponseHeaders(t *testing.T) {
	f := newFixture(t, testRules, Options{Headers: true, ResetHeader: "Back-In"})
	headers := func(descriptors ...desc) (text string) {
		for _, header := range f.call("d", descriptors...).GetResponseHeadersToAdd() {
			text += header.GetKey() + "=" + header.GetValue() + " "
		}
		return text
	}
	assert.Empty(t, headers(d("free=x"), d("other=x")))
	assert.Equal(t, "RateLimit-Limit=2 RateLimit-Remaining=1 Back-In=50 ", headers(d("b=x"), d("a=x")))
	assert.Equal(t, "RateLimit-Limit=5 RateLimit-Remaining=0 Back-In=50 ", headers(d("a=x").hits(9), d("b=x").hits(9), d("q=x").hits(9)))
}

func TestDynamicMetadata(t *testing.T) {
	f := newFixture(t, `
- {key: a, rate_limit: &limit {unit: minute, requests_per_unit: 1}, metadata: {route: {to: a}, first: 1}}
- {key: b, rate_limit: *limit, metadata: {route: {to: b, via: b}, first: {no: 2}}}
- {key: c, rate_limit: *limit, metadata: {denied: true}}
`, Options{DynamicMetadata: true})
	request := requestOf("d", d("a=x"), d("b=x"), d("c=x").hits(2))
	request.HitsAddend = 1
	response, err := f.try(request)
	require.NoError(t, err)
	assert.JSONEq(t, `{"domain": "d", "hitsAddend": 1,
		"descriptors": [{"entries": ["a=x"]}, {"entries": ["b=x"]}, {"entries": ["c=x"], "hitsAddend": 2}],
		"metadata": {"route": {"to": "a", "via": "b"}, "first": 1}}`, protojson.Format(response.GetDynamicMetadata()))

	metadata := f.call("d", d("a=y"), d("e=x").limit(3, minute)).GetDynamicMetadata().AsMap()
	assert.Equal(t, map[string]any{"route": map[string]any{"to": "a"}, "first": 1.0}, metadata["metadata"], "merging must not change a rule")
	assert.Regexp(t, `limit:requests_per_unit:3 +unit:MINUTE`, fmt.Sprint(metadata["descriptors"]))
}

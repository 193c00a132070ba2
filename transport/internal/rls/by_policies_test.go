package rls

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/policy"
)

func (f *fixture) expectNative(want string, descriptors ...desc) {
	f.t.Helper()
	require.Equal(f.t, want, summary(f.call("weir", descriptors...)))
}

func TestTheDomainWeirIsOneCheck(t *testing.T) {
	f := newFixture(t, "", Options{})
	ann := func() desc { return d("client_id=ann", "resource=/a", "dimension=user", "tier=free") }
	acme := func() desc { return d("dimension=org", "client_id=acme", "header_match=ignored") }

	f.expectNative("OK: OK 1/2 UNKNOWN free 90s; OK 2/3 HOUR org 1200s", ann(), acme())
	f.wait(30 * time.Second)
	f.expectNative("OK: OK 0/2 UNKNOWN free 90s", ann())
	f.wait(500 * time.Millisecond)
	f.expectNative("OVER_LIMIT: OVER_LIMIT 0/2 UNKNOWN free 60s; OK 2/3 HOUR org 1170s", ann(), acme())
	f.expectNative("OVER_LIMIT: OVER_LIMIT 0/2 UNKNOWN free 1170s; OVER_LIMIT 2/3 HOUR org 1170s", ann(), acme().hits(3))
	f.expectNative("OK: OK 1/2 UNKNOWN free 60s", ann().refund(1))

	answer, err := f.engine.replay.Check(f.engine.now, cluster.Check{
		Keys: []cluster.Key{{ClientID: "acme", Resource: "/", Dimension: "org"}},
	})
	require.NoError(t, err)
	assert.EqualValues(t, 1, answer.Remaining, "the other APIs reach the same counter")
}

func TestADescriptorOfRulesStandsBesideOthers(t *testing.T) {
	f := newFixture(t, "", Options{})
	policies, err := policy.Parse("policies", []byte(testPolicies+`gateway:
  rules:
    - {name: health, match: {path: /health}, skip: true}
    - {name: all, policy: pro}
    - {name: user, match: {method: POST, host: a.test}, key: {header: X-User}, policy: free}`))
	require.NoError(t, err)
	f.engine.replay = cluster.NewReplay(policies)
	to := func(path string) desc {
		return d("rules=1", "method=POST", "host=a.test:80", "path="+path, "remote_address=192.0.2.1", "header:x-user=ann")
	}
	acme := func() desc { return d("dimension=org", "client_id=acme") }

	f.expectNative("OK: OK 0/2 UNKNOWN free 90s; OK 2/3 HOUR org 1200s", to("/").hits(2), acme())
	f.expectNative("OVER_LIMIT: OK 2/3 HOUR org 1200s; OVER_LIMIT 0/2 UNKNOWN free 90s", acme(), to("/"))
	f.expectNative("OK: OK 4294967295; OK 1/3 HOUR org 2400s", to("/health"), acme())
	refused := f.call("weir", d("rules=1", "path=/"))
	assert.Equal(t, "OVER_LIMIT: OVER_LIMIT 0", summary(refused))
	assert.Contains(t, string(refused.GetRawBody()), "request.method: is missing")
}

func TestTheDomainWeirsFigures(t *testing.T) {
	f := newFixture(t, "", Options{})
	f.expectNative("OK: OK 4294967295/4294967295 DAY pro 86390s", d("client_id=a", "tier=pro").hits(2))
	f.expectNative("OK: OK 4294967295", d("client_id=a", "tier=staff"))
	f.expectNative("OK: OK 0", d("client_id=a"))
}

func TestTheDomainWeirCanRecord(t *testing.T) {
	f := newFixture(t, "", Options{})
	f.call("weir", d("client_id=a", "tier=free", "mode=record").hits(3))
	f.expectNative("OVER_LIMIT: OVER_LIMIT 0/2 UNKNOWN free 90s", d("client_id=a", "tier=free").hits(0))
}

func TestTheDomainWeirNormalisesAddressAndPath(t *testing.T) {
	f := newFixture(t, "", Options{})
	f.expectNative("OK: OK 1/2 UNKNOWN free 90s", d("remote_address=2001:db8::1", "path=/login"))
	f.expectNative("OK: OK 0/2 UNKNOWN free 90s", d("remote_address=2001:db8::2", "path=//%6cogin?a=b"))
}

func TestTheDomainWeirReadsAPathAsABackendMay(t *testing.T) {
	f := newFixture(t, "", Options{})
	f.call("weir", d("remote_address=192.0.2.1", "path=/login").hits(2))
	for _, path := range []string{"/login/", "/LOGIN", "/login;x", "/login?" + strings.Repeat("x", 60_000)} {
		f.expectNative("OVER_LIMIT: OVER_LIMIT 0/2 UNKNOWN free 90s", d("remote_address=192.0.2.1", "path="+path))
	}
	f.expectNative("OK: OK 1/2 UNKNOWN free 90s", d("client_id=a", "tier=free", "path=/items/1"))
	f.expectNative("OK: OK 0/2 UNKNOWN free 90s", d("client_id=a", "tier=free", "path=/items/2"+strings.Repeat("0", 60_000)))
	f.expectNative("OK: OK 1/2 UNKNOWN free 90s", d("client_id=b", "tier=free", "resource=/items/1"))
	f.expectNative("OK: OK 1/2 UNKNOWN free 90s", d("client_id=b", "tier=free", "resource=/items/2"))
}

func TestADescriptorWithoutAClientIsLeftOut(t *testing.T) {
	f := newFixture(t, "", Options{})
	f.expectNative("OK: OK 0", d("path=/login"))
	f.expectNative("OK: OK 0; OK 0/2 UNKNOWN free 90s; OK 0", d("dimension=org"), d("client_id=a", "tier=free").hits(2), d())
	f.expectNative("OVER_LIMIT: OK 0; OVER_LIMIT 0/2 UNKNOWN free 90s", d("dimension=org"), d("client_id=a", "tier=free"))
	f.expectNative("OK: "+strings.Repeat("OK 0; ", 40)+"OK 1/2 UNKNOWN free 90s",
		append(slices.Repeat([]desc{d("path=/")}, 40), d("client_id=b", "tier=free"))...)
	assert.Equal(t, Stats{WithoutClient: 1}, f.Stats(), "only the first call has passed unchecked")
}

func TestWhatTheDomainWeirCannotCountIsDenied(t *testing.T) {
	f := newFixture(t, "", Options{})
	long := strings.Repeat("x", 4097)
	causes := map[string][]desc{
		"descriptors[1]: the entry mode must be":        {d("client_id=b", "mode=refund")},
		"descriptors[1]: the client must not be empty":  {d("remote_address=")},
		"descriptors[1]: the client must not be longer": {d("client_id=" + long)},
		"is a range of addresses":                       {d("client_id=10.0.0.0/8", "dimension=ip")},
		"tier: must not be longer":                      {d("client_id=b", "tier="+long)},
		"resource: must not be longer":                  {d("client_id=b", "resource="+long)},
		"dimension: must not be longer":                 {d("client_id=b", "dimension="+long)},
		"must not be more than 32":                      slices.Repeat([]desc{d("client_id=b")}, 32),
	}
	for cause, descriptors := range causes {
		response := f.call("weir", append([]desc{d("client_id=a", "tier=free")}, descriptors...)...)
		assert.Regexp(t, "^OVER_LIMIT: .*; OVER_LIMIT 0$", summary(response), cause)
		assert.Contains(t, string(response.GetRawBody()), cause)
	}
	assert.Empty(t, f.call("weir", d("client_id=c")).GetRawBody())
	f.expectNative("OK: OK 1/2 UNKNOWN free 90s", d("client_id=a", "tier=free"))
	assert.Equal(t, Stats{Refused: int64(len(causes))}, f.Stats())
}

func TestTheAddressIsTheFallbackInAnyOrder(t *testing.T) {
	f := newFixture(t, "", Options{})
	f.expectNative("OK: OK 1/2 UNKNOWN free 90s", d("remote_address=192.0.2.1", "client_id=ann", "tier=free"))
	f.expectNative("OK: OK 0/2 UNKNOWN free 90s", d("client_id=ann", "remote_address=192.0.2.2", "tier=free"))
	f.expectNative("OK: OK 1/2 UNKNOWN free 90s", d("remote_address=192.0.2.2", "tier=free"))

	f.expectNative("OK: OK 2/3 HOUR org 1200s", d("dimension=org", "remote_address=2001:db8::1"))
	f.expectNative("OK: OK 1/3 HOUR org 2400s", d("dimension=org", "remote_address=2001:db8::2"))
}

func TestEveryEnvoyReadsAWindowRight(t *testing.T) {
	for window, want := range map[string]string{
		"1s": "SECOND", "60s": "MINUTE", "24h": "DAY", "week": "WEEK", "month": "MONTH", "30d": "MONTH", "365d": "YEAR",
		"250ms": "UNKNOWN", "90s": "UNKNOWN", "2h": "UNKNOWN", "28d": "UNKNOWN", "31d": "UNKNOWN",
	} {
		f := newFixture(t, "- {key: a, rate_limit: {requests_per_unit: 9, window: "+window+"}}", Options{})
		policies, err := policy.Parse("policies", []byte("default: p\npolicies:\n- {name: p, algorithm: fixed_window, max_requests: 9, window: "+window+"}"))
		require.NoError(t, err)
		f.engine.replay = cluster.NewReplay(policies)
		for range 4 {
			assert.Contains(t, summary(f.call("weir", d("client_id=a"))), "/9 "+want+" p ", window)
			assert.Contains(t, summary(f.call("d", d("a=x"))), "/9 "+want+" ", window)
			f.wait(31 * 24 * time.Hour)
		}
	}
}

func TestAnEmptyClientIDIsNoWayRoundTheDomainWeir(t *testing.T) {
	f := newFixture(t, "", Options{})
	f.expectNative("OVER_LIMIT: OK 0; OVER_LIMIT 0", d("remote_address=192.0.2.1"), d("client_id="))
	f.expectNative("OK: OK 1/2 UNKNOWN free 90s", d("remote_address=192.0.2.1", "client_id=", "tier=free"))
	f.expectNative("OK: OK 0/2 UNKNOWN free 90s", d("client_id=", "remote_address=192.0.2.1", "tier=free"))
}

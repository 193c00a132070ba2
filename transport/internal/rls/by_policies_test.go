package rls

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-limiter/weir/cluster"
)

func (f *fixture) expectNative(want string, descriptors ...desc) {
	f.t.Helper()
	require.Equal(f.t, want, summary(f.call("weir", descriptors...)))
}

func TestTheDomainWeirIsOneCheck(t *testing.T) {
	f := newFixture(t, "", Options{})
	ann := func() desc { return d("client_id=ann", "resource=/a", "dimension=user", "tier=free") }
	acme := func() desc { return d("dimension=org", "client_id=acme", "header_match=ignored") }

	f.expectNative("OK: OK 1/2 SECONDx90 free 90s; OK 2/3 HOUR org 1200s", ann(), acme())
	f.wait(30 * time.Second)
	f.expectNative("OK: OK 0/2 SECONDx90 free 90s", ann())
	f.wait(500 * time.Millisecond)
	f.expectNative("OVER_LIMIT: OVER_LIMIT 0/2 SECONDx90 free 60s; OK 2/3 HOUR org 1170s", ann(), acme())
	f.expectNative("OVER_LIMIT: OVER_LIMIT 0/2 SECONDx90 free 1170s; OVER_LIMIT 2/3 HOUR org 1170s", ann(), acme().hits(3))
	f.expectNative("OK: OK 1/2 SECONDx90 free 60s", ann().refund(1))

	answer, err := f.engine.replay.Check(f.engine.now, cluster.Check{
		Keys: []cluster.Key{{ClientID: "acme", Resource: "/", Dimension: "org"}},
	})
	require.NoError(t, err)
	assert.EqualValues(t, 1, answer.Remaining, "the other APIs reach the same counter")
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
	f.expectNative("OVER_LIMIT: OVER_LIMIT 0/2 SECONDx90 free 90s", d("client_id=a", "tier=free").hits(0))
}

func TestTheDomainWeirNormalisesAddressAndPath(t *testing.T) {
	f := newFixture(t, "", Options{})
	f.expectNative("OK: OK 1/2 SECONDx90 free 90s", d("remote_address=2001:db8::1", "path=/login"))
	f.expectNative("OK: OK 0/2 SECONDx90 free 90s", d("remote_address=2001:db8::2", "path=//%6cogin?a=b"))
}

func TestTheDomainWeirRefuses(t *testing.T) {
	f := newFixture(t, "", Options{})
	for want, descriptors := range map[string][]desc{
		"descriptors[1]: needs an entry client_id":       {d("client_id=a", "tier=free"), d("clientid=a")},
		"descriptors[0]: the entry mode must be":         {d("client_id=a", "mode=refund")},
		"descriptors: must not be more than 32 in the d": slices.Repeat([]desc{d("client_id=a")}, 33),
	} {
		_, err := f.try(requestOf("weir", descriptors...))
		require.ErrorContains(t, err, "code = InvalidArgument desc = "+want)
	}
	f.expectNative("OVER_LIMIT: OK 0; OVER_LIMIT 0", d("client_id=a", "tier=free"), d("client_id="+strings.Repeat("x", 4097)))
	f.expectNative("OK: OK 1/2 SECONDx90 free 90s", d("client_id=a", "tier=free"))
}

func TestAnEmptyClientIDIsNoWayRoundTheDomainWeir(t *testing.T) {
	f := newFixture(t, "", Options{})
	f.expectNative("OVER_LIMIT: OK 0; OVER_LIMIT 0", d("remote_address=192.0.2.1"), d("client_id="))
	f.expectNative("OK: OK 1/2 SECONDx90 free 90s", d("remote_address=192.0.2.1", "client_id=", "tier=free"))
	f.expectNative("OK: OK 0/2 SECONDx90 free 90s", d("client_id=", "remote_address=192.0.2.1", "tier=free"))
}

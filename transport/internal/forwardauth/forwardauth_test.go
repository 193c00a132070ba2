package forwardauth

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/policy"
)

type fakeNode struct {
	policies *policy.Set
	decide   func(cluster.Check) (cluster.Answer, error)
}

func (n *fakeNode) Check(_ context.Context, check cluster.Check) (cluster.Answer, error) {
	return n.decide(check)
}

func (n *fakeNode) Policies() *policy.Set { return n.policies }

func newHandler(t *testing.T, gateway string) *Handler {
	t.Helper()
	set, err := policy.Parse("f", []byte(`
default: one
policies: [{name: one, algorithm: sliding_log, max_requests: 1, window: 1500ms}]
gateway: `+gateway))
	require.NoError(t, err)
	engine := cluster.NewReplay(set)
	decide := func(check cluster.Check) (cluster.Answer, error) {
		return engine.Check(time.Unix(1798761600, 0), check)
	}
	return New(&fakeNode{set, decide}, slog.New(slog.DiscardHandler))
}

// subrequest takes headers as "Name: value".
func subrequest(peer string, headers ...string) *http.Request {
	r := httptest.NewRequest(http.MethodDelete, "/auth?client_id=a&resource=/b&tier=c&cost=0", nil)
	r.RemoteAddr = net.JoinHostPort(peer, "1234")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Add(name, value)
	}
	return r
}

func TestKeys(t *testing.T) {
	const (
		users = "{trusted_proxies: [10.0.0.0/8], keys: [{header: x-user, tier_header: x-plan}, {header: x-org, dimension: org}]}"
		both  = "{keys: [{dimension: net}, {header: x-user}]}"
	)
	all := []string{"X-Forwarded-For: 192.0.2.1", "X-User: ann", "X-Org: acme", "X-Plan: pro", "X-Forwarded-Uri: //a?b"}
	for _, test := range []struct {
		why, gateway string
		request      *http.Request
		want         string
	}{
		{"the default", "{}", subrequest("127.0.0.9", all...), "ip 192.0.2.1 //a?b;"},
		{"no headers", "{}", subrequest("::1"), "ip ::1;"},
		{"only loopback is trusted", "{}", subrequest("10.0.0.1", all...), "ip 10.0.0.1 //a?b;"},
		{"keys from headers", users, subrequest("10.0.0.1", all...), "user ann //a?b pro;org acme //a?b;"},
		{"but not from an untrusted peer", users, subrequest("127.0.0.1", all...), "ip 127.0.0.1 //a?b;"},
		{"a missing header", users, subrequest("10.0.0.1", "X-User: ann", "X-User: ann", "X-Org: "), "user ann;ip 10.0.0.1;"},
		{"the address is charged once", both, subrequest("127.0.0.1"), "net 127.0.0.1;"},
		{"an address in another dimension", both, subrequest("::1", "X-Forwarded-For: 2001:db8::5"), "net 2001:db8::;"},
	} {
		h := newHandler(t, test.gateway)
		original, err := h.original(test.request)
		require.NoError(t, err)
		check := cluster.Check{Keys: []cluster.Key{{Request: original}}}
		answer, err := h.limiter.Check(t.Context(), check)
		require.NoError(t, err)
		var got strings.Builder
		for _, key := range answer.KeysOf(&check) {
			assert.Nil(t, key.Cost)
			assert.True(t, key.IsPath)
			got.WriteString(strings.TrimSpace(fmt.Sprintln(key.Dimension, key.ClientID, key.Resource, key.Tier)) + ";")
		}
		assert.Equal(t, test.want, got.String(), test.why)
	}
}

func serve(handler http.HandlerFunc, headers ...string) *httptest.ResponseRecorder {
	recorder := httptest.NewRecorder()
	handler(recorder, subrequest("127.0.0.1", headers...))
	return recorder
}

func TestDenials(t *testing.T) {
	h := newHandler(t, "{}")
	allowed := serve(h.ServeAuth)
	assert.Equal(t, http.StatusOK, allowed.Code)
	assert.Equal(t, []string{"0"}, allowed.Header()["X-RateLimit-Remaining"]) //nolint:staticcheck // The name is sent as spelt here.

	denied := serve(h.ServeAuth)
	assert.Equal(t, http.StatusTooManyRequests, denied.Code)
	assert.Equal(t, "2", denied.Header().Get("Retry-After"))

	denied = serve(h.ServeNginx)
	assert.Equal(t, http.StatusForbidden, denied.Code)
	assert.Equal(t, "429", denied.Header().Get("X-Weir-Status"))
	assert.Equal(t, "2", denied.Header().Get("Retry-After"))
	assert.Empty(t, denied.Body)
}

func TestBadHeadersAreRefused(t *testing.T) {
	h := newHandler(t, "{keys: [{header: x-user}]}")
	for _, headers := range [][]string{
		{"X-User: ann", "X-User: bob"},
		{"X-Forwarded-Uri: /a", "X-Forwarded-Uri: /b"},
		{"X-User: " + strings.Repeat("a", 4097)},
	} {
		assert.Equal(t, http.StatusBadRequest, serve(h.ServeAuth, headers...).Code)
		refused := serve(h.ServeNginx, headers...)
		assert.Equal(t, http.StatusForbidden, refused.Code)
		assert.Equal(t, "400", refused.Header().Get("X-Weir-Status"))
	}
}

func TestAProxyThatSendsOtherHeadersIsRefused(t *testing.T) {
	const byPath = "{}\nassignments: [{resource: /login, policy: one}]"
	for _, test := range []struct {
		gateway, missing string
		headers          []string
	}{
		{byPath, "X-Forwarded-Uri", []string{"X-Original-URL: /login"}},
		{byPath, "", []string{"X-Forwarded-Uri: /login"}},
		{"{}", "", []string{"X-Original-URL: /login"}},
		{"{}", "X-Forwarded-For", []string{"X-Real-IP: 192.0.2.1"}},
		{"{}", "X-Forwarded-For", []string{"Forwarded: for=192.0.2.1", "X-Forwarded-For: "}},
		{"{}", "", []string{"X-Real-IP: 192.0.2.9", "X-Forwarded-For: 192.0.2.1"}},
		{"{keys: [{header: x-user}]}", "", []string{"X-Real-IP: 192.0.2.1", "X-User: ann"}},
		{"{keys: [{header: x-user}]}", "X-Forwarded-For", []string{"X-Real-IP: 192.0.2.1"}},
	} {
		response := serve(newHandler(t, test.gateway).ServeAuth, test.headers...)
		if test.missing == "" {
			assert.Equal(t, http.StatusOK, response.Code, test.headers)
			continue
		}
		assert.Equal(t, http.StatusBadRequest, response.Code, test.headers)
		assert.Contains(t, response.Body.String(), test.missing+": is missing")
	}
}

func TestAPartThatARuleNeedsIsRequired(t *testing.T) {
	h := newHandler(t, "{rules: [{name: r, match: {method: POST, host: a.example, path: /login}}]}")
	all := []string{"X-Forwarded-Method: POST", "X-Forwarded-Host: A.example:443", "X-Forwarded-Uri: /login"}
	for i, header := range all {
		name, _, _ := strings.Cut(header, ":")
		missing := serve(h.ServeAuth, slices.Delete(slices.Clone(all), i, i+1)...)
		assert.Equal(t, http.StatusBadRequest, missing.Code)
		assert.Contains(t, missing.Body.String(), name+": is missing")
		twice := serve(h.ServeAuth, append(slices.Clone(all), name+": other")...)
		assert.Contains(t, twice.Body.String(), name+": must not have more than one value")
	}
	assert.Equal(t, http.StatusOK, serve(h.ServeAuth, all...).Code)
	assert.Equal(t, http.StatusTooManyRequests, serve(h.ServeAuth, all...).Code)
	assert.Equal(t, http.StatusOK, serve(h.ServeAuth, "X-Forwarded-Method: GET", all[1], all[2]).Code)
}

func TestNoSpellingOfAPathGetsAnotherQuota(t *testing.T) {
	h := newHandler(t, "{}")
	assert.Equal(t, http.StatusOK, serve(h.ServeAuth, "X-Forwarded-Uri: /items/1").Code)
	assert.Equal(t, http.StatusTooManyRequests, serve(h.ServeAuth, "X-Forwarded-Uri: /items/2").Code)
}

func TestWithoutAVerdict(t *testing.T) {
	h := newHandler(t, "{}")
	node := h.limiter.(*fakeNode)
	node.decide = func(cluster.Check) (cluster.Answer, error) {
		return cluster.Answer{Reason: cluster.ReasonUnavailable, Limit: -1, RetryAfterMs: 5000}, nil
	}
	assert.Equal(t, http.StatusServiceUnavailable, serve(h.ServeAuth).Code)
	denied := serve(h.ServeNginx)
	assert.Equal(t, http.StatusForbidden, denied.Code, "on_failure: deny is a verdict")
	assert.Equal(t, "503", denied.Header().Get("X-Weir-Status"))

	node.decide = func(cluster.Check) (cluster.Answer, error) { return cluster.Answer{}, net.ErrClosed }
	assert.Equal(t, http.StatusServiceUnavailable, serve(h.ServeNginx).Code, "nginx should try another node")
}

func TestOnlyARequestThatPassesIsMarkedAsDegraded(t *testing.T) {
	h := newHandler(t, "{}")
	for _, test := range []struct {
		want   []string
		answer cluster.Answer
	}{
		{nil, cluster.Answer{Allowed: true}},
		{[]string{"unavailable"}, cluster.Answer{Allowed: true, Degraded: true, Reason: cluster.ReasonUnavailable}},
		{[]string{"stale_quota"}, cluster.Answer{Allowed: true, Degraded: true, AsOfUnixMs: 17}},
		{[]string{"lost_state"}, cluster.Answer{Allowed: true, Degraded: true, LostState: true}},
		{nil, cluster.Answer{Degraded: true, AsOfUnixMs: 17}},
	} {
		h.limiter.(*fakeNode).decide = func(cluster.Check) (cluster.Answer, error) { return test.answer, nil }
		assert.Equal(t, test.want, serve(h.ServeAuth).Header().Values("X-Weir-Degraded"))
		assert.Equal(t, test.want, serve(h.ServeNginx).Header().Values("X-Weir-Degraded"))
	}
}

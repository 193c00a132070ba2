package rls

import (
	"cmp"
	"context"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/weir-limiter/weir/algorithms"
	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/policy"
	"github.com/weir-limiter/weir/transport/peer"
)

// A shadow limit would pass in silence where an enforced one is marked, counted and left to on_failure.
func TestAQuotaThatCannotBeCountedIsLeftToOnFailure(t *testing.T) {
	for setting, want := range map[string]string{"": "OK: OK 0", "on_failure: deny": "OVER_LIMIT: OVER_LIMIT 0"} {
		f := newFixture(t, "- {key: q, quota_mode: true, rate_limit: {unit: year, requests_per_unit: 1}}\ncharge_denied: false\n"+setting, Options{})
		node := startSmallNode(t)
		f.limiter = node
		for i := 0; ; i++ {
			require.Less(t, i, 20_000, "the node's memory should be full")
			if response := f.call("d", d("q="+strconv.Itoa(i))); response.GetDynamicMetadata() != nil {
				assert.Equal(t, "unavailable", response.GetDynamicMetadata().GetFields()["degraded"].GetStringValue())
				assert.Equal(t, want, summary(response))
				break
			}
			require.Equal(t, "OVER_LIMIT", f.call("d", d("q="+strconv.Itoa(i))).GetOverallCode().String(), "an unmarked request has been counted")
		}
		assert.EqualValues(t, 1, node.Stats().Unavailable)
	}
}

func startSmallNode(t *testing.T) *cluster.Node {
	t.Helper()
	network, err := peer.Listen(peer.Config{Addr: "127.0.0.1:0"})
	require.NoError(t, err)
	node, err := cluster.Start(cluster.Config{Name: "small", Policies: policy.Builtin(), Network: network, Actors: 1, MaxMemory: 1 << 20})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, node.Close()) })
	return node
}

func TestARequestThatAnotherLimitDeniesNeverHoldsAQuota(t *testing.T) {
	f := newFixture(t, testRules+"charge_denied: false", Options{})
	f.expect("OK: OK 0/2 MINUTE 50s", d("a=x").hits(2))
	f.limiter = limiterFunc(func(checks []cluster.Check, answers []cluster.Answer) error {
		for _, check := range checks {
			assert.NotEqual(t, algorithms.Refund, check.Mode)
		}
		return f.engine.CheckBatch(context.Background(), checks, answers)
	})
	f.expect("OVER_LIMIT: OK 1/1 MINUTE 50s; OVER_LIMIT 0/2 MINUTE 50s", d("q=x"), d("a=x"))
	f.expect("OK: OK 0/1 MINUTE 50s; OK 0/1 MINUTE 50s", d("q=x"), d("q=y"))
}

func TestAQuotasOwnAddendIsChargedThoughTheRequestIsDenied(t *testing.T) {
	f := newFixture(t, testRules+"charge_denied: false", Options{})
	f.expect("OK: OK 0/2 MINUTE 50s", d("a=x").hits(2))
	f.expect("OVER_LIMIT: OK 0/1 MINUTE 50s; OVER_LIMIT 0/2 MINUTE 50s", d("q=x").hits(1), d("a=x"))
}

// deafToRefunds is an engine whose holder falls silent before a refund.
type deafToRefunds struct{ *engine }

func (e deafToRefunds) CheckBatch(ctx context.Context, checks []cluster.Check, answers []cluster.Answer) error {
	if checks[0].Mode == algorithms.Refund {
		<-ctx.Done()
		return ctx.Err()
	}
	return e.engine.CheckBatch(ctx, checks, answers)
}

func TestADenialDoesNotMissItsDeadlineForARefund(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, testRules+"charge_denied: false", Options{})
		f.expect("OK: OK 0/1 MINUTE 50s", d("q=x"))
		f.limiter = deafToRefunds{f.engine}
		wire, err := proto.Marshal(requestOf("d", d("a=x"), d("q=x")))
		require.NoError(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		response, err := f.answerDecoded(ctx, wire)
		require.NoError(t, cmp.Or(err, ctx.Err()))
		assert.Equal(t, "OVER_LIMIT", response.GetOverallCode().String())
	})
}

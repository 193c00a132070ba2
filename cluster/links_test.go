package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/internal/adminapi"
	"github.com/weir-limiter/weir/internal/policystore"
)

// walled is a network whose way to chosen addresses can be cut. Gossip does not pass through it.
type walled struct {
	cluster.Network
	mu      sync.Mutex
	cut     map[string]bool
	streams map[string][]cluster.Stream
}

func (w *walled) addr() string { return fmt.Sprint("127.0.0.1:", w.Port()) }

func (w *walled) Dial(ctx context.Context, addr string) (cluster.Stream, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.cut[addr] {
		return nil, errors.New("no route")
	}
	stream, err := w.Network.Dial(ctx, addr)
	if err == nil {
		w.streams[addr] = append(w.streams[addr], stream)
	}
	return stream, err
}

func setCut(cut bool, one *walled, others ...*walled) {
	for _, other := range others {
		for from, to := range map[*walled]string{one: other.addr(), other: one.addr()} {
			from.mu.Lock()
			from.cut[to] = cut
			for _, stream := range from.streams[to] {
				_ = stream.Close()
			}
			from.mu.Unlock()
		}
	}
}

// startWalled returns three settled nodes, and 90 clients that have used up their limit.
func startWalled(t *testing.T) (nodes []*cluster.Node, walls []*walled) {
	t.Helper()
	var join []string
	for _, name := range []string{"a", "b", "c"} {
		wall := &walled{Network: listenAs(t, name), cut: map[string]bool{}, streams: map[string][]cluster.Stream{}}
		node := startNode(t, cluster.Config{Name: name, Policies: parse(t, perYear(1)), Actors: 1, Network: wall, Join: join})
		nodes, walls, join = append(nodes, node), append(walls, wall), []string{node.GossipAddr().String()}
	}
	settle(t, nodes...)
	require.Equal(t, 90, spend(t, nodes[0], 90))
	require.Eventually(t, func() bool {
		return nodes[0].Stats().Status.Counters+nodes[1].Stats().Status.Counters+nodes[2].Stats().Status.Counters >= 2*90
	}, timeout, 20*time.Millisecond)
	return nodes, walls
}

func awaitLinkProblem(t *testing.T, node *cluster.Node, text string) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		status := node.Status()
		assert.Contains(c, fmt.Sprint(status.Problems), text)
		assert.False(c, status.Settled)
	}, timeout, 20*time.Millisecond)
}

func TestCallsBetweenNodesGoRoundACutLink(t *testing.T) {
	t.Parallel()
	nodes, walls := startWalled(t)
	setCut(true, walls[0], walls[1])
	awaitLinkProblem(t, nodes[0], "a and b cannot talk on the peer port. A third node")
	awaitLinkProblem(t, nodes[1], "b and a cannot talk on the peer port. A third node")
	for i, node := range nodes {
		assert.Zero(t, spend(t, node, 90))
		_, err := node.PolicyStore().Write(t.Context(), &policystore.Request{Action: policystore.SetTier, Name: fmt.Sprint("client-", i), Tier: "pro"})
		require.NoError(t, err)
		_, err = node.Clients().Block(t.Context(), adminapi.ClientChange{ClientID: fmt.Sprint("client-", i)}, time.Hour)
		require.NoError(t, err)
		assert.Empty(t, node.Clients().Blocks(t.Context()).MissingNodes)
		for _, err := range node.Clients().Usage(t.Context()) {
			require.NoError(t, err)
		}
	}
	setCut(false, walls[0], walls[1])
	settle(t, nodes...)
}

func TestANodeThatReachesNoOtherSendsItsCallersElsewhere(t *testing.T) {
	t.Parallel()
	nodes, walls := startWalled(t)
	setCut(true, walls[0], walls[1:]...)
	concurrently(90, func(client int) int {
		answer, err := nodes[0].Check(t.Context(), cluster.Check{Keys: []cluster.Key{key(fmt.Sprint("client-", client))}})
		assert.False(t, answer.Allowed)
		if err != nil {
			assert.ErrorContains(t, err, "ask another node")
		}
		return 0
	})
	awaitLinkProblem(t, nodes[0], "a reaches no node")
	assert.False(t, nodes[0].Ready())
	_, err := nodes[0].Check(t.Context(), cluster.Check{Keys: []cluster.Key{key("new")}})
	require.ErrorContains(t, err, "ask another node")
	awaitLinkProblem(t, nodes[1], "b and a cannot talk")
	assert.Zero(t, spend(t, nodes[1], 90))

	setCut(false, walls[0], walls[1:]...)
	settle(t, nodes...)
	assert.Zero(t, spend(t, nodes[0], 90))
}

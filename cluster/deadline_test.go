package cluster_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/transport/peer"
)

// gagged is a network that sends nothing while gag is locked.
type gagged struct {
	cluster.Network
	gag *sync.RWMutex
}

type gaggedStream struct {
	cluster.Stream
	gag *sync.RWMutex
}

func (g gagged) Dial(ctx context.Context, addr string) (cluster.Stream, error) {
	stream, err := g.Network.Dial(ctx, addr)
	return gaggedStream{stream, g.gag}, err
}

func (g gagged) Accept() (cluster.Stream, error) {
	stream, err := g.Network.Accept()
	return gaggedStream{stream, g.gag}, err
}

func (s gaggedStream) Send(frames ...[]byte) error {
	s.gag.RLock()
	defer s.gag.RUnlock()
	return s.Stream.Send(frames...)
}

func TestCopiesAnswerForASilentHolderWithinTheDeadline(t *testing.T) {
	const clients = 90
	nodes := startCluster(t, 2, perYear(1))
	network, err := peer.Listen(peer.Config{Addr: "127.0.0.1:0", Logger: logger("silent")})
	require.NoError(t, err)
	var gag sync.RWMutex
	silent, err := cluster.Start(cluster.Config{
		Name: "silent", Policies: parse(t, perYear(1)), Network: gagged{network, &gag}, Join: []string{nodes[0].GossipAddr().String()}, Logger: logger("silent"),
	})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, silent.Close()) })
	settle(t, append(nodes, silent)...)
	require.Equal(t, clients, spend(t, nodes[0], clients))
	checks := make([]cluster.Check, clients)
	for i := range checks {
		checks[i].Keys = []cluster.Key{key(fmt.Sprint("client-", i))}
	}

	// Each silence is too short for a failover. A busy machine may need several.
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		gag.Lock()
		defer gag.Unlock()
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		answers, byCopy := make([]cluster.Answer, clients), map[string]int{}
		require.NoError(c, nodes[0].CheckBatch(ctx, checks, answers))
		for _, a := range answers {
			assert.Equal(c, cluster.ReasonOverLimit, a.Reason)
			if a.DegradedReason() == "stale_quota" {
				byCopy[a.DecidedBy]++
			}
		}
		assert.Positive(c, byCopy["a"], "the asking node's own copies")
		assert.Positive(c, byCopy["b"], "those of a third node")
	}, timeout, 300*time.Millisecond)
}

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
	var gag sync.RWMutex
	silent := startNode(t, cluster.Config{Name: "silent", Policies: parse(t, perYear(1)), Network: gagged{listenAs(t, "silent"), &gag}}, nodes[0])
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

package cluster_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/policy"
	"github.com/weir-limiter/weir/transport/peer"
)

// timeout is for conditions that hold within a second or two, on a machine that may be busy.
const timeout = 60 * time.Second

// perYear is a policy file whose one limit does not refill during a test.
func perYear(limit int) string {
	return fmt.Sprintf("default: p\npolicies:\n  - {name: p, algorithm: sliding_log, max_requests: %d, window: 365d}\n", limit)
}

func parse(t testing.TB, text string) *policy.Set {
	t.Helper()
	set, err := policy.Parse("policies.yaml", []byte(text))
	require.NoError(t, err)
	return set
}

// logger is silent unless WEIR_TEST_LOG is set.
func logger(name string) *slog.Logger {
	if os.Getenv("WEIR_TEST_LOG") == "" {
		return slog.New(slog.DiscardHandler)
	}
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelDebug})).With("at", name)
}

func listenAs(t testing.TB, name string) cluster.Network {
	t.Helper()
	network, err := peer.Listen(peer.Config{Addr: "127.0.0.1:0", Logger: logger(name)})
	require.NoError(t, err)
	return network
}

// startNode starts a node that joins the given ones, and closes it when the test ends. Its network is loopback unless it has one.
func startNode(t testing.TB, config cluster.Config, seeds ...*cluster.Node) *cluster.Node {
	t.Helper()
	config.Logger = logger(config.Name)
	if config.Network == nil {
		config.Network = listenAs(t, config.Name)
	}
	for _, seed := range seeds {
		config.Join = append(config.Join, seed.GossipAddr().String())
	}
	node, err := cluster.Start(config)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, node.Close()) })
	return node
}

// startCluster returns a settled cluster whose nodes have different numbers of actors.
func startCluster(t testing.TB, size int, policies string) []*cluster.Node {
	t.Helper()
	var nodes []*cluster.Node
	for i := range size {
		config := cluster.Config{Name: string(rune('a' + i)), Policies: parse(t, policies), Actors: 1 + i%3}
		nodes = append(nodes, startNode(t, config, nodes...))
	}
	settle(t, nodes...)
	return nodes
}

func settle(t testing.TB, nodes ...*cluster.Node) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		for _, node := range nodes {
			status := node.Status()
			require.True(c, status.Settled && len(status.Nodes) == len(nodes), "%+v", status)
		}
	}, timeout, 20*time.Millisecond)
}

func key(client string) cluster.Key {
	return cluster.Key{ClientID: client, Resource: "/", Dimension: "user"}
}

func check(t testing.TB, node *cluster.Node, keys ...cluster.Key) cluster.Answer {
	t.Helper()
	answer, err := node.Check(context.Background(), cluster.Check{Keys: keys})
	assert.NoError(t, err)
	return answer
}

// spend sends one check for each of so many clients, and counts those that are allowed.
func spend(t testing.TB, node *cluster.Node, clients int) (allowed int) {
	t.Helper()
	checks, answers := make([]cluster.Check, clients), make([]cluster.Answer, clients)
	for i := range checks {
		checks[i].Keys = []cluster.Key{key(fmt.Sprint("client-", i))}
	}
	assert.NoError(t, node.CheckBatch(context.Background(), checks, answers))
	for _, answer := range answers {
		assert.NotEqual(t, cluster.ReasonUnavailable, answer.Reason)
		if answer.Allowed {
			allowed++
		}
	}
	return allowed
}

// concurrently runs f on so many goroutines, and adds up its results.
func concurrently(callers int, f func(caller int) int) int {
	var total atomic.Int64
	var all sync.WaitGroup
	for caller := range callers {
		all.Go(func() { total.Add(int64(f(caller))) })
	}
	all.Wait()
	return int(total.Load())
}

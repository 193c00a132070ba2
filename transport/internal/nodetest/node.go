// Package nodetest gives the tests of the listeners a node that they control:
// the real engine on a clock that stands still, with no cluster around it.
package nodetest

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/policy"
)

// Now is the time of every decision, 7.5 seconds into a minute.
var Now = time.UnixMilli(1798761607500)

// Node stands in for a cluster.Node.
type Node struct {
	// Unready is what Ready denies.
	Unready atomic.Bool
	// Before, if set, runs ahead of each check of a batch. It may block or panic.
	Before func(ctx context.Context, check cluster.Check)
	// Batches counts the calls of CheckBatch.
	Batches atomic.Int64

	engine *engine
}

type engine struct {
	sync.Mutex
	*cluster.Replay
}

// New returns a ready node with the policies of a file's text.
func New(t testing.TB, policies string) *Node {
	t.Helper()
	set, err := policy.Parse("policies.yaml", []byte(policies))
	require.NoError(t, err)
	return &Node{engine: &engine{Replay: cluster.NewReplay(set)}}
}

// Peer returns another node on the same counters.
func (n *Node) Peer() *Node { return &Node{engine: n.engine} }

// Ready reports the opposite of Unready.
func (n *Node) Ready() bool { return !n.Unready.Load() }

// Check decides a check.
func (n *Node) Check(_ context.Context, check cluster.Check) (cluster.Answer, error) {
	n.engine.Lock()
	defer n.engine.Unlock()
	return n.engine.Check(Now, check)
}

// CheckBatch decides checks in turn.
func (n *Node) CheckBatch(ctx context.Context, checks []cluster.Check, answers []cluster.Answer) error {
	n.Batches.Add(1)
	for i, check := range checks {
		if n.Before != nil {
			n.Before(ctx, check)
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		answer, err := n.Check(ctx, check)
		answer.Err, _ = errors.AsType[*cluster.InputError](err)
		answers[i] = answer
	}
	return nil
}

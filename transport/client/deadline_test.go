package client_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/transport/internal/nodetest"
)

func TestANodeIsToldTheLatestDeadlineOfAFrame(t *testing.T) {
	for want, timeouts := range map[time.Duration][]time.Duration{3 * time.Hour: {time.Hour, 3 * time.Hour, 2 * time.Hour}, 0: {time.Hour, 0, 2 * time.Hour}} {
		node := nodetest.New(t, policies)
		node.Unready.Store(true)
		node.Before = func(ctx context.Context, _ cluster.Check) {
			deadline, set := ctx.Deadline()
			if assert.Equal(t, want != 0, set) && set {
				assert.WithinDuration(t, time.Now().Add(want), deadline, time.Minute)
			}
		}
		c := connect(t, []server{serve(t, node)})
		var callers sync.WaitGroup
		for i, timeout := range timeouts {
			callers.Go(func() {
				ctx := t.Context()
				if timeout != 0 {
					var cancel context.CancelFunc
					ctx, cancel = context.WithTimeout(ctx, timeout)
					defer cancel()
				}
				_, err := c.Check(ctx, request("ann", 1, ""))
				assert.NoError(t, err)
			})
			eventually(t, func() bool { return c.Stats().Queued == i+1 })
		}
		node.Unready.Store(false)
		callers.Wait()
		assert.EqualValues(t, 1, node.Batches.Load())
	}
}

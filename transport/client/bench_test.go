package client_test

import (
	"context"
	"fmt"
	"runtime"
	"strconv"
	"testing"

	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/transport/weirv1"
)

// idleNode decides nothing, which leaves the cost of the client, gRPC and the server.
type idleNode struct{}

func (idleNode) Ready() bool { return true }

func (idleNode) CheckBatch(_ context.Context, _ []cluster.Check, answers []cluster.Answer) error {
	limit := cluster.LimitAnswer{
		Policy: "free", Name: "default", Allowed: true, Limit: 100, Remaining: 99,
		ResetAtUnix: 1798761660, ResetAfterMs: 52500, WindowMs: 60000,
	}
	for i := range answers {
		answers[i] = cluster.Answer{
			Allowed: true, Reason: cluster.ReasonOK, Policy: "free", Limit: 100, Remaining: 99,
			ResetAtUnix: 1798761660, Limits: append(answers[i].Limits[:0], limit),
		}
	}
	return nil
}

func BenchmarkTransport(b *testing.B) {
	requests := make([]*weirv1.CheckRequest, 10_000)
	for i := range requests {
		requests[i] = &weirv1.CheckRequest{ClientId: "client-" + strconv.Itoa(i), Resource: "/search", Dimension: "user"}
	}
	for _, callers := range []int{2, 64, 512} {
		b.Run(fmt.Sprintf("callers=%d", callers), func(b *testing.B) {
			c := connect(b, []server{serve(b, idleNode{})})
			b.ReportAllocs()
			b.SetParallelism(max(1, callers/runtime.GOMAXPROCS(0)))
			b.RunParallel(func(pb *testing.PB) {
				ctx := b.Context()
				for i := 0; pb.Next(); i++ {
					if _, err := c.Check(ctx, requests[i%len(requests)]); err != nil {
						b.Error(err)
						return
					}
				}
			})
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "checks/s")
		})
	}
}

package grpcapi

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/transport/internal/nodetest"
	"github.com/weir-limiter/weir/transport/weirv1"
)

func sendFrame(t *testing.T, stream weirv1.Limiter_CheckStreamClient, timeout time.Duration) *weirv1.CheckStreamResponse {
	t.Helper()
	sent := frame(7, request("ann"))
	sent.TimeoutMs = uint32(timeout.Milliseconds())
	require.NoError(t, stream.Send(sent))
	response, err := stream.Recv()
	require.NoError(t, err)
	require.EqualValues(t, 7, response.Id)
	return response
}

func TestAnOverloadedNodeRefusesOnlyChecksWithAShortDeadline(t *testing.T) {
	f := serve(t, nodetest.New(t, policies))
	f.server.backlog.mu.Lock()
	f.server.backlog.bound = &bound{from: time.Now().Add(time.Hour), refusedAt: time.Now().Add(time.Hour)}
	f.server.backlog.longest = shortTimeout
	f.server.backlog.mu.Unlock()
	answer, err := f.Check(f.ctx, request("ann"))
	require.NoError(t, err)
	assert.EqualValues(t, 99, answer.Remaining)
	stream, err := f.CheckStream(f.ctx)
	require.NoError(t, err)
	assert.Len(t, sendFrame(t, stream, 0).Results, 1)
	assert.Equal(t, overloaded, sendFrame(t, stream, shortTimeout/2).Error.GetMessage())
	assert.EqualValues(t, 97, sendFrame(t, stream, 0).Results[0].Remaining, "a refused frame spends nothing, and ends no stream")

	short, cancel := context.WithTimeout(f.ctx, shortTimeout-time.Millisecond)
	defer cancel()
	_, err = grpc_health_v1.NewHealthClient(f.conn).Check(short, &grpc_health_v1.HealthCheckRequest{})
	require.NoError(t, err)
	_, err = f.Check(short, request("ann"))
	assert.Equal(t, codes.ResourceExhausted, status.Code(err))
	refused, _ := f.server.Unread()
	assert.EqualValues(t, 2, refused)
}

func TestAFramesTimeoutIsItsDeadlineAndEndsNoStream(t *testing.T) {
	node := nodetest.New(t, policies)
	node.Before = func(ctx context.Context, _ cluster.Check) {
		if deadline, _ := ctx.Deadline(); time.Until(deadline) < time.Second {
			<-ctx.Done()
		}
	}
	f := serve(t, node)
	stream, err := f.CheckStream(f.ctx)
	require.NoError(t, err)
	assert.Contains(t, sendFrame(t, stream, envoyTimeout).Error.GetMessage(), "timeout_ms")
	assert.EqualValues(t, 99, sendFrame(t, stream, 0).Results[0].Remaining)
}

func TestACallThatWasGivenUpIsCountedAndNotRead(t *testing.T) {
	f := serve(t, nodetest.New(t, policies))
	ctx, cancel := context.WithCancel(f.ctx)
	cancel()
	err := f.server.inTime(ctx, nil, 3, func() error {
		t.Error("it was read")
		return nil
	})
	assert.Equal(t, codes.Canceled, status.Code(err))
	_, abandoned := f.server.Unread()
	assert.EqualValues(t, 3, abandoned)
}

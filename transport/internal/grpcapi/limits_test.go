package grpcapi

import (
	"context"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/test/bufconn"

	"github.com/weir-limiter/weir/transport/internal/nodetest"
	"github.com/weir-limiter/weir/transport/weirv1"
)

// serveInBubble serves on a virtual clock.
func serveInBubble(t *testing.T, node Node, maxAge time.Duration) *bufconn.Listener {
	listener := bufconn.Listen(1 << 20)
	server := New(node, slog.New(slog.DiscardHandler), maxAge)
	go func() { assert.NoError(t, server.Serve(listener)) }()
	t.Cleanup(func() { assert.NoError(t, server.Shutdown(context.Background())) })
	return listener
}

func dialInBubble(t *testing.T, listener *bufconn.Listener) weirv1.LimiterClient {
	conn, err := grpc.NewClient("passthrough:///node", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithStaticStreamWindowSize(64<<10),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, conn.Close()) })
	return weirv1.NewLimiterClient(conn)
}

func TestSilentAndOversizedOpeningsAreCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener := serveInBubble(t, nodetest.New(t, policies), 0)
		silent, err := listener.Dial()
		require.NoError(t, err)
		start := time.Now()
		_, err = io.ReadAll(silent)
		require.NoError(t, err)
		assert.Equal(t, handshakeTimeout, time.Since(start))

		bloated := metadata.AppendToOutgoingContext(t.Context(), "padding", strings.Repeat("x", maxHeaderBytes))
		_, err = dialInBubble(t, listener).Check(bloated, request("ann"))
		assert.ErrorContains(t, err, "header list size")
	})
}

func TestAnOldStreamIsAskedToMoveAndThenEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := dialInBubble(t, serveInBubble(t, nodetest.New(t, policies), 100*time.Second))
		stream, err := limiter.CheckStream(t.Context())
		require.NoError(t, err)
		start := time.Now()
		notice, err := stream.Recv()
		require.NoError(t, err)
		assert.True(t, notice.Draining)
		assert.InDelta(t, 95, time.Since(start).Seconds(), 5)

		time.Sleep(moveGrace - time.Second)
		require.NoError(t, stream.Send(frame(1, request("ann"))))
		answer, err := stream.Recv()
		require.NoError(t, err)
		assert.True(t, answer.Results[0].Allowed)
		_, err = stream.Recv()
		require.ErrorIs(t, err, errTooOld)

		_, err = limiter.Check(t.Context(), request("ann"))
		assert.NoError(t, err, "unary calls move to a new connection by themselves")
	})
}

func TestACallerThatStopsReadingHoldsUpNobodyElse(t *testing.T) {
	node := nodetest.New(t, policies)
	f := serve(t, node)
	stuck, err := f.CheckStream(f.ctx)
	require.NoError(t, err)
	large := frame(1, slices.Repeat([]*weirv1.CheckRequest{request("flood")}, weirv1.MaxChecks)...)
	go func() {
		for stuck.Send(large) == nil { //nolint:revive // Sending is all that it does.
		}
	}()
	require.Eventually(t, func() bool { return node.Batches.Load() >= maxFramesInFlight }, 30*time.Second, time.Millisecond)

	answer, err := f.Check(f.ctx, request("ann"))
	require.NoError(t, err)
	assert.True(t, answer.Allowed)
}

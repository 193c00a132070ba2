package grpcapi

import (
	"context"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/transport/internal/nodetest"
	"github.com/weir-limiter/weir/transport/weirv1"
)

const policies = `
default: plain
policies:
  - {name: plain, algorithm: fixed_window, max_requests: 100, window: 1m}
`

type fixture struct {
	weirv1.LimiterClient
	server *Server
	conn   *grpc.ClientConn
	ctx    context.Context
}

func serve(t *testing.T, node Node) fixture {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := New(node, slog.New(slog.DiscardHandler), 0)
	go func() { assert.NoError(t, server.Serve(listener)) }()
	conn, err := grpc.NewClient("passthrough:///"+listener.Addr().String(),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.ForceCodecV2(weirv1.Codec{})))
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(func() {
		cancel()
		assert.NoError(t, conn.Close())
		assert.NoError(t, server.Shutdown(context.WithoutCancel(ctx)))
	})
	return fixture{weirv1.NewLimiterClient(conn), server, conn, ctx}
}

func request(client string) *weirv1.CheckRequest {
	return &weirv1.CheckRequest{ClientId: client, Resource: "/", Dimension: "user"}
}

func frame(id uint64, checks ...*weirv1.CheckRequest) *weirv1.CheckStreamRequest {
	return &weirv1.CheckStreamRequest{Id: id, Checks: checks}
}

// badRequests holds, for each field, a request of client ann that is wrong there.
func badRequests() map[string]*weirv1.CheckRequest {
	key := &weirv1.Key{ClientId: "ann", Resource: "/", Dimension: "user"}
	return map[string]*weirv1.CheckRequest{
		"client_id":    request(""),
		"resource":     {ClientId: "ann", Resource: strings.Repeat("x", 4097), Dimension: "user"},
		"dimension":    {ClientId: "ann", Resource: "/"},
		"cost":         {ClientId: "ann", Resource: "/", Dimension: "user", Cost: new(int64(-1))},
		"mode":         {ClientId: "ann", Resource: "/", Dimension: "user", Mode: "steal"},
		"tier":         {Tier: "pro", Keys: []*weirv1.Key{key}},
		"keys":         {Keys: slices.Repeat([]*weirv1.Key{key}, 33)},
		"keys[1].cost": {Keys: []*weirv1.Key{key, {ClientId: "b", Resource: "/", Dimension: "org", Cost: new(int64(1e16))}}},
	}
}

func TestCheckAnswersADenialWithoutAnError(t *testing.T) {
	f := serve(t, nodetest.New(t, policies))
	req := request("ann")
	req.Cost = new(int64(60))
	first, err := f.Check(f.ctx, req)
	require.NoError(t, err)
	assert.True(t, first.Allowed)

	second, err := f.Check(f.ctx, req)
	require.NoError(t, err)
	assert.EqualExportedValues(t, &weirv1.CheckResponse{
		Reason: "over_limit", Policy: "plain", Limit: 100, Remaining: 40, ResetAtUnix: 1798761660, RetryAfterMs: 52500,
		Limits: []*weirv1.LimitStatus{{
			Name: "default", Policy: "plain", Limit: 100, Remaining: 40,
			ResetAtUnix: 1798761660, ResetAfterMs: 52500, RetryAfterMs: 52500, WindowMs: 60000,
		}},
	}, second)
}

func TestCheckNamesTheBadFieldAndSpendsNothing(t *testing.T) {
	f := serve(t, nodetest.New(t, policies))
	for field, req := range badRequests() {
		_, err := f.Check(f.ctx, req)
		assert.Equal(t, codes.InvalidArgument, status.Code(err), field)
		assert.True(t, strings.HasPrefix(status.Convert(err).Message(), field+": "), "%s: %v", field, err)
	}
	answer, err := f.Check(f.ctx, request("ann"))
	require.NoError(t, err)
	assert.EqualValues(t, 99, answer.Remaining)
}

func TestABadCheckHarmsNoOtherOfItsBatch(t *testing.T) {
	f := serve(t, nodetest.New(t, policies))
	remaining := int64(100)
	for field, bad := range badRequests() {
		batch, err := f.CheckBatch(f.ctx, &weirv1.CheckBatchRequest{Checks: []*weirv1.CheckRequest{request("ann"), bad, request("ann")}})
		require.NoError(t, err)
		require.Len(t, batch.Results, 3)
		assert.Equal(t, field, batch.Results[1].GetError().GetField())
		assert.False(t, batch.Results[1].Allowed)
		remaining -= 2
		assert.Nil(t, batch.Results[2].Error)
		assert.Equal(t, remaining, batch.Results[2].Remaining)
	}
}

func TestTextThatIsNotUTF8IsCountedByItsBytes(t *testing.T) {
	f := serve(t, nodetest.New(t, policies))
	batch, err := f.CheckBatch(f.ctx, &weirv1.CheckBatchRequest{Checks: []*weirv1.CheckRequest{request("\xff"), request("\xfe"), request("\xff")}})
	require.NoError(t, err)
	for i, want := range []int64{99, 99, 98} {
		assert.Equal(t, want, batch.Results[i].Remaining)
	}
}

func TestLimitsOnInput(t *testing.T) {
	f := serve(t, nodetest.New(t, policies))
	checks := slices.Repeat([]*weirv1.CheckRequest{request("ann")}, 1001)
	_, err := f.CheckBatch(f.ctx, &weirv1.CheckBatchRequest{Checks: checks})
	assert.Equal(t, codes.InvalidArgument, status.Code(err))
	require.ErrorContains(t, err, "checks: must not be more than 1000")

	batch, err := f.CheckBatch(f.ctx, &weirv1.CheckBatchRequest{Checks: checks[:1000]})
	require.NoError(t, err)
	require.Len(t, batch.Results, 1000)
	assert.EqualValues(t, 99, batch.Results[0].Remaining)

	keys := slices.Repeat([]*weirv1.Key{{ClientId: "bob", Resource: "/", Dimension: "user"}}, 32)
	answer, err := f.Check(f.ctx, &weirv1.CheckRequest{Keys: keys})
	require.NoError(t, err)
	assert.EqualValues(t, 68, answer.Remaining)

	_, err = f.Check(f.ctx, request(strings.Repeat("x", 1<<20)))
	assert.Equal(t, codes.ResourceExhausted, status.Code(err))
}

func TestLongListsAreRefusedBeforeTheyAreBuilt(t *testing.T) {
	empty := func(field protowire.Number) []byte {
		return slices.Repeat(protowire.AppendBytes(protowire.AppendTag(nil, field, protowire.BytesType), nil), 1<<19)
	}
	keys, checks := empty(keysField), empty(checksField)
	allocations := testing.AllocsPerRun(1, func() {
		var ofKeys, ofChecks batch
		require.NoError(t, loneCheck{&ofKeys}.UnmarshalVT(keys))
		assert.Equal(t, "keys", ofKeys.malformed[0].Field)
		require.NoError(t, ofChecks.UnmarshalVT(checks))
		assert.Equal(t, "checks", ofChecks.refused.Field)
	})
	assert.Less(t, allocations, 1000.0)
}

func TestAStreamOutlivesBadFrames(t *testing.T) {
	node := nodetest.New(t, policies)
	node.Before = func(_ context.Context, check cluster.Check) {
		if check.RequestID == "panic" {
			panic("a broken invariant")
		}
	}
	f := serve(t, node)
	stream, err := f.CheckStream(f.ctx)
	require.NoError(t, err)
	exchange := func(message any) *weirv1.CheckStreamResponse {
		require.NoError(t, stream.SendMsg(message))
		response, err := stream.Recv()
		require.NoError(t, err)
		return response
	}

	response := exchange(frame(1, slices.Repeat([]*weirv1.CheckRequest{request("ann")}, 1001)...))
	assert.EqualValues(t, 1, response.Id)
	assert.Equal(t, "checks", response.Error.Field)

	assert.Equal(t, "request", exchange(mem.BufferSlice{mem.SliceBuffer{0x0a, 0x7f}}).Error.Field)
	assert.Equal(t, "request", exchange(mem.BufferSlice{mem.SliceBuffer{0x0a, 0x01, 0x0a}}).Results[0].Error.Field)

	panicking := &weirv1.CheckRequest{RequestId: "panic"}
	response = exchange(frame(2, panicking))
	assert.EqualValues(t, 2, response.Id)
	assert.Equal(t, internalError, response.Error.Message)
	_, err = f.Check(f.ctx, panicking)
	assert.Equal(t, codes.Internal, status.Code(err))

	assert.EqualValues(t, 99, exchange(frame(3, request("ann"))).Results[0].Remaining)
	require.NoError(t, stream.CloseSend())
	_, err = stream.Recv()
	assert.ErrorIs(t, err, io.EOF)
}

// holdSlow makes the checks of client "slow" wait for release, and counts them.
func holdSlow(node *nodetest.Node) (held *atomic.Int64, release chan struct{}) {
	held, release = new(atomic.Int64), make(chan struct{})
	node.Before = func(ctx context.Context, check cluster.Check) {
		if check.Keys[0].ClientID != "slow" {
			return
		}
		held.Add(1)
		select {
		case <-release:
		case <-ctx.Done():
		}
	}
	return held, release
}

func TestASlowFrameHoldsUpNoOther(t *testing.T) {
	node := nodetest.New(t, policies)
	_, release := holdSlow(node)
	f := serve(t, node)
	stream, err := f.CheckStream(f.ctx)
	require.NoError(t, err)
	require.NoError(t, stream.Send(frame(1, request("slow"))))
	require.NoError(t, stream.Send(frame(2, request("ann"))))
	require.NoError(t, stream.CloseSend())

	response, err := stream.Recv()
	require.NoError(t, err)
	assert.EqualValues(t, 2, response.Id)
	close(release)
	response, err = stream.Recv()
	require.NoError(t, err)
	assert.EqualValues(t, 1, response.Id)
}

func TestShutdownAnswersEveryFrameThatWasCharged(t *testing.T) {
	node := nodetest.New(t, policies)
	held, release := holdSlow(node)
	f := serve(t, node)
	stream, err := f.CheckStream(f.ctx)
	require.NoError(t, err)
	for id := range uint64(90) {
		require.NoError(t, stream.Send(frame(id, request("slow"))))
	}
	require.Eventually(t, func() bool { return held.Load() == maxFramesInFlight }, 30*time.Second, time.Millisecond)

	stopped := make(chan error)
	go func() { stopped <- f.server.Shutdown(f.ctx) }()
	<-f.server.stopping.Done()
	assert.EqualValues(t, maxFramesInFlight, held.Load())
	close(release)

	answered := int64(0)
	for {
		response, err := stream.Recv()
		if err != nil {
			assert.Equal(t, codes.Unavailable, status.Code(err))
			break
		}
		answered += int64(len(response.Results))
	}
	assert.Equal(t, held.Load(), answered)
	assert.NoError(t, <-stopped)
}

func TestHealthAndStreamsFollowReadiness(t *testing.T) {
	const serving, notServing = grpc_health_v1.HealthCheckResponse_SERVING, grpc_health_v1.HealthCheckResponse_NOT_SERVING
	node := nodetest.New(t, policies)
	node.Unready.Store(true)
	f := serve(t, node)
	health := grpc_health_v1.NewHealthClient(f.conn)
	watch, err := health.Watch(f.ctx, &grpc_health_v1.HealthCheckRequest{})
	require.NoError(t, err)
	expect := func(want grpc_health_v1.HealthCheckResponse_ServingStatus) {
		t.Helper()
		watched, err := watch.Recv()
		require.NoError(t, err)
		assert.Equal(t, want, watched.Status)
		checked, err := health.Check(f.ctx, &grpc_health_v1.HealthCheckRequest{Service: "weir.v1.Limiter"})
		require.NoError(t, err)
		assert.Equal(t, want, checked.Status)
	}

	expect(notServing)
	stream, err := f.CheckStream(f.ctx)
	require.NoError(t, err)
	_, err = stream.Recv()
	assert.Equal(t, codes.Unavailable, status.Code(err))

	node.Unready.Store(false)
	expect(serving)
	stream, err = f.CheckStream(f.ctx)
	require.NoError(t, err)
	_, err = stream.Header()
	require.NoError(t, err)

	node.Unready.Store(true)
	expect(notServing)
	notice, err := stream.Recv()
	require.NoError(t, err)
	assert.True(t, notice.Draining)
	require.NoError(t, stream.Send(frame(1, request("ann"))))
	response, err := stream.Recv()
	require.NoError(t, err)
	assert.True(t, response.Results[0].Allowed)

	assert.NoError(t, f.server.Shutdown(f.ctx), "neither the watch nor the stream may hold it up")
}

func TestReflectionDescribesTheService(t *testing.T) {
	f := serve(t, nodetest.New(t, policies))
	stream, err := grpc_reflection_v1.NewServerReflectionClient(f.conn).ServerReflectionInfo(f.ctx)
	require.NoError(t, err)
	require.NoError(t, stream.Send(&grpc_reflection_v1.ServerReflectionRequest{
		MessageRequest: &grpc_reflection_v1.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: "weir.v1.Limiter"},
	}))
	response, err := stream.Recv()
	require.NoError(t, err)
	require.Len(t, response.GetFileDescriptorResponse().GetFileDescriptorProto(), 1)
	assert.Contains(t, string(response.GetFileDescriptorResponse().FileDescriptorProto[0]), "CheckStream")
}

func FuzzBatchAgreesWithTheGeneratedDecoder(f *testing.F) {
	for _, req := range badRequests() {
		data, err := frame(7, request("ann"), req).MarshalVT()
		require.NoError(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var b batch
		require.NoError(t, b.UnmarshalVT(data))
		b.readChecks()
		var want weirv1.CheckStreamRequest
		if b.refused == nil && want.UnmarshalVT(data) == nil {
			assert.Equal(t, want.Id, b.id)
			assert.Len(t, b.checks, len(want.Checks))
		}
	})
}

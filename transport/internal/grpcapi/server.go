// Package grpcapi is the gRPC listener: weir.v1.Limiter, health and reflection.
package grpcapi

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/transport/weirv1"
)

const (
	// maxCallsPerConnection makes a caller queue further calls on its side.
	maxCallsPerConnection = 4096
	maxHeaderBytes        = 64 << 10
	handshakeTimeout      = 10 * time.Second
	// The windows are fixed, which spares the pings that gRPC would size them with.
	streamWindow     = 2 << 20
	connectionWindow = 8 << 20
	// callWorkers keep their grown stacks from call to call. A call blocks while
	// it is decided, so there are many more than cores. Further calls get a new goroutine.
	callWorkers = 128

	internalError = "internal error; the node's log has the details"
)

// Node is the part of a cluster.Node that the service needs.
type Node interface {
	CheckBatch(ctx context.Context, checks []cluster.Check, answers []cluster.Answer) error
	Ready() bool
}

// Server serves gRPC for a node. It runs no interceptors.
type Server struct {
	node     Node
	logger   *slog.Logger
	maxAge   time.Duration
	grpc     *grpc.Server
	health   *healthService
	stopping context.Context
	stop     context.CancelFunc
	panics   atomic.Uint64

	guard tap.ServerInHandle
	// deciding has the unary methods that an overloaded node may refuse.
	deciding           map[string]bool
	backlog            backlog
	refused, abandoned atomic.Int64
}

// New returns a server that is not serving yet. The options come after its own.
// Callers are asked to renew connections and streams after about maxAge; 0 means never.
func New(node Node, logger *slog.Logger, maxAge time.Duration, options ...grpc.ServerOption) *Server {
	s := &Server{node: node, logger: logger, maxAge: maxAge, deciding: map[string]bool{}}
	alive := keepalive.ServerParameters{Time: time.Minute, Timeout: 20 * time.Second}
	if maxAge > 0 {
		// The grace outlasts a stream that began just before it, so it cuts off only the stuck.
		alive.MaxConnectionAge, alive.MaxConnectionAgeGrace = maxAge, maxAge+2*moveGrace
	}
	s.stopping, s.stop = context.WithCancel(context.Background())
	s.health = newHealthService(s.stopping, node)
	s.grpc = grpc.NewServer(append([]grpc.ServerOption{
		grpc.ForceServerCodecV2(weirv1.Codec{}),
		grpc.MaxRecvMsgSize(weirv1.MaxRequestBytes),
		grpc.MaxConcurrentStreams(maxCallsPerConnection),
		grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.ConnectionTimeout(handshakeTimeout),
		grpc.StaticStreamWindowSize(streamWindow),
		grpc.StaticConnWindowSize(connectionWindow),
		grpc.NumStreamWorkers(callWorkers),
		grpc.InTapHandle(s.arrive),
		grpc.KeepaliveParams(alive),
		// By default gRPC hangs up on a gateway that pings more than every five minutes.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 100 * time.Millisecond, PermitWithoutStream: true}),
	}, options...)...)
	s.RegisterService(s.limiterService(), nil)
	grpc_health_v1.RegisterHealthServer(s.grpc, s.health)
	reflection.Register(s.grpc)
	return s
}

// RegisterService adds a service, before Serve. Its health follows the node's
// readiness, and a panic in one of its handlers fails only that call. A request
// type with an UnmarshalVT method is decoded by it.
func (s *Server) RegisterService(desc *grpc.ServiceDesc, impl any) {
	guarded := *desc
	guarded.Methods, guarded.Streams = slices.Clone(desc.Methods), slices.Clone(desc.Streams)
	for i, method := range desc.Methods {
		s.deciding["/"+desc.ServiceName+"/"+method.MethodName] = true
		guarded.Methods[i].Handler = func(impl any, ctx context.Context, decode func(any) error, next grpc.UnaryServerInterceptor) (response any, err error) {
			defer s.recoverPanic(func(internal error) { err = internal })
			arrived, _ := ctx.Value(arrivalKey{}).(*arrival)
			err = s.inTime(ctx, arrived, 1, func() error {
				response, err = method.Handler(impl, ctx, decode, next)
				return err
			})
			return response, err
		}
	}
	for i, stream := range desc.Streams {
		guarded.Streams[i].Handler = func(impl any, wire grpc.ServerStream) (err error) {
			defer s.recoverPanic(func(internal error) { err = internal })
			return stream.Handler(impl, wire)
		}
	}
	s.grpc.RegisterService(&guarded, impl)
	s.AddHealthName(desc.ServiceName)
}

// AddHealthName makes the health service answer for one more name, before Serve.
func (s *Server) AddHealthName(name string) { s.health.add(name) }

// recoverPanic, when deferred, logs a panic and passes report the error for the caller.
func (s *Server) recoverPanic(report func(error)) {
	if cause := recover(); cause != nil {
		s.panics.Add(1)
		s.logger.Error("panic in a gRPC handler", "panic", cause, "stack", string(debug.Stack()))
		report(status.Error(codes.Internal, internalError))
	}
}

// Panics counts the calls whose handler panicked.
func (s *Server) Panics() uint64 { return s.panics.Load() }

// Serve answers calls on listener, and returns nil after Shutdown.
func (s *Server) Serve(listener net.Listener) error {
	go s.health.follow()
	if err := s.grpc.Serve(listener); !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}

// Shutdown takes no more calls or frames, and finishes those that have begun.
// When ctx ends it cuts them off.
func (s *Server) Shutdown(ctx context.Context) error {
	s.stop()
	s.health.refresh()
	inTime := context.AfterFunc(ctx, s.grpc.Stop)
	s.grpc.GracefulStop()
	if !inTime() {
		return ctx.Err()
	}
	return nil
}

package grpcapi

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/weir-limiter/weir/internal/convert"
	"github.com/weir-limiter/weir/transport/weirv1"
)

// limiterService describes weir.v1.Limiter with handlers that decode into a batch.
func (s *Server) limiterService() *grpc.ServiceDesc {
	return &grpc.ServiceDesc{
		ServiceName: weirv1.Limiter_ServiceDesc.ServiceName,
		Metadata:    weirv1.Limiter_ServiceDesc.Metadata,
		Methods: []grpc.MethodDesc{
			{MethodName: "Check", Handler: s.check},
			{MethodName: "CheckBatch", Handler: s.checkBatch},
		},
		Streams: []grpc.StreamDesc{
			{StreamName: "CheckStream", Handler: s.checkStream, ServerStreams: true, ClientStreams: true},
		},
	}
}

//nolint:revive // gRPC fixes the order of the parameters.
func (s *Server) check(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
	b := new(batch)
	if err := decode(loneCheck{b}); err != nil {
		return nil, err
	}
	if err := b.decide(ctx, s.node); err != nil {
		return nil, convert.Status(err)
	}
	defer b.release()
	if err := b.answers[0].Err; err != nil {
		return nil, convert.Status(err)
	}
	return encode(b.results[0])
}

//nolint:revive // gRPC fixes the order of the parameters.
func (s *Server) checkBatch(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
	b := new(batch)
	if err := decode(b); err != nil {
		return nil, err
	}
	if b.refused != nil {
		return nil, convert.Status(b.refused)
	}
	if err := b.decide(ctx, s.node); err != nil {
		return nil, convert.Status(err)
	}
	defer b.release()
	return encode(&weirv1.CheckBatchResponse{Results: b.results})
}

// encode finishes a response. gRPC reads a unary one after its handler has returned, by when the batch may be in use again.
func encode(response proto.Message) (mem.BufferSlice, error) { return weirv1.Codec{}.Marshal(response) }

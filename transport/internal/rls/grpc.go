package rls

import (
	"context"
	"slices"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"
)

// HealthName is the name under which envoyproxy/ratelimit reports its health
// over grpc.health.v1.
const HealthName = "ratelimit"

// Register adds envoy.service.ratelimit.v3.RateLimitService to a server.
//
// The server must have weirv1.Codec, which passes the messages on as bytes. No interceptor is run.
func (s *Service) Register(server grpc.ServiceRegistrar) {
	description := rlsv3.RateLimitService_ServiceDesc
	description.Methods = []grpc.MethodDesc{{MethodName: "ShouldRateLimit", Handler: s.handle}}
	server.RegisterService(&description, nil)
}

func (s *Service) handle(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) { //nolint:revive // The signature is gRPC's.
	var request encodedRequest
	if err := decode(&request); err != nil {
		return nil, s.fail(err)
	}
	response, err := s.answer(ctx, request)
	return mem.BufferSlice{mem.SliceBuffer(response)}, err
}

type encodedRequest []byte

func (r *encodedRequest) UnmarshalVT(data []byte) error {
	*r = slices.Clone(data)
	return nil
}

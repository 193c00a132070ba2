package main

import (
	"context"
	"net"
	"os/exec"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/spf13/cobra"
	"google.golang.org/grpc"

	"github.com/weir-limiter/weir/loadtest/internal/fleet"
)

// floorService answers OK to everything. On grpc-go's defaults, it shows what
// the transport and the load generator cost before anything is decided.
type floorService struct {
	rlsv3.UnimplementedRateLimitServiceServer
}

var floorStatus = &rlsv3.RateLimitResponse_DescriptorStatus{Code: rlsv3.RateLimitResponse_OK}

func (floorService) ShouldRateLimit(_ context.Context, request *rlsv3.RateLimitRequest) (*rlsv3.RateLimitResponse, error) {
	statuses := make([]*rlsv3.RateLimitResponse_DescriptorStatus, len(request.Descriptors))
	for i := range statuses {
		statuses[i] = floorStatus
	}
	return &rlsv3.RateLimitResponse{OverallCode: rlsv3.RateLimitResponse_OK, Statuses: statuses}, nil
}

func newFloorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "floor HOST:PORT",
		Short: "Serve Envoy's rate limit service without deciding anything",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			listener, err := net.Listen("tcp", args[0])
			if err != nil {
				return err
			}
			server := grpc.NewServer()
			rlsv3.RegisterRateLimitServiceServer(server, floorService{})
			context.AfterFunc(cmd.Context(), server.Stop)
			return server.Serve(listener)
		},
	}
}

// loneServer is a product of one process, which is ready once it listens.
type loneServer func(*fleet.Node) *exec.Cmd

func floorServer(self string) loneServer {
	return func(node *fleet.Node) *exec.Cmd { return exec.Command(self, "floor", node.GRPC().String()) }
}

func (s loneServer) Command(node *fleet.Node, _ []*fleet.Node) *exec.Cmd { return s(node) }

func (loneServer) Ready(ctx context.Context, node *fleet.Node) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", node.GRPC().String())
	if err != nil {
		return err
	}
	return conn.Close()
}

func (loneServer) Settled(context.Context, *fleet.Node, int) error { return nil }

package driver

import (
	"context"
	"crypto/tls"
	"fmt"
	"math"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/loadtest/internal/load"
	"github.com/weir-limiter/weir/transport/client"
	"github.com/weir-limiter/weir/transport/weirv1"
)

// dialStream makes the Go client, which takes one Check a call.
func dialStream(addr string, secure *tls.Config) (load.Conn, error) {
	// One address and no waiting for it: a node's failures must show, and as its own.
	return streamConn(client.New([]string{addr}, client.WithOutageWait(0), client.WithStallTimeout(load.LongestCall),
		client.WithDialOptions(transportSecurity(secure))))
}

func dialAnyStream(addrs []string) (load.Conn, error) { return streamConn(client.New(addrs)) }

func streamConn(c *client.Client, err error) (load.Conn, error) {
	return load.Conn{NewCaller: func() load.Caller { return oneByOne(c.Check) }, Close: c.Close}, err
}

func oneByOne(check func(context.Context, *weirv1.CheckRequest) (*weirv1.CheckResponse, error)) load.Caller {
	var request weirv1.CheckRequest
	return func(ctx context.Context, checks []cluster.Check, outcomes []load.Outcome) error {
		fill(&request, &checks[0])
		response, err := check(ctx, &request)
		if err == nil {
			outcomes[0] = outcomeOf(response)
		}
		return err
	}
}

func transportSecurity(secure *tls.Config) grpc.DialOption {
	if secure == nil {
		return grpc.WithTransportCredentials(insecure.NewCredentials())
	}
	return grpc.WithTransportCredentials(credentials.NewTLS(secure))
}

// OverGRPC connects with the settings that every gRPC server is measured with.
func OverGRPC(newCaller func(*grpc.ClientConn) load.Caller) Dial {
	const flowWindow = 4 << 20
	return func(addr string, secure *tls.Config) (load.Conn, error) {
		conn, err := grpc.NewClient("passthrough:///"+addr,
			transportSecurity(secure),
			grpc.WithNoProxy(),
			grpc.WithDisableRetry(),
			grpc.WithStaticStreamWindowSize(flowWindow),
			grpc.WithStaticConnWindowSize(flowWindow),
			grpc.WithDefaultCallOptions(grpc.ForceCodecV2(weirv1.Codec{}), grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		)
		return load.Conn{NewCaller: func() load.Caller { return newCaller(conn) }, Close: conn.Close}, err
	}
}

func unaryCaller(conn *grpc.ClientConn) load.Caller {
	limiter := weirv1.NewLimiterClient(conn)
	return oneByOne(func(ctx context.Context, request *weirv1.CheckRequest) (*weirv1.CheckResponse, error) {
		return limiter.Check(ctx, request)
	})
}

func batchCaller(conn *grpc.ClientConn) load.Caller {
	limiter := weirv1.NewLimiterClient(conn)
	var requests []*weirv1.CheckRequest
	return func(ctx context.Context, checks []cluster.Check, outcomes []load.Outcome) error {
		for i := range checks {
			if i == len(requests) {
				requests = append(requests, new(weirv1.CheckRequest))
			}
			fill(requests[i], &checks[i])
		}
		response, err := limiter.CheckBatch(ctx, &weirv1.CheckBatchRequest{Checks: requests[:len(checks)]})
		if err != nil {
			return err
		}
		if len(response.Results) != len(checks) {
			return fmt.Errorf("got %d results for %d checks", len(response.Results), len(checks))
		}
		for i, result := range response.Results {
			outcomes[i] = outcomeOf(result)
		}
		return nil
	}
}

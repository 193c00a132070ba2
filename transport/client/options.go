package client

import (
	"math"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/weir-limiter/weir/transport/weirv1"
)

// flowWindow is fixed, which spares the pings that gRPC would size it with.
const flowWindow = 4 << 20

// Option changes a setting of [New].
type Option func(*options)

type options struct {
	outageWait   time.Duration
	stallTimeout time.Duration
	dial         []grpc.DialOption
}

func newOptions(opts []Option) options {
	o := options{
		outageWait:   5 * time.Second,
		stallTimeout: 1500 * time.Millisecond,
		dial: []grpc.DialOption{
			grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithNoProxy(),
			grpc.WithDisableRetry(),
			grpc.WithStaticStreamWindowSize(flowWindow),
			grpc.WithStaticConnWindowSize(flowWindow),
			// The size of an answer depends on the policies, so only they bound it.
			grpc.WithDefaultCallOptions(grpc.ForceCodecV2(weirv1.Codec{}), grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		},
	}
	for _, opt := range opts {
		opt(&o)
	}
	return o
}

// WithOutageWait sets how long checks wait while no node can be reached, 5
// seconds by default. After that, and once every address has been tried, they
// fail at once with [ErrUnavailable] until a node is back.
func WithOutageWait(wait time.Duration) Option {
	return func(o *options) { o.outageWait = wait }
}

// WithStallTimeout sets how long a node may owe answers and send none, or take
// to accept a stream, before the client tries the next one. The default of 1.5
// seconds is longer than a healthy node takes to get past a failed peer.
func WithStallTimeout(timeout time.Duration) Option {
	return func(o *options) { o.stallTimeout = timeout }
}

// WithDialOptions adds gRPC options to each connection.
func WithDialOptions(opts ...grpc.DialOption) Option {
	return func(o *options) { o.dial = append(o.dial, opts...) }
}

// Package client calls a weir cluster from Go.
//
// All callers of a [Client] share one gRPC stream to one node. Checks that
// queue up while a frame is being sent leave together in the next one, so a
// lone check waits for nothing and a busy client pays for few messages.
package client

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"github.com/weir-limiter/weir/transport/weirv1"
)

// Client is a connection to a cluster. It is safe for concurrent use, and a
// process needs only one.
type Client struct {
	addrs   []string
	options options
	queue   *queue
	moves   atomic.Uint64
	stop    context.CancelFunc
	running sync.WaitGroup
}

// New returns a client for the nodes whose gRPC listeners are at addrs, each a
// host:port. It connects in the background, to the first node that is ready,
// and moves on to the next when that one fails, drains or stops answering.
func New(addrs []string, opts ...Option) (*Client, error) {
	if len(addrs) == 0 {
		return nil, errors.New("no address of a weir node was given")
	}
	for _, addr := range addrs {
		if _, _, err := net.SplitHostPort(addr); err != nil {
			return nil, err
		}
	}
	ctx, stop := context.WithCancel(context.Background())
	c := &Client{addrs: slices.Clone(addrs), options: newOptions(opts), queue: &queue{wake: make(chan struct{}, 1)}, stop: stop}
	c.running.Go(func() { c.stayConnected(ctx) })
	return c, nil
}

// Check asks whether a request may pass. A denial is an answer, not an error.
// It neither changes nor keeps req.
//
// The error is an [*InputError], matches [ErrUnavailable], [ErrQueueFull] or
// [ErrClosed], or is ctx's. A check whose context ends may be charged or not.
// The node is told the latest deadline of the checks that are sent together, and
// tries to answer within it. So use another Client for checks with much longer ones.
//
// A check that was in flight on a node that crashed or froze is sent again, and
// charged once. That rests on receipts which last 5 seconds, and a request id lasts
// 30. A refund always gets an id, since a second one would admit too much.
func (c *Client) Check(ctx context.Context, req *weirv1.CheckRequest) (*weirv1.CheckResponse, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if req.GetMode() == "refund" && req.RequestId == "" {
		req = proto.CloneOf(req)
		req.RequestId = rand.Text()
	}
	deadline, _ := ctx.Deadline()
	f, index, err := c.queue.add(req, deadline)
	if err != nil {
		return nil, err
	}
	if cancelled := ctx.Done(); cancelled == nil {
		<-f.done // Cheaper than a select.
	} else {
		select {
		case <-f.done:
		case <-cancelled:
			f.abandon(index)
			return nil, ctx.Err()
		}
	}
	return f.result(index)
}

// Stats describes a client's state, for metrics.
type Stats struct {
	// Queued is the number of checks that wait to be sent.
	Queued int
	// Rejected counts the checks that got ErrQueueFull.
	Rejected uint64
	// Moves counts the streams that were opened in place of another.
	Moves uint64
}

// Stats returns the client's present figures.
func (c *Client) Stats() Stats {
	queued, rejected := c.queue.stats()
	return Stats{Queued: queued, Rejected: rejected, Moves: c.moves.Load()}
}

// Close ends the connection. Checks that still wait, and later ones, get [ErrClosed].
func (c *Client) Close() error {
	c.stop()
	c.running.Wait()
	return nil
}

package client_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/transport/client"
	"github.com/weir-limiter/weir/transport/internal/grpcapi"
	"github.com/weir-limiter/weir/transport/internal/nodetest"
	"github.com/weir-limiter/weir/transport/weirv1"
)

const (
	quota    = 1_000_000_000
	policies = `
default: plain
policies:
  - {name: plain, algorithm: fixed_window, max_requests: 1000000000, window: 1m}
`
	longWait = 30 * time.Second
)

type server struct {
	*grpcapi.Server
	addr string
}

func serve(t testing.TB, node grpcapi.Node) server { return serveAt(t, node, "127.0.0.1:0") }

func serveAt(t testing.TB, node grpcapi.Node, addr string) server {
	return serveAging(t, node, addr, 0)
}

func serveAging(t testing.TB, node grpcapi.Node, addr string, maxAge time.Duration) server {
	t.Helper()
	listener, err := net.Listen("tcp", addr)
	require.NoError(t, err)
	s := server{grpcapi.New(node, slog.New(slog.DiscardHandler), maxAge), listener.Addr().String()}
	go func() { assert.NoError(t, s.Serve(listener)) }()
	t.Cleanup(s.crash)
	return s
}

// crash closes the connections with calls still in flight.
func (s server) crash() {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	_ = s.Shutdown(ctx) // It reports the cut.
}

// connect returns a client that a loaded machine does not make give up on a node.
func connect(t testing.TB, servers []server, opts ...client.Option) *client.Client {
	t.Helper()
	var addrs []string
	for _, s := range servers {
		addrs = append(addrs, s.addr)
	}
	c, err := client.New(addrs, append([]client.Option{client.WithOutageWait(longWait), client.WithStallTimeout(longWait)}, opts...)...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, c.Close()) })
	return c
}

func request(id string, cost int64, mode string) *weirv1.CheckRequest {
	return &weirv1.CheckRequest{ClientId: id, Resource: "/", Dimension: "user", Cost: &cost, Mode: mode}
}

func used(t *testing.T, c *client.Client, id string) int64 {
	t.Helper()
	answer, err := c.Check(t.Context(), request(id, 0, "peek"))
	require.NoError(t, err)
	return quota - answer.Remaining
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, longWait, time.Millisecond)
}

// keepCalling charges client ann from many goroutines. Its result stops them and counts the calls.
func keepCalling(t *testing.T, c *client.Client) (stop func() int64) {
	var calls atomic.Int64
	var stopped atomic.Bool
	var callers sync.WaitGroup
	for range 32 {
		callers.Go(func() {
			for !stopped.Load() {
				if _, err := c.Check(t.Context(), request("ann", 1, "")); !assert.NoError(t, err) {
					return
				}
				calls.Add(1)
			}
		})
	}
	return func() int64 {
		stopped.Store(true)
		callers.Wait()
		return calls.Load()
	}
}

func TestEachCallerGetsItsOwnAnswer(t *testing.T) {
	c := connect(t, []server{serve(t, nodetest.New(t, policies))})
	var callers sync.WaitGroup
	for caller := range int64(100) {
		callers.Go(func() {
			for round := range int64(20) {
				answer, err := c.Check(t.Context(), request(fmt.Sprint("\xff", caller), caller, ""))
				assert.NoError(t, err) //nolint:testifylint // This is not the test's goroutine.
				assert.Equal(t, quota-caller*(round+1), answer.GetRemaining())

				_, err = c.Check(t.Context(), request("ann", -1, ""))
				assert.Equal(t, &client.InputError{Field: "cost", Problem: "must be between 0 and 10^15"}, err)
				assert.Equal(t, codes.InvalidArgument, status.Code(err))
			}
		})
	}
	callers.Wait()
}

func TestWhatHasQueuedLeavesInGrowingFramesWithinTheLimits(t *testing.T) {
	for _, load := range []struct{ calls, idBytes, frames int }{{2500, 1, 6}, {5584, 1, 9}, {5585, 1, 10}, {768, 4096, 4}} {
		node := nodetest.New(t, policies)
		node.Unready.Store(true)
		c := connect(t, []server{serve(t, node)})
		var callers sync.WaitGroup
		for range load.calls {
			callers.Go(func() {
				_, err := c.Check(t.Context(), request(strings.Repeat("x", load.idBytes), 1, ""))
				assert.NoError(t, err)
			})
		}
		eventually(t, func() bool { return c.Stats().Queued == load.calls })
		node.Unready.Store(false)
		callers.Wait()
		assert.EqualValues(t, load.frames, node.Batches.Load())
	}
}

func TestAnOversizedCheckIsNotSent(t *testing.T) {
	c := connect(t, []server{serve(t, nodetest.New(t, policies))})
	_, err := c.Check(t.Context(), request(strings.Repeat("x", 1<<20), 1, ""))
	assert.Equal(t, codes.InvalidArgument, status.Code(err))
	assert.Zero(t, used(t, c, "ann"))
	assert.Zero(t, c.Stats().Moves)
}

func TestAFullQueueRefusesAndCloseReleases(t *testing.T) {
	node := nodetest.New(t, policies)
	node.Unready.Store(true)
	c := connect(t, []server{serve(t, node)})
	wholeFrame := request(strings.Repeat("x", 600_000), 1, "")
	var callers sync.WaitGroup
	for range 64 {
		callers.Go(func() {
			_, err := c.Check(t.Context(), wholeFrame)
			assert.ErrorIs(t, err, client.ErrClosed)
		})
	}
	eventually(t, func() bool { return c.Stats().Queued == 64 })
	_, err := c.Check(t.Context(), wholeFrame)
	require.ErrorIs(t, err, client.ErrQueueFull)
	assert.EqualValues(t, 1, c.Stats().Rejected)

	require.NoError(t, c.Close())
	callers.Wait()
	_, err = c.Check(t.Context(), request("ann", 1, ""))
	assert.ErrorIs(t, err, client.ErrClosed)
}

func TestACheckGivenUpInTheQueueIsNotCharged(t *testing.T) {
	node := nodetest.New(t, policies)
	node.Unready.Store(true)
	c := connect(t, []server{serve(t, node)})
	impatient, giveUp := context.WithCancel(t.Context())
	var leavers, stayers sync.WaitGroup
	for i := range int64(9) {
		if i%2 == 0 {
			leavers.Go(func() {
				_, err := c.Check(impatient, request("gone", 1, ""))
				assert.ErrorIs(t, err, context.Canceled)
			})
		} else {
			stayers.Go(func() {
				answer, err := c.Check(t.Context(), request(fmt.Sprint(i), i, ""))
				assert.NoError(t, err) //nolint:testifylint // This is not the test's goroutine.
				assert.Equal(t, quota-i, answer.GetRemaining())
			})
		}
		eventually(t, func() bool { return c.Stats().Queued == int(i)+1 })
	}
	giveUp()
	leavers.Wait()
	node.Unready.Store(false)
	stayers.Wait()
	assert.Zero(t, used(t, c, "gone"))
}

func TestGracefulStopsFailNoCallAndChargeNoneTwice(t *testing.T) {
	nodes := []*nodetest.Node{nodetest.New(t, policies)}
	servers := []server{serve(t, nodes[0])}
	for i := 1; i < 7; i++ {
		nodes = append(nodes, nodes[0].Peer())
		servers = append(servers, serve(t, nodes[i]))
	}
	c := connect(t, servers)
	stop := keepCalling(t, c)
	for i := range len(servers) - 1 {
		eventually(t, func() bool { return nodes[i].Batches.Load() > 20 })
		if i%2 == 0 {
			nodes[i].Unready.Store(true)
			eventually(t, func() bool { return nodes[i+1].Batches.Load() > 0 })
		}
		require.NoError(t, servers[i].Shutdown(t.Context()))
	}
	assert.Equal(t, stop(), used(t, c, "ann"))
}

func TestTheOnlyNodeIsUsedWhileItDrainsAndAfterItsRestart(t *testing.T) {
	node := nodetest.New(t, policies)
	only := serve(t, node)
	c := connect(t, []server{only})
	stop := keepCalling(t, c)
	eventually(t, func() bool { return node.Batches.Load() > 20 })
	node.Unready.Store(true)
	before := node.Batches.Load()
	eventually(t, func() bool { return node.Batches.Load() > before+500 })

	require.NoError(t, only.Shutdown(t.Context()))
	restarted := node.Peer()
	serveAt(t, restarted, only.addr)
	eventually(t, func() bool { return restarted.Batches.Load() > 20 })
	assert.Equal(t, stop(), used(t, c, "ann"))
}

// forgetful applies a refund and never answers it, as a node that dies or freezes just then.
func forgetful(node *nodetest.Node) (applied chan struct{}) {
	applied = make(chan struct{}, 100)
	node.Before = func(ctx context.Context, check cluster.Check) {
		if check.Mode.String() == "refund" {
			_, _ = node.Check(ctx, check)
			applied <- struct{}{}
			<-ctx.Done()
		}
	}
	return applied
}

func TestARefundInFlightIsResentButAppliedOnce(t *testing.T) {
	for _, fault := range []string{"crash", "freeze"} {
		t.Run(fault, func(t *testing.T) {
			first := nodetest.New(t, policies)
			applied := forgetful(first)
			servers := []server{serve(t, first), serve(t, first.Peer())}
			c := connect(t, servers, client.WithStallTimeout(time.Second))
			_, err := c.Check(t.Context(), request("ann", 10, ""))
			require.NoError(t, err)

			go func() {
				if <-applied; fault == "crash" {
					servers[0].crash()
				}
			}()
			refund := request("ann", 3, "refund")
			_, err = c.Check(t.Context(), refund)
			require.NoError(t, err)
			assert.EqualValues(t, 7, used(t, c, "ann"))
			assert.EqualValues(t, 1, c.Stats().Moves)
			assert.Empty(t, refund.RequestId, "the caller's request must not change")
		})
	}
}

func TestNodesThatCannotServeAreSkipped(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, silent.Close()) })
	unready := nodetest.New(t, policies)
	unready.Unready.Store(true)
	servers := []server{{addr: silent.Addr().String()}, serve(t, unready), serve(t, unready.Peer())}

	c := connect(t, servers, client.WithStallTimeout(500*time.Millisecond))
	assert.Zero(t, used(t, c, "ann"))
	assert.Zero(t, unready.Batches.Load())
}

func TestAnOutageFailsChecksUntilANodeIsBack(t *testing.T) {
	node := nodetest.New(t, policies)
	node.Unready.Store(true)
	only := serve(t, node)
	c := connect(t, []server{only}, client.WithOutageWait(0))
	_, err := c.Check(t.Context(), request("ann", 1, ""))
	require.ErrorIs(t, err, client.ErrUnavailable)
	require.ErrorContains(t, err, only.addr+": the node is not ready")

	node.Unready.Store(false)
	eventually(t, func() bool {
		_, err := c.Check(t.Context(), request("ann", 1, ""))
		return err == nil
	})
	assert.EqualValues(t, 1, used(t, c, "ann"))
}

func TestACheckThatNoNodeEverAnswersFails(t *testing.T) {
	node := nodetest.New(t, policies)
	forgetful(node)
	c := connect(t, []server{serve(t, node)}, client.WithStallTimeout(100*time.Millisecond))
	_, err := c.Check(t.Context(), request("ann", 1, "refund"))
	assert.ErrorIs(t, err, client.ErrUnavailable)
}

func TestNewRefusesBadAddresses(t *testing.T) {
	_, err := client.New(nil)
	require.ErrorContains(t, err, "no address")
	_, err = client.New([]string{"127.0.0.1"})
	assert.ErrorContains(t, err, "missing port")
}

func TestTheClientDoesNotImportTheEngine(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	var ours []string
	for dependency := range strings.FieldsSeq(string(out)) {
		if name, ok := strings.CutPrefix(dependency, "github.com/weir-limiter/weir/"); ok {
			ours = append(ours, name)
		}
	}
	assert.ElementsMatch(t, []string{
		"internal/textfile", "internal/wait", "internal/watch", "internal/secrets", "transport/weirv1", "transport/client",
	}, ours)
}

func TestOldStreamsMoveToTheNextNodeAndLoseNothing(t *testing.T) {
	first := nodetest.New(t, policies)
	second := first.Peer()
	const maxAge = 100 * time.Millisecond
	c := connect(t, []server{serveAging(t, first, "127.0.0.1:0", maxAge), serveAging(t, second, "127.0.0.1:0", maxAge)})
	stop := keepCalling(t, c)
	eventually(t, func() bool { return c.Stats().Moves >= 4 && first.Batches.Load() > 0 && second.Batches.Load() > 0 })
	calls := stop()
	assert.Equal(t, calls, used(t, c, "ann"))
}

package client

import (
	"context"
	"errors"
	"maps"
	"runtime"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/weir-limiter/weir/internal/wait"
	"github.com/weir-limiter/weir/transport/weirv1"
)

const (
	// maxFramesInFlight matches what a node decides at once for one stream.
	// Beyond it, checks gather in the queue.
	maxFramesInFlight = 64
	// maxSends stops a frame that breaks every stream from going round for ever.
	maxSends = 5
	// stallTicks is the stall time-out in ticks of the watchdog. Counting ticks,
	// not time, keeps a pause of this process from being blamed on the node.
	stallTicks = 6
)

var errNoAnswer = errors.New("the node does not answer")

// link is one stream to one node, on a connection of its own.
type link struct {
	addr   string
	conn   *grpc.ClientConn
	stream grpc.ClientStream
	// openedAt is when the node accepted the stream.
	openedAt time.Time
	// abort ends the stream. Its unanswered frames go back to the queue.
	abort context.CancelFunc
	// troubled gets a token when the link may have stopped being healthy.
	troubled chan struct{}
	// retired is closed once another link has taken over.
	retired chan struct{}
	// slots holds a token for each frame in flight.
	slots chan struct{}

	mu          sync.Mutex
	inFlight    map[uint64]*frame
	silentTicks int
	draining    bool
	ended       bool
}

// dial opens a stream, and waits until the node has accepted it.
func dial(ctx context.Context, addr string, o *options) (*link, error) {
	// A fresh connection resolves the name again and carries no backoff over.
	conn, err := grpc.NewClient("passthrough:///"+addr, o.dial...)
	if err != nil {
		return nil, err
	}
	ctx, abort := context.WithCancel(ctx)
	timer := time.AfterFunc(o.stallTimeout, abort)
	stream, err := openStream(ctx, conn)
	if !timer.Stop() {
		err = errNoAnswer
	}
	if err != nil {
		abort()
		_ = conn.Close() // It fails only when repeated.
		return nil, plainError(err)
	}
	return &link{
		addr: addr, conn: conn, stream: stream, openedAt: time.Now(), abort: abort,
		troubled: make(chan struct{}, 1),
		retired:  make(chan struct{}),
		slots:    make(chan struct{}, maxFramesInFlight),
		inFlight: make(map[uint64]*frame),
	}, nil
}

func openStream(ctx context.Context, conn *grpc.ClientConn) (grpc.ClientStream, error) {
	stream, err := weirv1.NewLimiterClient(conn).CheckStream(ctx)
	if err != nil {
		return nil, err
	}
	if header, err := stream.Header(); header != nil || err != nil {
		return stream, err
	}
	// The stream has ended without headers, and Recv has the reason.
	_, err = stream.Recv()
	return nil, err
}

// run carries frames from q until the stream ends.
func (l *link) run(q *queue, stallTimeout time.Duration) {
	var helpers sync.WaitGroup
	helpers.Go(func() { l.send(q) })
	helpers.Go(func() { l.watch(stallTimeout) })
	err := l.receive()
	l.abort()
	helpers.Wait()
	_ = l.conn.Close() // It fails only when repeated.

	l.mu.Lock()
	defer l.mu.Unlock()
	for _, id := range slices.Backward(slices.Sorted(maps.Keys(l.inFlight))) {
		if f := l.inFlight[id]; f.sends < maxSends {
			q.putBack(f)
		} else {
			f.fail(unavailable(l.addr, err))
		}
	}
	l.ended = true
	wait.Signal(l.troubled)
}

func (l *link) send(q *queue) {
	for id := uint64(1); l.awaitTurn(q); id++ {
		// Callers come in bursts, as their answers do. Those that can run now join this frame.
		runtime.Gosched()
		var checks []byte
		f := q.take()
		if f != nil {
			checks = f.prepare()
		}
		if len(checks) == 0 {
			<-l.slots
			continue
		}
		message := &outgoing{checks, weirv1.CheckStreamRequest{
			Id: id, Tag: f.tag, Resent: f.sends > 1, SentAtMs: uint64(time.Since(l.openedAt).Milliseconds()), TimeoutMs: f.timeoutMs(),
		}}
		l.mu.Lock()
		l.inFlight[id] = f
		l.mu.Unlock()
		if l.stream.SendMsg(message) != nil {
			return // The stream has ended, and receive learns why.
		}
	}
	_ = l.stream.CloseSend() // It never fails.
}

// awaitTurn takes a slot and waits for a frame. It reports false once the link must send no more.
func (l *link) awaitTurn(q *queue) bool {
	ended := l.stream.Context().Done()
	select {
	case l.slots <- struct{}{}:
	case <-l.retired:
		return false
	case <-ended:
		return false
	}
	select {
	case <-q.wake:
		return true
	case <-l.retired:
	case <-ended:
	}
	return false
}

func (l *link) receive() error {
	for {
		var message incoming
		if err := l.stream.RecvMsg(&message); err != nil {
			return err
		}
		if f := l.match(&message.response); f != nil {
			<-l.slots
			f.answer(&message.response)
		}
	}
}

// match notes a message from the node, and returns the frame that it answers, if any.
func (l *link) match(response *weirv1.CheckStreamResponse) *frame {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.silentTicks = 0
	if response.Draining {
		l.draining = true
		wait.Signal(l.troubled)
		return nil
	}
	f := l.inFlight[response.Id]
	delete(l.inFlight, response.Id)
	return f
}

// watch notices a node that owes answers, or the end of a retired stream, and sends nothing.
func (l *link) watch(stallTimeout time.Duration) {
	ticker := time.NewTicker(max(stallTimeout/stallTicks, time.Millisecond))
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			l.tick()
		case <-l.stream.Context().Done():
			return
		}
	}
}

func (l *link) tick() {
	l.mu.Lock()
	defer l.mu.Unlock()
	retired := false
	select {
	case <-l.retired:
		retired = true
	default:
	}
	if len(l.inFlight) > 0 || retired {
		l.silentTicks++
	}
	switch {
	case l.silentTicks < stallTicks:
	case retired:
		l.abort()
	default:
		wait.Signal(l.troubled)
	}
}

// condition reports whether the link gets answers, and whether it is worth keeping as well.
// A nil link is neither.
func (l *link) condition() (answering, healthy bool) {
	if l == nil {
		return false, false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	answering = !l.ended && l.silentTicks < stallTicks
	return answering, answering && !l.draining
}

// retire stops sending because next has taken over. Frames in flight are left
// to finish, unless the node has stalled.
func (l *link) retire(next *link) {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.retired)
	if next.addr == l.addr {
		// It has just accepted a stream, so it may be awake and about to answer.
		l.silentTicks = 0
	}
	if l.silentTicks >= stallTicks {
		l.abort()
	}
}

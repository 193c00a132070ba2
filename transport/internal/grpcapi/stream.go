package grpcapi

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/internal/convert"
	"github.com/weir-limiter/weir/transport/weirv1"
)

// maxFramesInFlight bounds the frames of one stream that are being decided or
// answered. At the bound the stream is not read, and flow control holds the caller back.
const maxFramesInFlight = 64

// moveGrace is how long a stream past its maximum age is served after the caller was asked to move.
const moveGrace = 30 * time.Second

var (
	errTooOld   = status.Error(codes.Unavailable, "the stream has reached its maximum age; open another")
	errNotReady = status.Error(codes.Unavailable, "the node is not ready")
	errStopping = status.Error(codes.Unavailable, "the node is stopping")
)

// stream serves one CheckStream. A reader hands frames to workers, which are
// started as needed and kept, so that their stacks grow only once.
//
// Every frame without a tag that is begun is answered before the stream ends. A caller
// may therefore send an unanswered one elsewhere without being charged twice.
type stream struct {
	server *Server
	wire   grpc.ServerStream
	work   chan *batch
	// clock belongs to the reader.
	clock callerClock
	// ended takes the first reason to end the stream, which is nil if the caller has finished.
	ended   chan error
	sending sync.Mutex

	mu       sync.Mutex
	closed   bool
	inFlight sync.WaitGroup
}

func (s *Server) checkStream(_ any, wire grpc.ServerStream) error {
	ready, unready := s.health.refresh()
	if !ready {
		return errNotReady
	}
	clock := callerClock{zero: time.Now()}
	if err := wire.SendHeader(nil); err != nil {
		return err
	}
	st := &stream{server: s, wire: wire, clock: clock, work: make(chan *batch), ended: make(chan error, 1)}
	// Only this handler's return interrupts a read, so the reader cannot be this goroutine.
	go st.read()
	defer st.finish()
	var aged, overdue <-chan time.Time
	if s.maxAge > 0 {
		// Spread out, so that callers that came together do not move together.
		aged = time.After(s.maxAge - rand.N(s.maxAge/10+1))
	}
	for {
		select {
		case <-aged:
			overdue = time.After(moveGrace)
			st.send(&weirv1.CheckStreamResponse{Draining: true})
		case <-overdue:
			return errTooOld
		case <-unready:
			unready = nil
			st.send(&weirv1.CheckStreamResponse{Draining: true})
		case <-s.stopping.Done():
			return errStopping
		case err := <-st.ended:
			return err
		}
	}
}

func (st *stream) read() {
	defer close(st.work)
	defer st.server.recoverPanic(st.end)
	for workers := 0; ; {
		b := new(batch)
		if err := st.wire.RecvMsg(b); err != nil {
			if errors.Is(err, io.EOF) {
				err = nil
			}
			st.end(err)
			return
		}
		if !st.begin() {
			return
		}
		if !st.admit(b) {
			st.refuse(b.id, overloaded)
			st.inFlight.Done()
			b.release()
			continue
		}
		select {
		case st.work <- b:
		default:
			if workers < maxFramesInFlight {
				workers++
				go st.worker()
			}
			st.work <- b
		}
	}
}

// admit notes a frame's times, and reports whether the node has room for it.
func (st *stream) admit(b *batch) (admitted bool) {
	now := time.Now()
	if b.tag != 0 {
		b.deadline = st.clock.sentAt(b.sentAtMs, now).Add(cluster.SendingLife)
	}
	if b.refused != nil {
		return true
	}
	if b.arrival, admitted = st.server.backlog.arrive(now, b.awaitedUntil); !admitted {
		st.server.refused.Add(int64(len(b.encoded)))
	}
	return admitted
}

// refuse answers a frame with an error that is no fault of its checks.
func (st *stream) refuse(id uint64, why string) {
	st.send(&weirv1.CheckStreamResponse{Id: id, Error: &weirv1.Error{Message: why}})
}

func (st *stream) worker() {
	for b := range st.work {
		st.answer(b)
	}
}

func (st *stream) answer(b *batch) {
	defer st.inFlight.Done()
	id := b.id
	// Ending the stream would only have the frame sent again, to panic again.
	defer st.server.recoverPanic(func(error) { st.refuse(id, internalError) })
	if b.refused != nil {
		st.send(&weirv1.CheckStreamResponse{Id: id, Error: convert.Error(b.refused)})
		return
	}
	ctx := st.wire.Context()
	if !b.awaitedUntil.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, b.awaitedUntil)
		defer cancel()
	}
	err := st.server.inTime(ctx, &b.arrival, len(b.encoded), func() error {
		if b.overdue() {
			return errOverdue
		}
		return convert.Status(b.decide(ctx, st.server.node))
	})
	switch {
	case status.Code(err) == codes.DeadlineExceeded:
		st.refuse(id, "the frame was not decided within its timeout_ms")
	case err != nil:
		st.end(err)
	case b.cutShort():
		st.end(errOverdue)
	default:
		st.send(&weirv1.CheckStreamResponse{Id: id, Results: b.results})
		b.release() // SendMsg has encoded the results.
	}
}

func (st *stream) send(response *weirv1.CheckStreamResponse) {
	st.sending.Lock()
	defer st.sending.Unlock()
	if err := st.wire.SendMsg(response); err != nil {
		st.end(err)
	}
}

func (st *stream) end(reason error) {
	select {
	case st.ended <- reason:
	default:
	}
}

// begin reports whether a frame may still be decided. If so, finish waits for it.
func (st *stream) begin() bool {
	st.mu.Lock()
	defer st.mu.Unlock()
	if !st.closed {
		st.inFlight.Add(1)
	}
	return !st.closed
}

func (st *stream) finish() {
	st.mu.Lock()
	st.closed = true
	st.mu.Unlock()
	st.inFlight.Wait()
}

package call

import (
	"context"
	"fmt"
	"slices"
	"time"
)

const (
	maxIdlePerAddr = 4
	// maxIdle bounds the streams kept for all addresses, those of departed
	// nodes among them. The oldest gives way.
	maxIdle = 256
	// probePatience is how long an idle stream may take to prove itself. A host
	// that vanished resets nothing, so only silence shows it.
	probePatience = 250 * time.Millisecond
)

// RemoteError is the text of an error that the other node's handler returned.
type RemoteError string

func (e RemoteError) Error() string { return string(e) }

type idleStream struct {
	Stream
	addr string
}

// Call asks the node at addr and waits for its response. The error is a
// RemoteError if the node answered with one.
func (b *Switchboard) Call(ctx context.Context, addr string, method Method, body []byte) ([]byte, error) {
	return b.ask(ctx, addr, message{kind: request, method: method, body: body}, b.open)
}

// CallUnprobed is Call in one round trip, for a caller on a long link that tries
// again by itself: it fails if the idle stream that it takes has died.
func (b *Switchboard) CallUnprobed(ctx context.Context, addr string, method Method, body []byte) ([]byte, error) {
	return b.ask(ctx, addr, message{kind: request, method: method, body: body}, b.openUnprobed)
}

type opener func(ctx context.Context, addr string) (Stream, error)

func (b *Switchboard) ask(ctx context.Context, addr string, m message, open opener) ([]byte, error) {
	if len(m.body) > MaxMessageBytes {
		return nil, ErrTooLarge
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(b.life, func() { cancel(ErrClosed) })()

	b.calls.Add(1)
	reply, err := b.call(ctx, addr, m, open)
	if err != nil {
		b.failed.Add(1)
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		return nil, fmt.Errorf("calling %s: %w", addr, err)
	}
	if reply.kind == failure {
		return nil, RemoteError(reply.body)
	}
	return reply.body, nil
}

func (b *Switchboard) call(ctx context.Context, addr string, m message, open opener) (message, error) {
	if b.life.Err() != nil {
		return message{}, ErrClosed
	}
	if err := ctx.Err(); err != nil {
		return message{}, err
	}
	s, err := open(ctx, addr)
	if err != nil {
		return message{}, err
	}
	reply, reusable, err := exchange(ctx, s, m)
	if reusable {
		b.rest(addr, s)
	}
	return reply, err
}

// open returns an idle stream that has just answered a probe, or else a new
// one. The probe costs a round trip, and spares us guessing whether a request
// on a dead stream was read.
func (b *Switchboard) open(ctx context.Context, addr string) (Stream, error) {
	if s := b.takeIdle(addr); s != nil {
		patience, cancel := context.WithTimeout(ctx, probePatience)
		defer cancel()
		if _, works, _ := exchange(patience, s, message{kind: probe}); works {
			return s, nil
		}
		b.stale.Add(1)
		for s := b.takeIdle(addr); s != nil; s = b.takeIdle(addr) {
			_ = s.Close() // It is older still.
		}
	}
	return b.dial(ctx, addr)
}

func (b *Switchboard) openUnprobed(ctx context.Context, addr string) (Stream, error) {
	if s := b.takeIdle(addr); s != nil {
		return s, nil
	}
	return b.dial(ctx, addr)
}

// exchange sends a message and reads the reply. It closes the stream unless it is reusable.
func exchange(ctx context.Context, s Stream, m message) (reply message, reusable bool, err error) {
	keep := closeWith(ctx, s)
	if err = send(s, m); err == nil {
		reply, err = receive(s)
	}
	if err == nil && (reply.kind == request || (reply.kind == probe) != (m.kind == probe)) {
		err = errMalformed
	}
	if reusable = keep() && err == nil; !reusable {
		_ = s.Close()
	}
	return reply, reusable, err
}

// takeIdle removes the most recently used stream to addr, if there is one.
func (b *Switchboard) takeIdle(addr string) Stream {
	b.mu.Lock()
	defer b.mu.Unlock()
	for i, s := range slices.Backward(b.idle) {
		if s.addr == addr {
			b.idle = slices.Delete(b.idle, i, i+1)
			return s.Stream
		}
	}
	return nil
}

// rest keeps a stream for a later call, if there is room.
func (b *Switchboard) rest(addr string, s Stream) {
	b.mu.Lock()
	kept := 0
	for _, other := range b.idle {
		if other.addr == addr {
			kept++
		}
	}
	surplus := s
	if kept < maxIdlePerAddr && b.life.Err() == nil {
		b.idle, surplus = append(b.idle, idleStream{s, addr}), nil
		if len(b.idle) > maxIdle {
			surplus = b.idle[0].Stream
			b.idle = slices.Delete(b.idle, 0, 1)
		}
	}
	b.mu.Unlock()
	if surplus != nil {
		_ = surplus.Close()
	}
}

package call

import (
	"context"
	"fmt"
)

// maxServed bounds the streams served at once. Further ones are closed.
const maxServed = 4096

// Serve answers the calls on an accepted stream. It returns, having closed the
// stream, when that ends or the switchboard closes.
func (b *Switchboard) Serve(s Stream) {
	defer func() { _ = s.Close() }()
	if !b.admit() {
		return
	}
	defer b.release()
	ctx, cancel := context.WithCancel(b.life)
	defer cancel()
	closeWith(ctx, s)

	// Reading goes on during a call, which is how a handler learns that its caller has left.
	incoming := make(chan message)
	go func() {
		defer close(incoming)
		defer cancel()
		for {
			m, err := receive(s)
			if err != nil || m.kind > request {
				return
			}
			incoming <- m
		}
	}()
	for m := range incoming {
		if ctx.Err() == nil && send(s, b.answer(ctx, m)) != nil {
			cancel()
		}
	}
}

func (b *Switchboard) admit() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.life.Err() != nil {
		return false
	}
	if b.served == maxServed {
		b.refused.Add(1)
		return false
	}
	b.served++
	b.serving.Add(1)
	return true
}

func (b *Switchboard) release() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.served--
	b.serving.Done()
}

func (b *Switchboard) answer(ctx context.Context, m message) message {
	if m.kind == probe {
		return message{kind: probe}
	}
	b.mu.Lock()
	handler := b.handlers[m.method]
	b.mu.Unlock()
	if handler == nil {
		return message{kind: failure, body: fmt.Appendf(nil, "the other node does not know method %d; it may run an older version", m.method)}
	}
	body, err := handler(ctx, m.body)
	if err == nil && len(body) > MaxMessageBytes {
		err = ErrTooLarge
	}
	if err != nil {
		return message{kind: failure, body: []byte(err.Error())}
	}
	return message{kind: response, body: body}
}

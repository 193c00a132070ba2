// Package call carries requests and responses between nodes, on streams of
// their own, so that a slow or large call never delays a decision.
//
// A stream carries one call at a time. A request is sent once and never again:
// a call that fails may or may not have run, but has not run twice.
package call

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
)

// Stream has the methods and the contract of cluster.Stream.
type Stream interface {
	Send(frames ...[]byte) error
	Receive(buf []byte) ([]byte, error)
	Close() error
}

// Handler answers a request, which it may keep. Its context ends when the
// caller gives up or the switchboard closes.
type Handler = func(ctx context.Context, request []byte) ([]byte, error)

// ErrClosed reports a call that met Close.
var ErrClosed = errors.New("the node is closed")

// Switchboard makes and answers calls. Any goroutine may call its methods.
type Switchboard struct {
	dial func(ctx context.Context, addr string) (Stream, error)
	// life ends with Close.
	life context.Context
	end  context.CancelFunc

	mu       sync.Mutex
	handlers map[Method]Handler
	idle     []idleStream // oldest first
	served   int
	serving  sync.WaitGroup

	calls, failed, stale, refused atomic.Uint64
}

// Stats are totals since New.
type Stats struct {
	// Calls were made from here, and Failed of them got no response.
	Calls, Failed uint64
	// Stale streams had died while idle.
	Stale uint64
	// Refused streams came while too many were being served.
	Refused uint64
}

// New returns a switchboard that opens its streams with dial. The other side
// must pass them to Serve.
func New(dial func(ctx context.Context, addr string) (Stream, error)) *Switchboard {
	life, end := context.WithCancel(context.Background())
	return &Switchboard{dial: dial, life: life, end: end, handlers: map[Method]Handler{}}
}

// Handle sets the handler of a method.
func (b *Switchboard) Handle(method Method, handler Handler) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.handlers[method] = handler
}

// Stats returns the totals.
func (b *Switchboard) Stats() Stats {
	return Stats{Calls: b.calls.Load(), Failed: b.failed.Load(), Stale: b.stale.Load(), Refused: b.refused.Load()}
}

// Close fails the calls under way, closes every stream and waits for the handlers.
func (b *Switchboard) Close() {
	b.mu.Lock()
	b.end()
	idle := b.idle
	b.idle = nil
	b.mu.Unlock()
	for _, s := range idle {
		_ = s.Close()
	}
	b.serving.Wait()
}

// closeWith closes a stream when ctx ends, unless keep is called and returns true.
func closeWith(ctx context.Context, s Stream) (keep func() bool) {
	return context.AfterFunc(ctx, func() { _ = s.Close() })
}

package web

import (
	"context"
	"errors"
	"log"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// Server is an HTTP server with time-outs and size limits.
type Server struct {
	http   *http.Server
	stop   context.CancelFunc
	panics *atomic.Uint64
}

// connection is what a request knows of the connection that it came on.
type connection struct {
	// retireAt is zero for never.
	retireAt time.Time
	stopping <-chan struct{}
}

type connectionKey struct{}

func connectionOf(r *http.Request) connection {
	c, _ := r.Context().Value(connectionKey{}).(connection)
	return c
}

// NewServer returns a server that is not serving yet. A connection is closed
// after its first answer past about maxAge; 0 means never.
func NewServer(handler http.Handler, logger *slog.Logger, maxAge time.Duration) *Server {
	stopping, stop := context.WithCancel(context.Background())
	panics := new(atomic.Uint64)
	return &Server{stop: stop, panics: panics, http: &http.Server{
		Handler:           recovering(retiring(handler), logger, panics),
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       10 * time.Second,
		WriteTimeout:      20 * time.Second,
		// Longer than proxies keep an idle connection, so that they close it first.
		IdleTimeout:    150 * time.Second,
		MaxHeaderBytes: 64 << 10,
		HTTP2:          &http.HTTP2Config{WriteByteTimeout: 20 * time.Second},
		ErrorLog:       log.New(&connectionLog{logger, rate.Sometimes{First: 10, Interval: 10 * time.Second}}, "", 0),
		ConnContext: func(ctx context.Context, _ net.Conn) context.Context {
			c := connection{stopping: stopping.Done()}
			if maxAge > 0 {
				// Spread out, so that connections opened together do not close together.
				c.retireAt = time.Now().Add(maxAge - rand.N(maxAge/10+1))
			}
			return context.WithValue(ctx, connectionKey{}, c)
		},
	}}
}

// Panics counts the requests whose handler panicked.
func (s *Server) Panics() uint64 { return s.panics.Load() }

// Serve answers requests on listener, and returns nil after Shutdown.
func (s *Server) Serve(listener net.Listener) error {
	if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// Shutdown takes no more requests, and finishes those that have begun. When
// ctx ends it cuts them off.
func (s *Server) Shutdown(ctx context.Context) error {
	s.stop()
	return errors.Join(s.http.Shutdown(ctx), s.http.Close())
}

// Stopping is closed when the request's server shuts down. An endless answer
// ends then, and meanwhile renews its write deadline with an http.ResponseController.
func Stopping(r *http.Request) <-chan struct{} { return connectionOf(r).stopping }

// connectionLog passes on a few of net/http's complaints, which any caller can cause.
type connectionLog struct {
	logger *slog.Logger
	pace   rate.Sometimes
}

func (l *connectionLog) Write(line []byte) (int, error) {
	l.pace.Do(func() { l.logger.Warn("trouble with a connection", "detail", strings.TrimSpace(string(line))) })
	return len(line), nil
}

func retiring(handler http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if at := connectionOf(r).retireAt; !at.IsZero() && time.Now().After(at) {
			w.Header().Set("Connection", "close") // HTTP/2 turns this into a GOAWAY.
		}
		handler.ServeHTTP(w, r)
	}
}

func recovering(handler http.Handler, logger *slog.Logger, panics *atomic.Uint64) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		defer func() {
			if cause := recover(); cause != nil {
				panics.Add(1)
				logger.Error("panic in an HTTP handler", "route", r.Pattern, "panic", cause, "stack", string(debug.Stack()))
				Refuse(w, http.StatusInternalServerError, "internal error; the node's log has the details")
			}
		}()
		handler.ServeHTTP(w, r)
	}
}

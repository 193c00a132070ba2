// Package web holds what the HTTP and admin listeners share: limits, panic
// recovery, and the form of answers and errors.
package web

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"time"

	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/transport/weirv1"
)

// Server is an HTTP server with time-outs and size limits.
type Server struct {
	http *http.Server
}

// NewServer returns a server that is not serving yet.
func NewServer(handler http.Handler, logger *slog.Logger) *Server {
	return &Server{&http.Server{
		Handler:           recovering(handler, logger),
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       10 * time.Second,
		WriteTimeout:      20 * time.Second,
		// Longer than proxies keep an idle connection, so that they close it first.
		IdleTimeout:    150 * time.Second,
		MaxHeaderBytes: 64 << 10,
		ErrorLog:       slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
	}}
}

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
	return errors.Join(s.http.Shutdown(ctx), s.http.Close())
}

func recovering(handler http.Handler, logger *slog.Logger) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() {
			if cause := recover(); cause != nil {
				logger.Error("panic in an HTTP handler", "route", r.Pattern, "panic", cause, "stack", string(debug.Stack()))
				WriteJSON(w, http.StatusInternalServerError, errorBody{Error: "internal error; the node's log has the details"})
			}
		}()
		handler.ServeHTTP(w, r)
	})
}

// ReadBody reads a request's body, of up to 1 MiB. If it cannot, it answers the
// request and reports false.
func ReadBody(w http.ResponseWriter, r *http.Request) ([]byte, bool) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, weirv1.MaxRequestBytes))
	if err == nil {
		return body, true
	}
	status, problem := http.StatusBadRequest, "ended early"
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		status, problem = http.StatusRequestEntityTooLarge, "must not be larger than 1 MiB"
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		status, problem = http.StatusRequestTimeout, "did not arrive in time"
	}
	WriteJSON(w, status, errorBody{Error: "body: " + problem, Field: "body"})
	return nil, false
}

// WriteJSON answers with a status and a JSON body.
func WriteJSON(w http.ResponseWriter, status int, body any) {
	header := w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // It fails only when the caller has gone.
}

type errorBody struct {
	Error string `json:"error"`
	Field string `json:"field,omitempty"`
}

// WriteError answers with an error of the engine: 400 for bad input, else 503.
func WriteError(w http.ResponseWriter, err error) {
	if input, ok := errors.AsType[*cluster.InputError](err); ok {
		WriteJSON(w, http.StatusBadRequest, errorBody{Error: input.Error(), Field: input.Field})
		return
	}
	WriteJSON(w, http.StatusServiceUnavailable, errorBody{Error: err.Error()})
}

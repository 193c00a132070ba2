package grpcapi

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	"github.com/weir-limiter/weir/internal/convert"
)

// An overloaded node refuses calls unread. An answer by on_failure costs half as much
// as a decision, so at twice its capacity a node that gave those would decide nothing.

const overloaded = "the node is overloaded, and could not answer within the deadline"

var errOverloaded = status.Error(codes.ResourceExhausted, overloaded)

type arrivalKey struct{}

// Guard sets a function that sees each call first and may refuse it, before Serve.
func (s *Server) Guard(guard tap.ServerInHandle) { s.guard = guard }

// Unread counts the checks that were refused for overload, and those whose caller
// gave up before they were read. A unary call counts as one, whatever it held.
func (s *Server) Unread() (refused, abandoned int64) { return s.refused.Load(), s.abandoned.Load() }

// arrive runs on a connection's reader, as soon as a call's headers are in.
func (s *Server) arrive(ctx context.Context, call *tap.Info) (_ context.Context, err error) {
	if s.guard != nil {
		if ctx, err = s.guard(ctx, call); err != nil {
			return ctx, err
		}
	}
	deadline, set := ctx.Deadline()
	if !set || !s.deciding[call.FullMethodName] {
		return ctx, nil
	}
	if err := ctx.Err(); err != nil { // No handler would run, to give its place back.
		s.abandoned.Add(1)
		return ctx, convert.Status(err)
	}
	switch a, admitted := s.backlog.arrive(time.Now(), deadline); {
	case !admitted:
		s.refused.Add(1)
		return ctx, errOverloaded
	case a.timeout != 0:
		return context.WithValue(ctx, arrivalKey{}, new(a)), nil
	}
	return ctx, nil
}

// inTime does the work of a call or a frame, unless its caller has given up. a may be nil.
func (s *Server) inTime(ctx context.Context, a *arrival, checks int, work func() error) error {
	if a != nil {
		s.backlog.start(time.Now(), a)
		defer func() { s.backlog.end(time.Now(), a, ctx.Err() != nil) }()
	}
	if err := ctx.Err(); err != nil {
		s.abandoned.Add(int64(checks))
		return convert.Status(err)
	}
	return work()
}

// Package rls serves Envoy's rate limit service, version 3, over gRPC and as
// envoyproxy/ratelimit's /json endpoint.
//
// A domain from the rule files behaves as it does in envoyproxy/ratelimit. In
// the domain "weir", descriptors are keys of the node's own policies.
package rls

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/internal/sized"
	"github.com/weir-limiter/weir/policy/envoy"
)

// Limiter decides checks. A *cluster.Node is one.
type Limiter interface {
	CheckBatch(ctx context.Context, checks []cluster.Check, answers []cluster.Answer) error
}

// Options are the switches of envoyproxy/ratelimit that change its answers.
type Options struct {
	// Shadow makes every overall code OK. The statuses still tell the truth.
	Shadow bool
	// Quota puts every descriptor of the rule files' domains in quota mode.
	Quota bool
	// DynamicMetadata returns the request, and the metadata of the rules that passed.
	DynamicMetadata bool
	// Headers asks Envoy to add three headers to its response, about the
	// descriptor that is closest to its limit.
	Headers bool
	// The names of those headers default to RateLimit-Limit, RateLimit-Remaining
	// and RateLimit-Reset.
	LimitHeader, RemainingHeader, ResetHeader string
}

// Service answers rate limit requests. It is safe for concurrent use.
type Service struct {
	limiter Limiter
	options Options
	rules   atomic.Pointer[envoy.Rules]
	calls   sized.Pool[call]
}

// New returns a service that knows only the domain "weir" until it is given rules.
func New(limiter Limiter, options Options) *Service {
	options.LimitHeader = cmp.Or(options.LimitHeader, "RateLimit-Limit")
	options.RemainingHeader = cmp.Or(options.RemainingHeader, "RateLimit-Remaining")
	options.ResetHeader = cmp.Or(options.ResetHeader, "RateLimit-Reset")
	return &Service{limiter: limiter, options: options}
}

// SetRules replaces the rules. Counters are kept.
func (s *Service) SetRules(rules *envoy.Rules) { s.rules.Store(rules) }

// These have the code and the text that envoyproxy/ratelimit gives them.
var (
	errNoDomain      = status.Error(codes.Unknown, "rate limit domain must not be empty")
	errNoDescriptors = status.Error(codes.Unknown, "rate limit descriptor list must not be empty")
)

// answer decides an encoded RateLimitRequest. Its errors are gRPC statuses.
func (s *Service) answer(ctx context.Context, wire []byte) (*rlsv3.RateLimitResponse, error) {
	c := s.calls.Get(len(wire))
	if c == nil {
		c = new(call)
	}
	if err := c.decode(wire); err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	var err error
	switch {
	case c.domain == "":
		return nil, errNoDomain
	case len(c.descriptors) == 0:
		return nil, errNoDescriptors
	case c.domain == envoy.NativeDomain:
		err = c.decideByPolicies(ctx, s.limiter)
	default:
		err = c.decideByRules(ctx, s.limiter, s.rules.Load().Domain(c.domain), s.options.Quota)
	}
	if err != nil {
		return nil, toStatus(err)
	}
	response := c.respond(&s.options)
	if len(wire) <= maxPooledRequest {
		c.reset()
		s.calls.Put(len(wire), c)
	}
	return response, nil
}

// maxPooledRequest keeps the memory that a huge request needed out of the pool.
const maxPooledRequest = 64 << 10

func toStatus(err error) error {
	if _, bad := errors.AsType[*cluster.InputError](err); bad {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return status.FromContextError(err).Err()
	}
	return status.Error(codes.Unavailable, err.Error())
}

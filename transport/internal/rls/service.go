// Package rls serves Envoy's rate limit service, version 3, over gRPC and as
// envoyproxy/ratelimit's /json endpoint.
//
// A domain from the rule files behaves as it does in envoyproxy/ratelimit. In
// the domain "weir", descriptors are keys of the node's own policies.
package rls

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/internal/convert"
	"github.com/weir-limiter/weir/internal/envoyrules"
	"github.com/weir-limiter/weir/internal/sized"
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
	// RequestHeaders asks for the same three on the request that Envoy forwards.
	RequestHeaders                                                 bool
	RequestLimitHeader, RequestRemainingHeader, RequestResetHeader string
	// UnitHeaders adds a limit and what remains of it to the response, for each unit of time.
	UnitHeaders bool
	// AwaitRules fails the calls that need rules until there are some, so that
	// Envoy's failure mode decides.
	AwaitRules bool
}

// Service answers rate limit requests. It is safe for concurrent use.
type Service struct {
	limiter Limiter
	options Options
	rules   atomic.Pointer[envoyrules.Rules]
	calls   sized.Pool[call]
	logger  *slog.Logger
	// logPace keeps a broken Envoy from filling the log.
	logPace rate.Sometimes

	failed, refused, unknownDomain, withoutClient atomic.Int64
}

// Stats counts what no limit decided.
type Stats struct {
	// Failed calls ended in an error, for which Envoy lets a request pass. Those
	// whose caller had given up are not among them.
	Failed int64
	// Refused calls were denied as malformed.
	Refused int64
	// UnknownDomain calls passed, since no rule file has their domain.
	UnknownDomain int64
	// WithoutClient calls passed, since none of their descriptors in the domain "weir" named a client.
	WithoutClient int64
}

// Stats returns the totals since the start.
func (s *Service) Stats() Stats {
	return Stats{s.failed.Load(), s.refused.Load(), s.unknownDomain.Load(), s.withoutClient.Load()}
}

// New returns a service that knows only the domain "weir" until it is given rules.
func New(limiter Limiter, logger *slog.Logger, options Options) *Service {
	return &Service{limiter: limiter, options: options, logger: logger, logPace: rate.Sometimes{Interval: time.Minute}}
}

// SetRules replaces the rules. Counters are kept.
func (s *Service) SetRules(rules *envoyrules.Rules) { s.rules.Store(rules) }

// Rules returns those in force, or nil before the first.
func (s *Service) Rules() *envoyrules.Rules { return s.rules.Load() }

// These have the code and the text that envoyproxy/ratelimit gives them.
var (
	errNoDomain      = status.Error(codes.Unknown, "rate limit domain must not be empty")
	errNoDescriptors = status.Error(codes.Unknown, "rate limit descriptor list must not be empty")
	errNoRules       = status.Error(codes.Unknown, "no rate limit configuration loaded")
)

// answer takes a RateLimitRequest and returns a RateLimitResponse, both encoded. Its errors are gRPC statuses.
func (s *Service) answer(ctx context.Context, wire []byte) ([]byte, error) {
	c := s.calls.Get(len(wire))
	if c == nil {
		c = new(call)
	}
	if err := s.decide(ctx, c, wire); err != nil {
		return nil, s.fail(err)
	}
	if c.refusal != "" {
		s.refused.Add(1)
	}
	if c.withoutClient {
		s.withoutClient.Add(1)
	}
	response, err := c.respond(&s.options)
	if err != nil {
		return nil, s.fail(status.Error(codes.Internal, err.Error()))
	}
	if len(wire) <= maxPooledRequest {
		c.reset()
		s.calls.Put(len(wire), c)
	}
	return response, nil
}

func (s *Service) decide(ctx context.Context, c *call, wire []byte) error {
	switch err := c.decode(wire); {
	case errors.Is(err, errTooManyDescriptors):
		c.refuse(err.Error())
		return nil
	case err != nil:
		return status.Error(codes.InvalidArgument, err.Error())
	case c.domain == "":
		return errNoDomain
	case len(c.descriptors) == 0:
		return errNoDescriptors
	case c.domain == envoyrules.NativeDomain:
		return convert.Status(c.decideByPolicies(ctx, s.limiter))
	}
	rules := s.rules.Load()
	if rules == nil && s.options.AwaitRules {
		return errNoRules
	}
	domain := rules.Domain(c.domain)
	if domain == nil {
		s.unknownDomain.Add(1)
	}
	return convert.Status(c.decideByRules(ctx, s.limiter, domain, s.options.Quota))
}

// fail counts and logs an error, and returns it.
func (s *Service) fail(err error) error {
	if code := status.Code(err); code != codes.Canceled && code != codes.DeadlineExceeded {
		s.failed.Add(1)
		s.logPace.Do(func() { s.logger.Warn("Envoy's call failed, so it may let the request pass", "error", err) })
	}
	return err
}

// maxPooledRequest keeps the memory that a huge request needed out of the pool.
const maxPooledRequest = 64 << 10

// IsCounter says whether an id has the form "domain|key=value", in a domain of the rules in force.
func (s *Service) IsCounter(id string) bool {
	domain, entries, _ := strings.Cut(id, "|")
	return strings.Contains(entries, "=") && s.rules.Load().Domain(domain) != nil
}

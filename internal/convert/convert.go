// Package convert translates between the messages of the API and the engine's
// checks and answers. gRPC and HTTP both use it, and so mean the same.
package convert

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weir-limiter/weir/algorithms"
	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/transport/weirv1"
)

// InsideEachKey is the problem with a field of a key that stands beside keys.
const InsideEachKey = "must stand inside each key when keys is given"

// Check builds the engine's check, with its keys appended to keys. It refuses
// only what the engine has no way to express; the engine validates the rest.
func Check(req *weirv1.CheckRequest, keys []cluster.Key) (cluster.Check, *cluster.InputError) {
	mode, ok := parseMode(req.Mode)
	if !ok {
		return cluster.Check{}, &cluster.InputError{Field: "mode", Problem: "must be " + algorithms.ModeNames}
	}
	request, err := requestOf(req)
	if err != nil {
		return cluster.Check{}, err
	}
	if len(req.Keys) == 0 {
		keys = append(keys, cluster.Key{
			ClientID: req.ClientId, Resource: req.Resource, IsPath: req.ResourceIsPath, Dimension: req.Dimension, Tier: req.Tier, Cost: req.Cost,
			Costs: req.Costs, Limits: limitsOf(req.Limits), Request: request,
		})
	} else if field := firstKeyField(req); field != "" {
		return cluster.Check{}, &cluster.InputError{Field: field, Problem: InsideEachKey}
	}
	for _, key := range req.Keys {
		keys = append(keys, cluster.Key{
			ClientID: key.ClientId, Resource: key.Resource, IsPath: key.ResourceIsPath, Dimension: key.Dimension, Tier: key.Tier, Cost: key.Cost,
			Costs: key.Costs, Limits: limitsOf(key.Limits),
		})
	}
	return cluster.Check{Keys: keys, Mode: mode, RequestID: req.RequestId, TTLMs: req.TtlMs, ReserveAs: req.ReserveAs}, nil
}

// TooMany is the error for a list that a decoder gave up on, to keep its work bounded.
func TooMany(field string, most int) *cluster.InputError {
	return &cluster.InputError{Field: field, Problem: fmt.Sprintf("must not be more than %d", most)}
}

func parseMode(name string) (algorithms.Mode, bool) {
	name = cmp.Or(name, "charge")
	for mode := algorithms.Charge; mode <= algorithms.Renew; mode++ {
		if mode.String() == name {
			return mode, true
		}
	}
	return 0, false
}

// firstKeyField names a field of a key that is set on the request itself, if any is.
func firstKeyField(req *weirv1.CheckRequest) string {
	switch {
	case req.ClientId != "":
		return "client_id"
	case req.Resource != "":
		return "resource"
	case req.ResourceIsPath:
		return "resource_is_path"
	case req.Dimension != "":
		return "dimension"
	case req.Tier != "":
		return "tier"
	case req.Cost != nil:
		return "cost"
	case len(req.Costs) > 0:
		return "costs"
	case len(req.Limits) > 0:
		return "limits"
	}
	return ""
}

// Answer overwrites out with answer, reusing the entries of out.Limits.
func Answer(answer *cluster.Answer, out *weirv1.CheckResponse) {
	limits := out.Limits
	if answer.Err != nil {
		*out = weirv1.CheckResponse{Limits: limits[:0], Error: Error(answer.Err)}
		return
	}
	*out = weirv1.CheckResponse{
		Allowed: answer.Allowed, Reason: string(answer.Reason), Policy: answer.Policy, Rule: answer.Rule,
		Limit: answer.Limit, Remaining: answer.Remaining, ResetAtUnix: answer.ResetAtUnix, RetryAfterMs: answer.RetryAfterMs,
		Degraded: answer.Degraded, AsOfUnixMs: answer.AsOfUnixMs, ShadowDenied: answer.ShadowDenied, Reserved: answer.Reserved,
		Limits: Resize(limits, len(answer.Limits)),
	}
	if reason := answer.DegradedReason(); reason != "" {
		out.DegradedReason, out.Confidence = reason, "low"
	}
	for i := range answer.Limits {
		l := &answer.Limits[i]
		*out.Limits[i] = weirv1.LimitStatus{
			Name: l.Name, Policy: l.Policy, Rule: l.Rule, Key: int32(l.Key), Allowed: l.Allowed, Shadow: l.Shadow,
			Limit: l.Limit, Remaining: l.Remaining, ResetAtUnix: l.ResetAtUnix,
			ResetAfterMs: l.ResetAfterMs, RetryAfterMs: l.RetryAfterMs, WindowMs: l.WindowMs,
		}
	}
}

// Error is the message for a refusal.
func Error(err *cluster.InputError) *weirv1.Error {
	return &weirv1.Error{Field: err.Field, Message: err.Error()}
}

// Resize returns n messages, none nil. It reuses those that list has or had.
func Resize[M any](list []*M, n int) []*M {
	list = slices.Grow(list[:0], n)[:n]
	for i := range list {
		if list[i] == nil {
			list[i] = new(M)
		}
	}
	return list
}

// Status turns an error of the engine into gRPC's. Nil stays nil.
func Status(err error) error {
	if err == nil {
		return nil
	}
	if input, ok := errors.AsType[*cluster.InputError](err); ok {
		return status.Error(codes.InvalidArgument, input.Error())
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return status.FromContextError(err).Err()
	}
	return status.Error(codes.Unavailable, err.Error())
}

// DegradedKey is where Envoy's dynamic metadata has an answer's Degradation.
const DegradedKey = "degraded"

package driver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	commonv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/weir-limiter/weir/algorithms"
	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/internal/convert"
	"github.com/weir-limiter/weir/loadtest/internal/load"
)

var (
	errNotInRLS  = errors.New("over the rls API the load test sends only charges, with no request_id, reserve_as, costs or limits")
	errNoRLSCode = errors.New("the answer is neither OK nor OVER_LIMIT")
)

// rlsCaller calls Envoy's rate limit service, in the domain weir.
func rlsCaller(conn *grpc.ClientConn) load.Caller {
	service := rlsv3.NewRateLimitServiceClient(conn)
	request := &rlsv3.RateLimitRequest{Domain: "weir"}
	var descriptors []*commonv3.RateLimitDescriptor
	return func(ctx context.Context, checks []cluster.Check, outcomes []load.Outcome) error {
		check := &checks[0]
		if check.Mode != algorithms.Charge || check.RequestID != "" || check.ReserveAs != "" || slices.ContainsFunc(check.Keys, hasCostsOrLimits) {
			outcomes[0] = load.Outcome{Err: errNotInRLS}
			return nil
		}
		for i := range check.Keys {
			if i == len(descriptors) {
				descriptors = append(descriptors, new(commonv3.RateLimitDescriptor))
			}
			describe(descriptors[i], &check.Keys[i])
		}
		request.Descriptors = descriptors[:len(check.Keys)]
		response, err := service.ShouldRateLimit(ctx, request)
		if err == nil {
			outcomes[0] = rlsOutcome(response)
			markDegraded(&outcomes[0], response, !slices.ContainsFunc(response.Statuses, deniesByALimit))
		}
		return err
	}
}

func hasCostsOrLimits(key cluster.Key) bool { return len(key.Costs) > 0 || len(key.Limits) > 0 }

func describe(d *commonv3.RateLimitDescriptor, key *cluster.Key) {
	d.Entries, d.HitsAddend = d.Entries[:0], nil
	if r := key.Request; r != nil {
		addEntry(d, "rules", "1")
		addEntry(d, "method", r.Method)
		addEntry(d, "host", r.Host)
		addEntry(d, "path", r.Path)
		addEntry(d, "remote_address", r.Address)
		for _, h := range r.Headers {
			addEntry(d, "header:"+h.Name, h.Value)
		}
	}
	resource := "resource"
	if key.IsPath {
		resource = "path"
	}
	addEntry(d, "client_id", key.ClientID)
	addEntry(d, resource, key.Resource)
	addEntry(d, "dimension", key.Dimension)
	addEntry(d, "tier", key.Tier)
	if key.Cost != nil {
		d.HitsAddend = wrapperspb.UInt64(uint64(*key.Cost))
	}
}

// addEntry leaves out an empty value, and reuses the entries of earlier calls.
func addEntry(d *commonv3.RateLimitDescriptor, key, value string) {
	if value == "" {
		return
	}
	last := len(d.Entries)
	d.Entries = slices.Grow(d.Entries, 1)[:last+1]
	if d.Entries[last] == nil {
		d.Entries[last] = new(commonv3.RateLimitDescriptor_Entry)
	}
	d.Entries[last].Key, d.Entries[last].Value = key, value
}

func rlsOutcome(response *rlsv3.RateLimitResponse) load.Outcome {
	switch response.OverallCode {
	case rlsv3.RateLimitResponse_OK:
		return load.Outcome{Allowed: true}
	case rlsv3.RateLimitResponse_UNKNOWN:
		return load.Outcome{Err: errNoRLSCode}
	}
	return load.Outcome{WaitMs: rlsWaitMs(response)}
}

// markDegraded applies weir's mark, which is on a whole call. on_failure cannot have decided a check that has a limit's figures.
func markDegraded(outcome *load.Outcome, response *rlsv3.RateLimitResponse, mayBeUndecided bool) {
	why := response.DynamicMetadata.GetFields()[convert.DegradedKey].GetStringValue()
	outcome.Degraded, outcome.Unavailable = why != "", mayBeUndecided && why == string(cluster.ReasonUnavailable)
}

func deniesByALimit(status *rlsv3.RateLimitResponse_DescriptorStatus) bool {
	return status.Code == rlsv3.RateLimitResponse_OVER_LIMIT && status.CurrentLimit != nil
}

// rlsWaitMs is the least wait that rounds up to the answer's Retry-After. A
// denial by on_failure has one too, but names no limit and promises nothing.
func rlsWaitMs(response *rlsv3.RateLimitResponse) int64 {
	if len(response.Statuses) == 0 || response.Statuses[0].CurrentLimit == nil {
		return 0
	}
	for _, header := range response.ResponseHeadersToAdd {
		if strings.EqualFold(header.Key, "Retry-After") {
			seconds, _ := strconv.ParseInt(header.Value, 10, 32)
			return max(0, (seconds-1)*1000)
		}
	}
	return 0
}

// RLSDomain is any server of Envoy's rate limit service, in a domain of its
// rules. Each check is one descriptor, with the one entry client_id and a cost of 1.
func RLSDomain(domain string) API {
	api := RLS
	api.MaxBatch = cluster.MaxBatch
	api.Dial = OverGRPC(func(conn *grpc.ClientConn) load.Caller { return domainCaller(conn, domain) })
	return api
}

func domainCaller(conn *grpc.ClientConn, domain string) load.Caller {
	service := rlsv3.NewRateLimitServiceClient(conn)
	request := &rlsv3.RateLimitRequest{Domain: domain}
	var descriptors []*commonv3.RateLimitDescriptor
	return func(ctx context.Context, checks []cluster.Check, outcomes []load.Outcome) error {
		for i := range checks {
			if i == len(descriptors) {
				descriptors = append(descriptors, &commonv3.RateLimitDescriptor{Entries: []*commonv3.RateLimitDescriptor_Entry{{Key: "client_id"}}})
			}
			descriptors[i].Entries[0].Value = checks[i].Keys[0].ClientID
		}
		request.Descriptors = descriptors[:len(checks)]
		response, err := service.ShouldRateLimit(ctx, request)
		if err != nil {
			return err
		}
		if len(response.Statuses) != len(checks) {
			return fmt.Errorf("got %d statuses for %d descriptors", len(response.Statuses), len(checks))
		}
		for i, status := range response.Statuses {
			outcomes[i] = statusOutcome(status)
			markDegraded(&outcomes[i], response, status.CurrentLimit == nil)
		}
		return nil
	}
}

func statusOutcome(status *rlsv3.RateLimitResponse_DescriptorStatus) load.Outcome {
	switch status.Code {
	case rlsv3.RateLimitResponse_OK:
		return load.Outcome{Allowed: true, Remaining: int64(status.LimitRemaining)}
	case rlsv3.RateLimitResponse_UNKNOWN:
		return load.Outcome{Err: errNoRLSCode}
	}
	// The time until the reset is rounded up to a second.
	return load.Outcome{WaitMs: max(0, status.DurationUntilReset.GetSeconds()-1) * 1000}
}

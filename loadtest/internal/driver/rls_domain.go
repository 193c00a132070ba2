package driver

import (
	"context"
	"crypto/tls"
	"fmt"

	commonv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"

	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/loadtest/internal/load"
)

// RLSDomain is any server of Envoy's rate limit service, in a domain of its
// rules. Each check is one descriptor, with the one entry client_id and a cost of 1.
func RLSDomain(domain string) API {
	api := RLS
	api.MaxBatch = cluster.MaxBatch
	api.Dial = func(addr string, secure *tls.Config) (load.Conn, error) {
		conn, err := DialGRPC(addr, secure)
		return domainConn{conn, domain}, err
	}
	return api
}

type domainConn struct {
	*grpc.ClientConn
	domain string
}

func (c domainConn) NewCaller() load.Caller {
	service := rlsv3.NewRateLimitServiceClient(c)
	request := &rlsv3.RateLimitRequest{Domain: c.domain}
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

package driver

import (
	"context"
	"net"
	"testing"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/loadtest/internal/load"
)

// fixedRLS gives every call one answer, which is written in JSON.
type fixedRLS string

func (f fixedRLS) ShouldRateLimit(context.Context, *rlsv3.RateLimitRequest) (*rlsv3.RateLimitResponse, error) {
	response := new(rlsv3.RateLimitResponse)
	return response, protojson.Unmarshal([]byte(f), response)
}

func (f fixedRLS) outcomes(t *testing.T, api API, count int) []load.Outcome {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer()
	rlsv3.RegisterRateLimitServiceServer(server, f)
	go server.Serve(listener) //nolint:errcheck // It ends with Stop.
	defer server.Stop()
	conn, err := api.Dial(listener.Addr().String(), nil)
	require.NoError(t, err)
	defer conn.Close() //nolint:errcheck // The call has ended by then.
	checks, outcomes := make([]cluster.Check, count), make([]load.Outcome, count)
	for i := range checks {
		checks[i].Keys = []cluster.Key{named}
	}
	require.NoError(t, conn.NewCaller()(t.Context(), checks, outcomes))
	return outcomes
}

func TestDegradedAnswersAreCountedOverEnvoysAPI(t *testing.T) {
	exact, stale := load.Outcome{Allowed: true}, load.Outcome{Allowed: true, Degraded: true}
	unavailable := load.Outcome{Allowed: true, Degraded: true, Unavailable: true}
	for metadata, want := range map[string][]load.Outcome{
		`{}`:                          {exact, exact},
		`{"degraded": "stale_quota"}`: {stale, stale},
		`{"degraded": "unavailable"}`: {unavailable, stale},
	} {
		server := fixedRLS(`{"overallCode": "OK", "statuses": [{"code": "OK"}, {"code": "OK", "currentLimit": {}}], "dynamicMetadata": ` + metadata + `}`)
		assert.Equal(t, want[:1], server.outcomes(t, RLS, 1), metadata)
		assert.Equal(t, want, server.outcomes(t, RLSDomain("d"), 2), metadata)
	}
}

func TestALimitsDenialIsNotOnFailuresThoughAnotherIsOutOfReach(t *testing.T) {
	server := fixedRLS(`{"overallCode": "OVER_LIMIT", "statuses": [{"code": "OK"}, {"code": "OVER_LIMIT", "currentLimit": {}}],
		"dynamicMetadata": {"degraded": "unavailable"}}`)
	assert.Equal(t, []load.Outcome{{Degraded: true}}, server.outcomes(t, RLS, 1))
}

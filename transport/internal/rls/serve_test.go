package rls

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/transport/weirv1"
)

func (f *fixture) dial() *grpc.ClientConn {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(f.t, err)
	server := grpc.NewServer(grpc.ForceServerCodecV2(weirv1.Codec{}))
	f.Register(server)
	go func() { _ = server.Serve(listener) }()
	f.t.Cleanup(server.Stop)
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func TestInvalidUTF8IsCounted(t *testing.T) {
	conn := newFixture(t, testRules, Options{DynamicMetadata: true}).dial()
	send := func(value byte) string {
		var raw emptypb.Empty
		raw.ProtoReflect().SetUnknown(bytes.Replace(encode(t, requestOf("d", d("a=?"))), []byte("?"), []byte{value}, 1))
		var response rlsv3.RateLimitResponse
		require.NoError(t, conn.Invoke(t.Context(), rlsv3.RateLimitService_ShouldRateLimit_FullMethodName, &raw, &response))
		return summary(&response)
	}
	assert.Equal(t, "OK: OK 1/2 MINUTE 50s", send(0xff))
	assert.Equal(t, "OK: OK 1/2 MINUTE 50s", send(0xfe))
	assert.Equal(t, "OK: OK 0/2 MINUTE 50s", send(0xff))
	assert.Equal(t, "OVER_LIMIT: OVER_LIMIT 0/2 MINUTE 50s", send(0xff))
}

func TestConcurrentCallsGetTheirOwnAnswers(t *testing.T) {
	client := rlsv3.NewRateLimitServiceClient(newFixture(t, testRules, Options{}).dial())
	var callers sync.WaitGroup
	for caller := range 8 {
		callers.Go(func() {
			limit := uint32(1000 * (caller + 1))
			for used := range uint32(50) {
				response, err := client.ShouldRateLimit(t.Context(), requestOf("d", d(fmt.Sprint("c=", caller)).limit(limit, minute)))
				if assert.NoError(t, err) {
					assert.Equal(t, fmt.Sprintf("OK: OK %d/%d MINUTE 50s", limit-used-1, limit), summary(response))
				}
			}
		})
	}
	callers.Wait()
}

func TestErrorsOverGRPC(t *testing.T) {
	f := newFixture(t, testRules, Options{})
	f.limiter = limiterFunc(func([]cluster.Check, []cluster.Answer) error { return net.ErrClosed })
	client := rlsv3.NewRateLimitServiceClient(f.dial())

	_, err := client.ShouldRateLimit(t.Context(), requestOf("", d("a=x")))
	require.EqualError(t, err, "rpc error: code = Unknown desc = rate limit domain must not be empty")
	_, err = client.ShouldRateLimit(t.Context(), requestOf("d"))
	require.EqualError(t, err, "rpc error: code = Unknown desc = rate limit descriptor list must not be empty")
	_, err = client.ShouldRateLimit(t.Context(), requestOf("d", d("a=x")))
	assert.Equal(t, codes.Unavailable, status.Code(err))
	assert.Equal(t, Stats{Failed: 3}, f.Stats())

	f = newFixture(t, testRules, Options{})
	f.limiter = limiterFunc(func([]cluster.Check, []cluster.Answer) error { return context.Canceled })
	_, err = f.try(requestOf("d", d("a=x")))
	assert.Equal(t, codes.Canceled, status.Code(err))
	assert.Equal(t, Stats{}, f.Stats(), "a client that hangs up must not raise an alert")
}

func serve(handler http.HandlerFunc, body string) (int, string) {
	recorder := httptest.NewRecorder()
	handler(recorder, httptest.NewRequest(http.MethodPut, "/", strings.NewReader(body)))
	return recorder.Code, recorder.Body.String()
}

func TestJSON(t *testing.T) {
	f := newFixture(t, testRules, Options{})
	code, body := serve(f.ServeJSON, `{"domain": "d", "hits_addend": 3, "descriptors": [{"entries": [{"key": "a"}]}]}`)
	assert.Equal(t, http.StatusTooManyRequests, code)
	assert.JSONEq(t, `{"overallCode": "OVER_LIMIT", "statuses": [
		{"code": "OVER_LIMIT", "currentLimit": {"requestsPerUnit": 2, "unit": "MINUTE"}, "durationUntilReset": "50s"}]}`, body)

	for request, want := range map[string]string{
		``:                "not a RateLimitRequest",
		`{"domian": "d"}`: `unknown field "domian"`,
		`{"domain": "d"}`: "rate limit descriptor list must not be empty",
	} {
		code, body = serve(f.ServeJSON, request)
		assert.Equal(t, http.StatusBadRequest, code)
		assert.Contains(t, body, want)
	}
	code, _ = serve(f.ServeJSON, strings.Repeat(" ", 1<<20+1))
	assert.Equal(t, http.StatusRequestEntityTooLarge, code)
}

func TestHealthcheck(t *testing.T) {
	code, body := serve(Healthcheck(func() bool { return true }), "")
	assert.Equal(t, "200 OK", fmt.Sprint(code, " ", body))
	code, _ = serve(Healthcheck(func() bool { return false }), "")
	assert.Equal(t, http.StatusInternalServerError, code)
}

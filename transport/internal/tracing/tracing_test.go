package tracing

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/transport/weirv1"
)

// fixedNode gives every check the same answer.
type fixedNode struct {
	Node
	answer cluster.Answer
}

func (n fixedNode) Check(context.Context, cluster.Check) (cluster.Answer, error) {
	return n.answer, nil
}

func (n fixedNode) CheckBatch(ctx context.Context, _ []cluster.Check, answers []cluster.Answer) error {
	for i := range answers {
		answers[i] = n.answer
	}
	return ctx.Err()
}

const (
	traceID   = "0af7651916cd43dd8448eb211c80319c"
	sampled   = "00-" + traceID + "-b7ad6b7169203331-01"
	unsampled = "00-" + traceID + "-b7ad6b7169203331-00"
)

var allowed = cluster.Answer{Allowed: true, Reason: cluster.ReasonOK, Policy: "free", DecidedBy: "b"}

func traced(answer cluster.Answer, share float64) (*Traced, *tracetest.SpanRecorder) {
	spans := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSampler(sdktrace.AlwaysSample()), sdktrace.WithSpanProcessor(spans))
	return Wrap(fixedNode{answer: answer}, "a", provider, share), spans
}

func checkOverHTTP(node *Traced, parent string) {
	request := httptest.NewRequest(http.MethodPost, "/", nil)
	request.Header.Set("Traceparent", parent)
	request.Header.Set("Tracestate", "user=ann")
	Continue(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = node.Check(r.Context(), cluster.Check{Keys: []cluster.Key{{ClientID: "ann", Resource: "/ann", Dimension: "ann"}}})
	})).ServeHTTP(httptest.NewRecorder(), request)
}

func attributesOf(span sdktrace.ReadOnlySpan) map[string]string {
	all := map[string]string{}
	for _, a := range span.Attributes() {
		all[string(a.Key)] = a.Value.String()
	}
	return all
}

func TestASpanNamesBothNodesAndNoClient(t *testing.T) {
	node, spans := traced(allowed, 0)
	checkOverHTTP(node, sampled)
	require.Len(t, spans.Ended(), 1)
	span := spans.Ended()[0]
	assert.Equal(t, traceID, span.Parent().TraceID().String())
	assert.Empty(t, span.SpanContext().TraceState().String())
	assert.Equal(t, map[string]string{
		"weir.node": "a", "weir.decided_by": "b", "weir.forwarded": "true", "weir.keys": "1",
		"weir.allowed": "true", "weir.reason": "ok", "weir.policy": "free", "weir.degraded": "false",
	}, attributesOf(span))
}

func TestSampling(t *testing.T) {
	for _, test := range []struct {
		parent string
		share  float64
		spans  int
	}{{"", 0, 0}, {"", 1, 1}, {"nonsense", 1, 1}, {unsampled, 1, 0}, {sampled, 0, 1}} {
		node, spans := traced(allowed, test.share)
		checkOverHTTP(node, test.parent)
		assert.Len(t, spans.Ended(), test.spans, "%+v", test)
	}
}

func TestAnomaliesAreTracedUnasked(t *testing.T) {
	for answer, want := range map[*cluster.Answer]string{
		{Reason: cluster.ReasonBlocked}:                            "blocked",
		{Reason: cluster.ReasonUnavailable, Degraded: true}:        "unavailable",
		{Reason: cluster.ReasonOverLimit, Degraded: true}:          "unavailable",
		{Reason: cluster.ReasonOK, Degraded: true, AsOfUnixMs: 17}: "stale_quota",
	} {
		node, spans := traced(*answer, 0)
		checkOverHTTP(node, unsampled)
		require.Len(t, spans.Ended(), 1)
		assert.Equal(t, want, attributesOf(spans.Ended()[0])["weir.anomaly"])
	}
}

func TestSpansAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const checks = 2 * maxSampled
		node, spans := traced(cluster.Answer{Reason: cluster.ReasonBlocked}, 1)
		require.NoError(t, node.CheckBatch(t.Context(), make([]cluster.Check, checks), make([]cluster.Answer, checks)))
		assert.Len(t, spans.Ended(), maxSampled+maxAnomalies)
		assert.EqualValues(t, checks-maxSampled-maxAnomalies, node.Skipped())
	})
}

func TestAFailedBatchIsAnError(t *testing.T) {
	node, spans := traced(allowed, 1)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.Error(t, node.CheckBatch(ctx, make([]cluster.Check, 1), make([]cluster.Answer, 1)))
	assert.Equal(t, codes.Error, spans.Ended()[0].Status().Code)
	assert.NotContains(t, attributesOf(spans.Ended()[0]), "weir.allowed")
}

type call struct {
	grpc.ServerTransportStream
	method string
}

func (c call) Method() string { return c.method }

func TestAStreamHasNoParent(t *testing.T) {
	ctx := metadata.NewIncomingContext(t.Context(), metadata.Pairs("traceparent", sampled))
	assert.True(t, parentOf(grpc.NewContextWithServerTransportStream(ctx, call{method: weirv1.Limiter_Check_FullMethodName})).IsSampled())
	assert.False(t, parentOf(grpc.NewContextWithServerTransportStream(ctx, call{method: weirv1.Limiter_CheckStream_FullMethodName})).IsValid())
}

func TestSpansThatTheCollectorRefusesAreCounted(t *testing.T) {
	collector := httptest.NewServer(http.NotFoundHandler())
	defer collector.Close()
	exporter, err := NewExporter(collector.URL, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	checkOverHTTP(Wrap(fixedNode{answer: allowed}, "a", exporter, 1), "")
	require.NoError(t, exporter.Shutdown(t.Context()))
	assert.EqualValues(t, 1, exporter.Lost())

	_, err = NewExporter("collector:4318", nil)
	assert.ErrorContains(t, err, "must be a URL")
}

func TestSpansThatFindTheQueueFullAreCounted(t *testing.T) {
	resume := make(chan struct{})
	collector := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-resume }))
	defer collector.Close()
	exporter, err := NewExporter(collector.URL, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	for range maxWaiting + 100 {
		_, span := exporter.Tracer("").Start(t.Context(), "check")
		span.End()
	}
	close(resume)
	require.NoError(t, exporter.Shutdown(t.Context()))
	assert.EqualValues(t, 100, exporter.Lost())
}

func TestSettingsAsPeopleWriteThem(t *testing.T) {
	t.Setenv("OTEL_RESOURCE_ATTRIBUTES", "team=edge-team,")
	for given, want := range map[string]string{
		"": "/v1/traces", "/": "/v1/traces", "/otlp": "/otlp/v1/traces", "/otlp/": "/otlp/v1/traces", "/otlp/v1/traces": "/otlp/v1/traces",
	} {
		paths := make(chan string, 1)
		collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			assert.Contains(t, string(body), "edge-team")
			paths <- r.URL.Path
		}))
		exporter, err := NewExporter(collector.URL+given, slog.New(slog.DiscardHandler))
		require.NoError(t, err)
		checkOverHTTP(Wrap(fixedNode{answer: allowed}, "a", exporter, 1), "")
		require.NoError(t, exporter.Shutdown(t.Context()))
		assert.Equal(t, want, <-paths)
		collector.Close()
	}
}

package tracing

import (
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"golang.org/x/time/rate"
)

// Exporter sends spans to a collector in the background, over OTLP/HTTP. When
// its queue is full it drops them, and never holds up a check.
type Exporter struct {
	*sdktrace.TracerProvider
	sender *sender
}

// NewExporter does not contact the collector yet. An endpoint without a path
// gets /v1/traces. The standard OTEL_* variables set headers, certificates and
// resource attributes.
func NewExporter(endpoint string, logger *slog.Logger) (*Exporter, error) {
	target, err := url.Parse(endpoint)
	if err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https" {
		return nil, fmt.Errorf("--trace-endpoint must be a URL like http://localhost:4318, not %q", endpoint)
	}
	if target.Path == "" || target.Path == "/" {
		target.Path = "/v1/traces"
	}
	ctx := context.Background()
	identity, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "weir")), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	// A retry would hold up newer spans, and the node's exit.
	client, err := otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(target.String()), otlptracehttp.WithRetry(otlptracehttp.RetryConfig{}))
	if err != nil {
		return nil, err
	}
	s := &sender{SpanExporter: client, logger: logger, complain: rate.Sometimes{Interval: time.Minute}}
	provider := sdktrace.NewTracerProvider(sdktrace.WithSampler(sdktrace.AlwaysSample()), sdktrace.WithResource(identity), sdktrace.WithBatcher(s))
	return &Exporter{provider, s}, nil
}

// Lost counts the spans that the collector did not take.
func (e *Exporter) Lost() uint64 { return e.sender.lost.Load() }

// sender keeps failures from the SDK, which would print each one past our logger.
type sender struct {
	sdktrace.SpanExporter
	logger   *slog.Logger
	complain rate.Sometimes
	lost     atomic.Uint64
}

func (s *sender) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	if err := s.SpanExporter.ExportSpans(ctx, spans); err != nil {
		s.lost.Add(uint64(len(spans)))
		s.complain.Do(func() { s.logger.Warn("spans could not be sent", "error", err) })
	}
	return nil
}

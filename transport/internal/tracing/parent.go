package tracing

import (
	"context"
	"net/http"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/weir-limiter/weir/transport/weirv1"
)

// parentHeader is all that is taken from a caller. tracestate and baggage are
// free text, which may name a client.
const parentHeader = "traceparent"

func withParent(ctx context.Context, header string) context.Context {
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{parentHeader: header})
}

// Continue makes the checks of an HTTP request part of its caller's trace.
func Continue(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if header := r.Header.Get(parentHeader); header != "" {
			r = r.WithContext(withParent(r.Context(), header))
		}
		next.ServeHTTP(w, r)
	})
}

// parentOf returns the caller's span. A stream has none: it carries the checks
// of many requests, for hours.
func parentOf(ctx context.Context) trace.SpanContext {
	if method, ok := grpc.Method(ctx); ok && method != weirv1.Limiter_CheckStream_FullMethodName {
		if headers := metadata.ValueFromIncomingContext(ctx, parentHeader); len(headers) > 0 {
			ctx = withParent(ctx, headers[0])
		}
	}
	return trace.SpanContextFromContext(ctx)
}

// Package tracing reports checks as OpenTelemetry spans.
//
// A span is made only once its check is answered. So a check that is not traced
// costs next to nothing, and an anomaly can be traced although nobody sampled it.
// Spans hold no part of a key: any of them may be personal data.
package tracing

import (
	"context"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"

	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/policy"
)

// Spans a second are bounded, since a gateway's clients may ask to be sampled,
// and in an outage every answer is an anomaly.
const (
	maxSampled   = 1000
	maxAnomalies = 20
)

// Node is the part of a cluster.Node that gateways call.
type Node interface {
	Check(ctx context.Context, check cluster.Check) (cluster.Answer, error)
	CheckBatch(ctx context.Context, checks []cluster.Check, answers []cluster.Answer) error
	Policies() *policy.Set
	Ready() bool
}

// Traced is a Node whose checks are traced.
type Traced struct {
	Node
	name               string
	tracer             trace.Tracer
	share              float64
	sampled, anomalies *rate.Limiter
	skipped            atomic.Uint64
}

// Wrap traces the checks that a caller has sampled, the given share of those
// that come without a trace, and anomalies. name is the node's.
func Wrap(node Node, name string, provider trace.TracerProvider, share float64) *Traced {
	return &Traced{
		Node: node, name: name, share: share,
		tracer:    provider.Tracer("github.com/weir-limiter/weir"),
		sampled:   rate.NewLimiter(maxSampled, maxSampled),
		anomalies: rate.NewLimiter(maxAnomalies, maxAnomalies),
	}
}

// Skipped counts the spans that were left out because there were too many.
func (t *Traced) Skipped() uint64 { return t.skipped.Load() }

// Check decides a check.
func (t *Traced) Check(ctx context.Context, check cluster.Check) (cluster.Answer, error) {
	start := time.Now()
	answer, err := t.Node.Check(ctx, check)
	if parent := parentOf(ctx); t.wants(parent, &answer, start) {
		t.report(parent, start, &check, &answer, err)
	}
	return answer, err
}

// CheckBatch decides checks. Each is sampled on its own, and lasts as long as the batch.
func (t *Traced) CheckBatch(ctx context.Context, checks []cluster.Check, answers []cluster.Answer) error {
	start := time.Now()
	err := t.Node.CheckBatch(ctx, checks, answers)
	parent := parentOf(ctx)
	for i := range checks {
		answer, failure := &unanswered, err
		if err == nil {
			answer = &answers[i]
			if answer.Err != nil {
				failure = answer.Err
			}
		}
		if t.wants(parent, answer, start) {
			t.report(parent, start, &checks[i], answer, failure)
		}
	}
	return err
}

var unanswered cluster.Answer

func (t *Traced) wants(parent trace.SpanContext, answer *cluster.Answer, now time.Time) bool {
	sampled := parent.IsSampled() || !parent.IsValid() && rand.Float64() < t.share
	anomalous := anomalyOf(answer) != ""
	if sampled && t.sampled.AllowN(now, 1) || anomalous && t.anomalies.AllowN(now, 1) {
		return true
	}
	if sampled || anomalous {
		t.skipped.Add(1)
	}
	return false
}

func anomalyOf(answer *cluster.Answer) string {
	if answer.Reason == cluster.ReasonBlocked {
		return string(answer.Reason)
	}
	return answer.Degradation()
}

func (t *Traced) report(parent trace.SpanContext, start time.Time, check *cluster.Check, answer *cluster.Answer, err error) {
	_, span := t.tracer.Start(trace.ContextWithRemoteSpanContext(context.Background(), parent), "weir.check",
		trace.WithTimestamp(start), trace.WithSpanKind(trace.SpanKindServer),
		trace.WithAttributes(attribute.String("weir.node", t.name), attribute.Int("weir.keys", len(check.Keys))))
	defer span.End()
	if err != nil {
		span.SetStatus(codes.Error, err.Error())
		return
	}
	span.SetAttributes(
		attribute.Bool("weir.allowed", answer.Allowed),
		attribute.String("weir.reason", string(answer.Reason)),
		attribute.String("weir.policy", answer.Policy),
		attribute.Bool("weir.degraded", answer.Degraded),
	)
	if answer.DecidedBy != "" {
		span.SetAttributes(attribute.String("weir.decided_by", answer.DecidedBy), attribute.Bool("weir.forwarded", answer.DecidedBy != t.name))
	}
	if anomaly := anomalyOf(answer); anomaly != "" {
		span.SetAttributes(attribute.String("weir.anomaly", anomaly))
	}
	if answer.Reason == cluster.ReasonUnavailable {
		span.SetStatus(codes.Error, "no node decided")
	}
}

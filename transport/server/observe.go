package server

import (
	"context"
	"errors"
	"time"

	"github.com/weir-limiter/weir/transport/internal/grpcapi"
	"github.com/weir-limiter/weir/transport/internal/metrics"
	"github.com/weir-limiter/weir/transport/internal/tracing"
)

// flushTimeout bounds the wait of a stopping node for its trace collector.
const flushTimeout = 2 * time.Second

// TraceConfig configures OpenTelemetry traces. The zero value switches them off.
type TraceConfig struct {
	// Endpoint is the URL of a collector that takes OTLP over HTTP.
	Endpoint string
	// Share is the part of the checks, from 0 to 1, that is traced although no
	// caller asked for it.
	Share float64
}

// traces is nil throughout while they are off.
type traces struct {
	exporter *tracing.Exporter
	node     *tracing.Traced
}

func (c TraceConfig) check() error {
	if !(c.Share >= 0 && c.Share <= 1) {
		return errors.New("--trace-sample must be between 0 and 1")
	}
	return nil
}

func (s *Server) openTraces() (err error) {
	if endpoint := s.config.Traces.Endpoint; endpoint != "" {
		s.traces.exporter, err = tracing.NewExporter(endpoint, s.logger)
	}
	return err
}

// startLimiter sets what the gateways call: the node itself, unless it is traced.
func (s *Server) startLimiter() {
	s.limiter = s.node
	if s.traces.exporter == nil {
		return
	}
	s.traces.node = tracing.Wrap(s.node, s.node.Status().Name, s.traces.exporter, s.config.Traces.Share)
	s.limiter = s.traces.node
}

// stopTraces sends the last spans.
func (s *Server) stopTraces() {
	if s.traces.exporter == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	if err := s.traces.exporter.Shutdown(ctx); err != nil {
		s.logger.Warn("the last spans could not be sent", "error", err)
	}
}

func (s *Server) snapshot() metrics.Snapshot {
	snapshot := metrics.Snapshot{Stats: s.node.Stats(), Envoy: s.envoy.Stats(), PeersRefused: s.network.Refused(), MaxMemory: s.config.Node.MaxMemory}
	snapshot.RefusedByAddress, snapshot.RefusedByOrigin = s.guards.callers.byAddress.total.Load(), s.guards.callers.byOrigin.total.Load()
	snapshot.MaxConnections = int64(s.config.MaxConnections)
	for _, l := range s.listeners {
		open, displaced := l.socket.Connections()
		snapshot.Connections = max(snapshot.Connections, open)
		snapshot.Displaced += displaced
		snapshot.SlowCut += l.budget.Cuts()
		snapshot.Panics += l.service.Panics()
		if calls, ok := l.service.(*grpcapi.Server); ok {
			refused, abandoned := calls.Unread()
			snapshot.Shed += refused
			snapshot.Abandoned += abandoned
		}
	}
	if s.traces.exporter != nil {
		snapshot.SpansDropped = s.traces.node.Skipped() + s.traces.exporter.Lost()
	}
	return snapshot
}

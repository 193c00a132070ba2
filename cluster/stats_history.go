package cluster

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/weir-limiter/weir/cluster/internal/call"
	"github.com/weir-limiter/weir/cluster/internal/history"
	"github.com/weir-limiter/weir/cluster/internal/protocol"
	"github.com/weir-limiter/weir/shard"
)

const (
	// historyPatience is how long a node may take to hand over its seconds.
	historyPatience = time.Second
	// historyDelay lets every node close a second before it is shown.
	historyDelay = 500 * time.Millisecond
)

// History is what the whole cluster did in each of the last 300 seconds. A node
// that restarts or leaves takes its part with it.
type History struct {
	// UntilUnix is the end of the last second that is complete.
	UntilUnix int64 `json:"until_unix"`
	// Points are in order of time.
	Points []HistoryPoint `json:"points"`
	// Missing names the nodes that did not answer.
	Missing []string `json:"missing"`
}

// HistoryPoint is the second that ends at AtUnix.
type HistoryPoint struct {
	AtUnix  int64  `json:"at_unix"`
	Allowed uint64 `json:"allowed"`
	Denied  uint64 `json:"denied"`
	// The latencies are estimated from [Latency], and are 0 in a second with no check.
	P50Ms float64 `json:"p50_ms,omitzero"`
	P99Ms float64 `json:"p99_ms,omitzero"`
	// ReplicationLagMs is that of the slowest node.
	ReplicationLagMs int64 `json:"replication_lag_ms"`
}

// History asks every node for its seconds after a time.
func (n *Node) History(ctx context.Context, sinceUnix int64) History {
	ctx, cancel := context.WithTimeout(ctx, historyPatience)
	defer cancel()
	result := History{UntilUnix: time.Now().Add(-historyDelay).Unix(), Points: []HistoryPoint{}, Missing: []string{}}
	members := slices.DeleteFunc(n.members(), func(m member) bool { return m.Self })
	parts, errs := make([][]history.Sample, len(members)), make([]error, len(members))
	var asking sync.WaitGroup
	for i, m := range members {
		asking.Go(func() { parts[i], errs[i] = n.askHistory(ctx, m, sinceUnix) })
	}
	asking.Wait()
	samples := n.tally.seconds.since(sinceUnix)
	for i, m := range members {
		if errs[i] != nil {
			result.Missing = append(result.Missing, m.Name)
		} else {
			samples = append(samples, parts[i]...)
		}
	}
	slices.Sort(result.Missing)

	var boundsMs [len(latencyBounds)]float64
	for i, bound := range latencyBounds {
		boundsMs[i] = float64(bound) / float64(time.Millisecond)
	}
	for _, s := range history.Merge(samples, len(latencyBounds)+1) {
		if s.At <= result.UntilUnix {
			result.Points = append(result.Points, HistoryPoint{
				AtUnix: s.At, Allowed: s.Allowed, Denied: s.Denied, ReplicationLagMs: s.LagMs,
				P50Ms: history.Quantile(0.5, s.Latency, boundsMs[:]), P99Ms: history.Quantile(0.99, s.Latency, boundsMs[:]),
			})
		}
	}
	return result
}

func (n *Node) askHistory(ctx context.Context, m member, sinceUnix int64) (samples []history.Sample, err error) {
	response, err := n.calls.Call(ctx, m.Peer, call.History, strconv.AppendInt(nil, sinceUnix, 10))
	if err == nil {
		err = json.Unmarshal(response, &samples)
	}
	return samples, err
}

// recentSeconds guards a node's own history.
type recentSeconds struct {
	mu       sync.Mutex
	recorder history.Recorder
}

func (r *recentSeconds) since(at int64) []history.Sample {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.recorder.Since(at)
}

func (r *recentSeconds) record(totals history.Sample) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.recorder.Record(totals)
}

// startHistory records each second as it ends, and answers the other nodes.
func (n *Node) startHistory() {
	n.calls.Handle(call.History, func(_ context.Context, request []byte) ([]byte, error) {
		since, err := strconv.ParseInt(string(request), 10, 64)
		if err != nil {
			return nil, err
		}
		return json.Marshal(n.tally.seconds.since(since))
	})
	n.background.Go(func() {
		for {
			select {
			case <-time.After(time.Second - time.Duration(time.Now().Nanosecond())):
				n.tally.seconds.record(n.totals())
			case <-n.life.Done():
				return
			}
		}
	})
}

// totals is the little of Stats that can be read without holding the actors up.
func (n *Node) totals() history.Sample {
	totals := history.Sample{At: time.Now().Round(time.Second).Unix(), Latency: make([]uint64, len(n.tally.latency))}
	for kind, counter := range *n.tally.decisions.Load() {
		if kind.allowed {
			totals.Allowed += uint64(counter.checks.Load())
		} else {
			totals.Denied += uint64(counter.checks.Load())
		}
	}
	for i := range totals.Latency {
		totals.Latency[i] = uint64(n.tally.latency[i].Load())
	}
	_ = n.eachWorker(n.life, func(w *protocol.Worker, _ *shard.Table) { // A closed node has none.
		totals.LagMs = max(totals.LagMs, w.ReplicationLagMs())
	})
	return totals
}

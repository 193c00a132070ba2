package host

import (
	"cmp"
	"slices"

	"github.com/weir-limiter/weir/cluster/internal/protocol"
	"github.com/weir-limiter/weir/internal/adminapi"
	"github.com/weir-limiter/weir/shard"
)

// Status returns the members as this node sees them, sorted by name.
func (h *Host) Status() adminapi.Status {
	view := h.State().View
	status := adminapi.Status{Name: h.Self.Name, Region: h.port.Region, Ready: h.Ready(), Settled: view.Settled && h.Ready() && !h.State().AnyLacking}
	status.Settled = status.Settled && len(h.LinkProblems()) == 0
	shares, skews := map[*protocol.Member]int{}, h.skews(view)
	if view.Ring != nil {
		for place, share := range view.Ring.Shares() {
			shares[view.Named(view.Ring.Members()[place])] = share
		}
	}
	for i := range view.Members {
		m := &view.Members[i]
		node := adminapi.NodeStatus{Name: m.Name, Addr: m.Addr, Zone: m.Zone, Version: m.Version, State: "alive", Shards: shares[m], SkewMs: skews[i]}
		if !m.Reachable() {
			node.State = "unreachable"
		} else if m.Leaving {
			node.State = "leaving"
		}
		status.Nodes = append(status.Nodes, node)
	}
	slices.SortFunc(status.Nodes, func(a, b adminapi.NodeStatus) int { return cmp.Compare(a.Name, b.Name) })
	return status
}

func (h *Host) skews(view *protocol.View) []int64 {
	answer := make(chan []int64, 1)
	h.tell(func(c *protocol.Coordinator) {
		skews := make([]int64, len(view.Members))
		for i, m := range view.Members {
			skews[i] = c.Skew(m.Boot)
		}
		answer <- skews
	})
	select {
	case skews := <-answer:
		return skews
	case <-h.Life.Done():
		return make([]int64, len(view.Members))
	}
}

// ReadStats adds the figures of the actors and the links. It takes each actor a millisecond or so.
func (h *Host) ReadStats(s *adminapi.Stats) {
	h.RPC.ReadStats(s)
	pool := h.pool.Stats()
	s.Queued += pool.Queued
	s.Shed += pool.Shed
	s.DiskErrors += pool.DiskErrors
	s.DiskBytes, s.DiskFailing = pool.DiskBytes, pool.DiskFailing
	s.ClockDriftMs, s.Pauses, s.BrokenLinks = h.Drift(), h.pauses.Load(), h.linkOverflows.Load()
	if h.gossip != nil {
		s.GossipRefused = int64(h.gossip.Refused())
	}
	if h.Disk != nil {
		s.DamagedFiles = int64(h.Disk.Damaged())
	}
	_ = h.EachWorker(h.Life, func(w *protocol.Worker, t *shard.Table) { addStats(s, w.Stats(), t.Stats()) }) // A closed node has none.
}

func addStats(s *adminapi.Stats, w protocol.Stats, t shard.Stats) {
	s.Status.Counters += t.Counters
	s.Reservations += t.Reservations
	s.MemoryBytes += t.Bytes
	s.Expired += t.Expired
	s.Evicted += t.Evicted
	s.Refused += t.Refused
	s.NoRoom += t.NoRoom
	s.NoTally += t.NoTally
	s.Anomalies += t.Anomalies
	s.AnomaliesDropped += t.AnomaliesDropped
	s.RequestIDsEvicted += t.RequestsEvicted
	s.ReceiptsEvicted += w.ReceiptsEvicted
	s.Waiting += int64(w.Forwards)
	s.Shed += w.Shed
	s.Failed += w.Failed
	s.Forwarded += w.Forwarded
	s.Resent += w.Resent
	s.Duplicates += w.Duplicates
	s.HeldShards += w.Held
	s.ProvisionalShards += w.Provisional
	s.UnprotectedShards += w.Unprotected
	s.ReplicationLagMs = max(s.ReplicationLagMs, w.ReplicationLagMs)
	s.Resyncs += w.Resyncs
	s.BrokenLinks += w.Malformed
	s.Unreadable += w.Unreadable + t.Unreadable
}

package metrics

import "github.com/prometheus/client_golang/prometheus"

// figures reports the metrics that are one number each.
func (s *Snapshot) figures(out output) {
	out.gauge("weir_ready", flag(s.Status.Ready), "1 if the node can decide and is not leaving.")
	out.gauge("weir_settled", flag(s.Status.Settled), "1 if it is safe to stop a node.")
	out.counter("weir_handler_panics_total", int64(s.Panics), "Requests whose handler panicked.")
	out.counter("weir_malformed_checks_total", s.Malformed, "Checks refused as bad input.")
	out.counter("weir_anomalies_total", s.Anomalies, "Anomalies found on this node.")
	out.counter("weir_anomalies_unreported_total", s.AnomaliesDropped, "Anomalies that came too fast to become events.")
	out.gauge("weir_event_readers", float64(s.EventReaders), "Readers that follow events through this node.")
	out.counter("weir_events_missed_total", s.EventsMissed, "Events that slow readers missed.")
	out.counter("weir_top_displaced_total", s.TopDisplaced, "Denied clients that gave way to others in the table of denials. Their last denial is then not known.")

	out.gauge("weir_connections", float64(s.Connections), "Open connections of the listener that has most.")
	out.gauge("weir_connections_limit", float64(s.MaxConnections), "The value of --max-connections.")
	out.counter("weir_connections_displaced_total", s.Displaced, "Idle connections that were closed to make room for new ones.")
	out.counter("weir_slow_requests_cut_total", s.SlowCut, "Unfinished requests that were cut off to make room for newer ones.")
	out.gauge("weir_queue_depth", float64(s.Queued), "Operations that wait for their turn.")
	out.gauge("weir_forwards_waiting", float64(s.Waiting), "Operations that wait for another node.")
	out.counter("weir_shed_total", s.Shed, "Operations refused for overload. A unary call that is refused unread counts as one.")
	out.counter("weir_abandoned_total", s.Abandoned, "Checks whose caller gave up before the answer. A unary call that is dropped unread counts as one.")
	out.counter("weir_unrouted_total", s.Failed, "Operations that found no holder of their shard in time.")
	out.counter("weir_forwards_total", s.Forwarded, "Operations sent to another node.")
	out.counter("weir_forwards_resent_total", s.Resent, "Forwards that followed one with no answer.")
	out.counter("weir_forwards_duplicate_total", s.Duplicates, "Resent forwards that this node recognised, and did not charge again.")

	out.gauge("weir_counters", float64(s.Status.Counters), "Counters on this node, copies included.")
	out.gauge("weir_memory_bytes", float64(s.MemoryBytes), "Memory that counts against --max-memory.")
	out.gauge("weir_memory_limit_bytes", float64(s.MaxMemory), "The value of --max-memory.")
	out.gauge("weir_reservations", float64(s.Reservations), "Reservations on this node that await their commit, copies and those expired in the last hour included.")
	out.counter("weir_counters_expired_total", s.Expired, "Counters forgotten because that changed no answer.")
	out.counter("weir_counters_evicted_total", s.Evicted, "Live counters and reservations dropped at the memory cap.")
	out.counter("weir_counters_refused_total", s.Refused, "Operations turned away at the memory cap.")
	out.counter("weir_notes_refused_total", s.NoRoom, "Usage totals, anomaly scores and automatic blocks that found no room.")
	out.counter("weir_tallies_refused_total", s.NoTally, "Times that a copy had no room to add up what it would allow.")
	out.counter("weir_request_ids_evicted_total", s.RequestIDsEvicted, "Request ids forgotten early.")
	out.counter("weir_receipts_evicted_total", s.ReceiptsEvicted, "Receipts of forwards forgotten early.")

	out.gauge("weir_shards", float64(s.HeldShards), "Shards that this node decides.")
	out.gauge("weir_shards_provisional", float64(s.ProvisionalShards), "Shards decided on a secondary's copy.")
	out.gauge("weir_shards_without_secondary", float64(s.UnprotectedShards), "Shards decided here that have no caught-up secondary.")
	out.gauge("weir_replication_lag_seconds", seconds(s.ReplicationLagMs), "Age of the oldest change that another node has not confirmed.")
	out.counter("weir_resyncs_total", s.Resyncs, "Shards copied again because their secondary fell behind.")
	out.counter("weir_peer_links_broken_total", s.BrokenLinks, "Links to nodes closed because they overflowed or made no sense.")
	out.counter("weir_unreadable_total", s.Unreadable, "Records skipped, and calls between nodes failed, because only a later release can read them.")
	out.counter("weir_peer_connections_refused_total", int64(s.PeersRefused), "Connections to the peer port that were turned away.")
	out.counter("weir_gossip_connections_refused_total", s.GossipRefused, "Connections to the gossip port that came while too many were open.")
	out.counter("weir_peer_calls_total", s.Calls, "Requests to other nodes that are not decisions.")
	out.counter("weir_peer_calls_failed_total", s.CallsFailed, "Those of them that got no response.")
	out.counter("weir_peer_calls_refused_total", s.CallsRefused, "Other nodes' streams for such requests that came while too many were open.")

	out.gauge("weir_clock_skew_seconds", seconds(s.greatestSkewMs()), "Greatest distance between this node's wall clock and another's.")
	out.gauge("weir_clock_drift_seconds", seconds(s.ClockDriftMs), "How far the cluster's time is ahead of the wall clock; 0 within a second.")
	out.counter("weir_pauses_total", s.Pauses, "Times that the node found it had not run for most of a second.")

	out.gauge("weir_disk_bytes", float64(s.DiskBytes), "Size of the saved counters.")
	out.gauge("weir_disk_failing", flag(s.DiskFailing), "1 while the saved counters are out of date.")
	out.counter("weir_disk_errors_total", s.DiskErrors, "Writes to the data directory that failed.")
	out.counter("weir_disk_damaged_files_total", s.DamagedFiles, "Damaged files that were set aside.")

	out.gauge("weir_policy_records", float64(s.PolicyRecords), "Objects in the policy store, recently deleted ones included.")
	out.gauge("weir_audit_entries", float64(s.AuditEntries), "Entries in the audit log.")
	out.counter("weir_policy_writes_total", s.PolicyWrites, "Writes to the policy store that were made through this node.")
	out.counter("weir_policy_writes_unavailable_total", s.PolicyWritesUnavailable, "Writes to the policy store that could not be made safe.")
	out.counter("weir_policy_batches_pulled_total", s.PolicyBatchesPulled, "Batches of policy writes fetched to catch up.")

	out.counter("weir_envoy_errors_total", s.Envoy.Failed, "Envoy's calls that ended in an error, for which it lets a request pass.")
	out.counter("weir_envoy_refused_total", s.Envoy.Refused, "Envoy's calls that were denied as malformed.")
	out.counter("weir_envoy_unknown_domain_total", s.Envoy.UnknownDomain, "Envoy's calls that passed because no rule file has their domain.")
	out.counter("weir_envoy_without_client_total", s.Envoy.WithoutClient, "Calls in the domain weir that passed because no descriptor named a client.")

	out.counter("weir_log_lines_dropped_total", s.LogLinesDropped, "Lines that the log's reader was too slow for.")
	out.counter("weir_spans_dropped_total", int64(s.SpansDropped), "Spans that were too many, or that the collector did not take.")
}

func (s *Snapshot) greatestSkewMs() (greatest int64) {
	for _, node := range s.Status.Nodes {
		greatest = max(greatest, node.SkewMs, -node.SkewMs)
	}
	return greatest
}

// output takes the metrics of one scrape.
type output chan<- prometheus.Metric

func (out output) gauge(name string, value float64, help string) {
	out.send(describe(name, help), prometheus.GaugeValue, value)
}

func (out output) counter(name string, value int64, help string) {
	out.send(describe(name, help), prometheus.CounterValue, float64(value))
}

func seconds(ms int64) float64 { return float64(ms) / 1000 }

func flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

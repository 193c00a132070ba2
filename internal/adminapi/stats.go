package adminapi

import "time"

// Stats are a node's sizes, and its totals since it started. They name no client.
type Stats struct {
	Status Status
	// Decisions counts the checks that came in through this node, in no order, and Malformed those refused as bad input.
	Decisions []DecisionCount
	Malformed int64
	// Stale counts the degraded answers from a secondary's copy, and Unavailable those by on_failure.
	Stale, Unavailable int64
	// LostState counts those whose window reached back to before a loss.
	LostState int64
	Latency   Latency

	// MemoryBytes is what counts against Config.MaxMemory.
	MemoryBytes int64
	// Expired counts the counters forgotten because that changed no answer, and
	// Evicted the live ones dropped at the memory cap. Refused counts the
	// operations turned away there.
	Expired, Evicted, Refused int64
	// Reservations counts those that await their commit, copies included. Evicted counts them too.
	Reservations int64
	// RequestIDsEvicted and ReceiptsEvicted count what was forgotten early of
	// request ids, and of the receipts that keep a resent forward from charging twice.
	RequestIDsEvicted, ReceiptsEvicted int64

	// NoRoom counts the usage totals, scores and automatic blocks that found no room.
	NoRoom int64
	// NoTally counts the times that a copy had no room to add up what it would allow.
	NoTally int64
	// Anomalies counts those found here, and AnomaliesDropped the ones that came too fast to be reported.
	Anomalies, AnomaliesDropped int64
	// LogLinesDropped counts those that the log's reader was too slow for.
	LogLinesDropped int64
	// EventReaders follow events through this node, and EventsMissed counts what they were too slow for.
	EventReaders, EventsMissed int64
	// TopDisplaced counts the denied clients that gave way to others in the table behind Top.
	TopDisplaced int64

	// Queued counts the checks and operations that wait for their turn, and Waiting those that wait for another node.
	Queued, Waiting int64
	// Shed counts the operations refused for overload, and Failed those that found no holder in time.
	Shed, Failed int64
	// Abandoned counts the checks whose context ended before their answer.
	Abandoned int64
	// Forwarded counts questions to other nodes, Resent those of them that
	// followed one with no answer, and Duplicates the repeats that this node recognised.
	Forwarded, Resent, Duplicates int64

	// HeldShards are decided here. Of them, ProvisionalShards are decided on a
	// secondary's copy, and UnprotectedShards have no caught-up secondary.
	HeldShards, ProvisionalShards, UnprotectedShards int
	// ReplicationLagMs is the age of the oldest data that another node has not confirmed.
	ReplicationLagMs int64
	// Resyncs counts the shards copied again because their secondary fell behind.
	Resyncs int64
	// BrokenLinks counts the links closed because they overflowed or made no sense.
	BrokenLinks int64
	// Unreadable counts the records, questions and answers that only a later release can read.
	Unreadable int64
	// Calls counts the requests to other nodes that are not decisions, and
	// CallsFailed those of them that got no response.
	Calls, CallsFailed int64
	// CallsRefused and GossipRefused count the connections that came while too many were open.
	CallsRefused, GossipRefused int64
	// Pauses counts how often the node found that it had not run for most of a second.
	Pauses int64
	// ClockDriftMs is how far the cluster's time is ahead of the wall clock, if by more than a second either way.
	ClockDriftMs int64

	// DiskBytes is the size of the saved counters. DiskErrors counts failed
	// writes, and DamagedFiles the files that were set aside.
	DiskBytes, DiskErrors, DamagedFiles int64
	// DiskFailing says that the saved counters are out of date.
	DiskFailing bool

	// PolicyRecords is the size of the policy store, tombstones included.
	PolicyRecords, AuditEntries int
	// PolicyWrites came in through this node and were made, and PolicyWritesUnavailable could not be made safe.
	PolicyWrites, PolicyWritesUnavailable int64
	// PolicyBatchesPulled counts what the store fetched to catch up.
	PolicyBatchesPulled int64
}

// DecisionCount is how many checks ended in one way.
type DecisionCount struct {
	Policy  string
	Reason  string
	Allowed bool
	Count   int64
	// ShadowDenied of them did not fit a shadow limit.
	ShadowDenied int64
}

// Latency is a histogram of the time that checks took inside the node.
type Latency struct {
	// Counts[i] is the checks that took more than Bounds[i-1] and at most Bounds[i].
	// It has one more entry than Bounds, for the rest.
	Bounds []time.Duration
	Counts []int64
	Sum    time.Duration
}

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

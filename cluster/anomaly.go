package cluster

import (
	"time"

	"github.com/weir-limiter/weir/shard"
)

// MaxBlock is the longest that a client can be blocked for.
const MaxBlock = 10 * 365 * 24 * time.Hour

// AnomalySource says how an anomaly came to light.
type AnomalySource string

// The sources.
const (
	// SourceTraffic is the client's own requests. It is blocked.
	SourceTraffic AnomalySource = "traffic"
	// SourceMerge is a merge after a failover or a partition, which found that two
	// nodes together had admitted more than the limit. Nobody is blocked.
	SourceMerge AnomalySource = "merge"
)

// Anomaly is a finding about a client whose policy has a block section.
type Anomaly struct {
	ClientID string        `json:"client_id"`
	Policy   string        `json:"policy"`
	Model    string        `json:"model"`
	Score    float64       `json:"score"`
	Source   AnomalySource `json:"source"`
	// BlockedUntil is zero after a merge.
	BlockedUntil time.Time `json:"blocked_until,omitzero"`
	// OverBy is the least by which a merge found the client past Limit.
	OverBy int64 `json:"over_by,omitempty"`
	Limit  int64 `json:"limit,omitempty"`
}

func anomalyOf(found shard.Anomaly, drift int64) Anomaly {
	a := Anomaly{
		ClientID: found.ClientID, Policy: found.Policy, Model: shard.AnomalyModel, Score: found.Score,
		Source: SourceMerge, OverBy: found.Excess, Limit: found.Limit,
	}
	if found.BlockedUntil != 0 {
		a.Source, a.BlockedUntil = SourceTraffic, wallTime(found.BlockedUntil, drift)
	}
	return a
}

// wallTime converts from the cluster's clock, which is drift milliseconds ahead.
func wallTime(ms, drift int64) time.Time { return time.UnixMilli(ms - drift).UTC() }

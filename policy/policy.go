// Package policy says which limits apply to a key: the policy file, its
// validation, and resolution against an immutable snapshot.
package policy

import (
	"time"

	"github.com/weir-limiter/weir/algorithms"
)

// Policy is a named list of limits that must all allow. It is not changed once in use.
type Policy struct {
	Name string
	// Limits is empty for an unlimited policy.
	Limits []Limit
	// DenyOnFailure denies a check that no node can decide. By default it passes.
	DenyOnFailure bool
	// Tier, if set, is the tier whose policy this is.
	Tier string
	// ApplyNow lets this version's changed limits take effect without waiting
	// for the end of their old windows.
	ApplyNow bool
	// Regional gives each region a budget of its own.
	Regional bool
	// TrackUsage keeps daily totals for each client.
	TrackUsage bool
	// Block is nil unless anomalous clients are blocked.
	Block *Block
}

// Block says when an anomalous client is blocked, and for how long.
type Block struct {
	// Score is the anomaly score, between 0 and 1, above which a client is blocked.
	Score float64
	For   time.Duration
}

// Limit is one limit of a policy.
type Limit struct {
	Name string
	algorithms.Limit
	// PerClient shares one budget among the resources that reach the policy the same way.
	PerClient bool
	// Shadow counts and reports, but never denies.
	Shadow bool
}

// Query is the part of a key that resolution looks at.
type Query struct {
	ClientID, Resource, Dimension, Tier string
}

// Match is the outcome of resolution.
type Match struct {
	// Policy is nil when nothing applies.
	Policy *Policy
	// Pattern is the resource pattern of the winning assignment, or "*" if there is none.
	Pattern string
}

// Package policy says which limits apply to a key: the policy file, its
// validation, and resolution against an immutable snapshot.
package policy

import "github.com/weir-limiter/weir/algorithms"

// Policy is a named list of limits that must all allow. It is not changed once in use.
type Policy struct {
	Name string
	// Limits is empty for an unlimited policy.
	Limits []Limit
	// DenyOnFailure denies a check that no node can decide. By default it passes.
	DenyOnFailure bool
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

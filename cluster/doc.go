// Package cluster is the rate limiter. A [Node] decides checks, alone or as one
// of a cluster, and can be embedded in any Go program. [Replay] is the same
// engine on a virtual clock.
package cluster

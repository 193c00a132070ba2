package call

// Method names what a call asks for. Its values are part of the peer format:
// add new ones, and never reuse a number.
type Method byte

const (
	// Top asks for the clients that a node has denied most.
	Top Method = 1
	// Events asks for a node's events after a cursor.
	Events Method = 2
	// Usage asks for the daily usage in the shards that a node holds.
	Usage Method = 3
)

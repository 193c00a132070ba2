package grpcapi

import (
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weir-limiter/weir/cluster"
)

// errOverdue ends a stream whose frame has waited, as in a frozen node, for so long that
// its caller may have had it decided elsewhere. A caller that still waits sends it again.
var errOverdue = status.Error(codes.Unavailable, "a frame has waited too long to be decided; send it again")

// callerClock reads the times in a stream's frames. No frame seems younger than it is,
// but for what the caller's clock has gained since its last prompt frame.
type callerClock struct {
	// zero is when the stream's headers were sent, or earlier if the caller's clock is fast.
	zero time.Time
}

func (c *callerClock) sentAt(ms uint64, now time.Time) time.Time {
	since := time.Duration(ms) * time.Millisecond
	if c.zero.Add(since).After(now) {
		c.zero = now.Add(-since)
	}
	return c.zero.Add(since)
}

// tagChecks gives each check of a tagged frame a tag of its own.
func (b *batch) tagChecks() {
	if b.tag == 0 {
		return
	}
	for i := range b.checks {
		b.checks[i].Sending = cluster.Sending{Tag: b.tag + uint64(i), Resent: b.resent, Deadline: b.deadline}
	}
}

func (b *batch) overdue() bool { return b.tag != 0 && time.Until(b.deadline) < 0 }

// cutShort says that the deadline may have left checks to on_failure.
func (b *batch) cutShort() bool {
	return b.overdue() && slices.ContainsFunc(b.answers, func(a cluster.Answer) bool { return a.Reason == cluster.ReasonUnavailable })
}

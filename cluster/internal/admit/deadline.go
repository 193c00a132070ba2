package admit

import (
	"context"
	"time"

	"github.com/weir-limiter/weir/cluster/internal/host"
)

// consultTime is what is kept of a long deadline, for a copy's answer and its way to the caller.
const consultTime = 50 * time.Millisecond

// consultAt returns the shard.Op.ConsultAt of a call: halfway to a short deadline.
func consultAt(ctx context.Context, h *host.Host) int64 {
	deadline, set := ctx.Deadline()
	if !set {
		return 0
	}
	return max(1, h.MonoAt(deadline.Add(-min(consultTime, time.Until(deadline)/2))))
}

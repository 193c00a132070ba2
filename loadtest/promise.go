package loadtest

import (
	"fmt"
	"time"
)

// promise is what weir guarantees through an event.
type promise struct {
	// extra says what a client may get beyond its limit. The fault tells the audit when.
	extra string
	// longestWait, unless 0, bounds each call to a node that still runs.
	longestWait time.Duration
	// onFailure says that some checks may have no copy within reach, and outage that calls may fail.
	onFailure, outage bool
}

var steadyPromise = promise{extra: "nothing"}

// broken lists how a finished round fell short of a promise.
func (r *round) broken(p promise) (list []string) {
	counts := r.recorder.Counts()
	if r.findings.Unexcused > 0 {
		text := fmt.Sprintf("%d admitted beyond the limits and the promise", r.findings.Unexcused)
		if len(r.findings.Worst) > 0 {
			worst := r.findings.Worst[0]
			text += fmt.Sprintf("; most for %s on %s: %d too many, %d of them within the promise, the first at %s",
				worst.ClientID, worst.Scope, worst.OverAdmitted, worst.Excused, time.UnixMilli(worst.FirstAtMs).Format("15:04:05.000"))
		}
		list = append(list, text)
	}
	if counts.Errors > 0 && !p.outage {
		list = append(list, fmt.Sprintf("%d checks failed, the first with: %v", counts.Errors, counts.FirstError))
	}
	if counts.Unavailable > 0 && !p.onFailure {
		list = append(list, fmt.Sprintf("%d checks were left to on_failure", counts.Unavailable))
	}
	if p.longestWait > 0 && counts.LongestWait >= p.longestWait {
		list = append(list, fmt.Sprintf("a call waited %v, and the promise is under %v", counts.LongestWait.Round(time.Millisecond), p.longestWait))
	}
	return list
}

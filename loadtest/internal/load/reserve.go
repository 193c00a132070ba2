package load

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/weir-limiter/weir/algorithms"
	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/internal/wait"
)

// MaxHold keeps a reservation well within its default TTL, so that the audit need not know of expiry.
const MaxHold = 30 * time.Second

var errNotSettled = errors.New("it found the reservation expired, or no node to decide")

// Reserving turns each check into a reserve and, if that is allowed, a commit. The pair counts as one check.
type Reserving struct {
	// Hold is the time between the reserve's answer and the commit.
	Hold time.Duration
	// Release tells the auditor of a commit that is about to be sent.
	Release func(*cluster.Check)
}

func makeReserves(checks []cluster.Check) {
	for i := range checks {
		checks[i].Mode, checks[i].RequestID = algorithms.Reserve, rand.Text()
	}
}

// holdAndCommit follows a call of reserves that has been recorded.
func (c *caller) holdAndCommit(reserves []cluster.Check, outcomes []Outcome) {
	var commits []cluster.Check
	for i, check := range reserves {
		if outcomes[i].Allowed {
			check.Mode = algorithms.Commit
			commits = append(commits, check)
		}
	}
	if len(commits) == 0 {
		return
	}
	wait.Sleep(c.stopped, c.Reserving.Hold)
	c.Recorder.WithAuditor(func() {
		for i := range commits {
			c.Reserving.Release(&commits[i])
		}
	})
	outcomes = outcomes[:len(commits)]
	now := c.Recorder.now()
	callErr := c.call(c.context(now, now), commits, outcomes)
	if c.abandon.Err() != nil {
		return
	}
	for _, o := range outcomes {
		err := cmp.Or(callErr, o.Err)
		if err == nil && (o.Expired || o.Unavailable) {
			err = errNotSettled
		}
		if err != nil {
			c.Recorder.recordFailedCommit(err)
		}
	}
}

func (r *Recorder) recordFailedCommit(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.countFailed(1, fmt.Errorf("a commit: %w", err), false)
	r.timeline.at(r.now()).Failed++
}

package load

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weir-limiter/weir/cluster"
)

// Exhaust spends all that the clients have left, through a caller that takes
// batches. The auditor is told, and the counts and latencies are not.
//
// It spends what each answer says remains, so that a large quota takes no more
// calls than a small one. The last round must be denied unless quota has come back.
func (r *Recorder) Exhaust(ctx context.Context, call Caller, clients *Clients) error {
	const rounds = 3 // a cost of 1, the rest, and 1 again
	for first := 0; first < clients.Len(); first += cluster.MaxBatch {
		checks := make([]cluster.Check, min(cluster.MaxBatch, clients.Len()-first))
		for i := range checks {
			checks[i].Keys = []cluster.Key{clients.Key(first + i)}
		}
		outcomes := make([]Outcome, len(checks))
		for range rounds {
			if err := r.callAside(ctx, call, checks, outcomes); err != nil {
				return fmt.Errorf("spending what is left: %w", err)
			}
			for i := range checks {
				checks[i].Keys[0].Cost = new(max(1, outcomes[i].Remaining))
			}
		}
	}
	return nil
}

func (r *Recorder) callAside(ctx context.Context, call Caller, checks []cluster.Check, outcomes []Outcome) error {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	sent := r.now()
	if err := call(ctx, checks, outcomes); err != nil {
		return err
	}
	t := timing{sent: sent, ended: r.now()}
	r.WithAuditor(func() { r.audit(checks, outcomes, t) })
	i := slices.IndexFunc(outcomes, func(o Outcome) bool { return o.Err != nil || o.Unavailable })
	switch {
	case i < 0:
		return nil
	case outcomes[i].Err != nil:
		return outcomes[i].Err
	}
	return errors.New("a check was answered as unavailable")
}

// Package admit takes a check from its keys to its answer: it resolves the
// policies, bounds the checks under way, and runs their rounds on the shards.
package admit

import (
	"context"
	"slices"

	"github.com/weir-limiter/weir/cluster/internal/blocked"
	"github.com/weir-limiter/weir/cluster/internal/host"
	"github.com/weir-limiter/weir/cluster/internal/loss"
	"github.com/weir-limiter/weir/cluster/internal/protocol"
	"github.com/weir-limiter/weir/internal/adminapi"
	"github.com/weir-limiter/weir/internal/sized"
	"github.com/weir-limiter/weir/policy"
)

// Admitter decides a node's checks. Any goroutine may call its methods.
type Admitter struct {
	host       *host.Host
	policies   func() *policy.Set
	blocked    *blocked.Set
	lossMarks  func() *loss.Marks
	gate       *gate
	workspaces sized.Pool[workspace]
}

// New returns an admitter that resolves keys by the policies in force.
func New(h *host.Host, policies func() *policy.Set, blocks *blocked.Set, lossMarks func() *loss.Marks) *Admitter {
	return &Admitter{host: h, policies: policies, blocked: blocks, lossMarks: lossMarks, gate: newGate(h.Self.Workers)}
}

// ReadStats adds the checks that wait for their turn, and those that were shed.
func (a *Admitter) ReadStats(s *adminapi.Stats) {
	s.Queued += a.gate.waiting.Load()
	s.Shed += a.gate.shed.Load()
}

// Decide writes the answers of up to MaxBatch independent checks, whose policies
// are those in force at now. The error is that of the context.
func (a *Admitter) Decide(ctx context.Context, checks []Check, answers []Answer, now int64) error {
	weight := weigh(checks)
	admitted := a.gate.enter(ctx, int64(weight))
	if admitted {
		// A caller that gives up frees its places at once. Otherwise the checks
		// for a frozen node would keep all others from meeting a short deadline.
		defer a.gate.leave(int64(weight))
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	w := a.workspaces.Get(weight)
	if w == nil {
		w = &workspace{runner: a.host.NewRunner()}
	}
	w.shedding = !admitted
	if err := a.decide(ctx, w, checks, answers, now); err != nil {
		return err
	}
	a.workspaces.Put(weight, w)
	return nil
}

// weigh counts a check once for each of its keys, since each takes work and memory.
func weigh(checks []Check) (weight int) {
	for i := range checks {
		weight += max(1, len(checks[i].Keys))
	}
	return weight
}

func (a *Admitter) decide(ctx context.Context, w *workspace, checks []Check, answers []Answer, now int64) error {
	policies, view, consultAt := a.policies(), a.host.State().View, consultAt(ctx, a.host)
	upgraded := view.Features()&protocol.FeatureReservations != 0
	w.plans = slices.Grow(w.plans[:0], len(checks))[:len(checks)]
	for i := range checks {
		var check *Check
		check, answers[i].Err = w.plans[i].prepare(&checks[i], policies)
		if answers[i].Err == nil && !upgraded {
			answers[i].Err = refuseBesideOldNodes(check, view)
		}
		if answers[i].Err == nil {
			w.plans[i].blocked, w.plans[i].shed = a.blocked, w.shedding
			w.plans[i].txn.Sending, w.plans[i].txn.ConsultAt = sendingOf(&checks[i], a.host), consultAt
			answers[i].Err = w.plans[i].begin(check, policies, now)
		}
		if answers[i].Err == nil && check.ReserveAs != "" && upgraded {
			answers[i].Err = w.plans[i].reserveIfNeeded(*check, policies, now)
		}
		if answers[i].Err != nil {
			answers[i] = Answer{Err: answers[i].Err, Limits: answers[i].Limits[:0]}
		}
	}
	if err := w.runRounds(ctx, answers); err != nil {
		return err
	}
	members, drift, marks := a.host.Members(), a.host.Drift(), a.lossMarks()
	for i := range checks {
		if answers[i].Err == nil {
			w.plans[i].answer(&answers[i], drift)
			w.plans[i].nameRules(&answers[i], policies, now)
			if !upgraded && checks[i].ReserveAs != "" && w.plans[i].meetsPlacesOrUnits() {
				answers[i].Degraded, answers[i].OldHolder = true, true
			}
			answers[i].DecidedBy = w.plans[i].decider(members)
			if marks != nil {
				w.plans[i].markLosses(&answers[i], marks, now)
			}
		}
	}
	return nil
}

// Package txn turns one check into rounds of single-shard operations, so that
// its keys are charged all or not at all, and a request id only once. It is
// plain state: the caller carries out each round.
package txn

import (
	"slices"

	"github.com/weir-limiter/weir/algorithms"
	"github.com/weir-limiter/weir/internal/wire"
	"github.com/weir-limiter/weir/shard"
)

// maxRaces is how often a check tries again after another got between its peek
// and its charge. The other may itself be undone, and free what it took.
const maxRaces = 2

// Part is a check's charges on one shard.
type Part struct {
	shard.Op
	// Required denies the check when the shard is unavailable.
	Required bool
}

// Txn is one check. Set its exported fields, call Begin, and then Next until it is Finished.
//
// A check on several shards first peeks at all, so that a flood which its own
// limit denies never holds a share of a common one. It then charges all, and
// undoes the charges if one failed. A race may deny wrongly and a crash may
// overcharge; neither admits too much.
type Txn struct {
	Mode algorithms.Mode
	// Parts are in the order of their shards, and hold the results at the end.
	Parts []Part
	// Request is zero for a check with no request id.
	Request shard.Key
	// Home is the shard that remembers Request. It must be the same for every try, whatever their Parts.
	Home shard.ID
	// Claimant is a random positive number, for a check with a request id.
	Claimant int64
	// Labels are remembered with the results, to give them their meaning.
	Labels []byte
	// Sending is zero unless the caller may send the check again without a request id.
	Sending shard.Sending
	// ConsultAt is as in shard.Op.
	ConsultAt int64

	stage        stage
	races        int
	claimOp      shard.Op // claims the request id, and then settles it
	observations []shard.Op
	// undoLost says that a denied check may have kept a charge.
	undoLost bool
	// remembered is the first answer, if the request is a repeat.
	remembered []byte
}

type stage uint8

// Each stage is named for the round whose results it waits for.
const (
	starting stage = iota
	claiming
	peeking
	charging
	undoing
	deciding
	settling
	finished
)

// NeedsRequest says whether a check with this Mode and these Parts must set Request for its request id.
// A reservation remembers its id by itself. Only a reserve that may be undone has to keep its other tries out.
func (t *Txn) NeedsRequest() bool {
	return !t.Mode.Reserves() || t.Mode == algorithms.Reserve && len(t.Parts) > 1
}

// Begin makes the Txn ready for its first Next.
func (t *Txn) Begin() { t.stage, t.races, t.undoLost, t.remembered = starting, 0, false, nil }

// Finished says whether the results are final.
func (t *Txn) Finished() bool { return t.stage == finished }

// MayTakeRounds says that one round may not be enough. It may be called during a round.
func (t *Txn) MayTakeRounds() bool { return len(t.Parts) > 1 || t.Request != shard.Key{} }

// Waiting says that the round just returned asks again for a request that
// another caller is deciding, so a pause before it saves work.
func (t *Txn) Waiting() bool { return t.stage == claiming && t.claimOp.Outcome == shard.Pending }

// Repeat returns the first answer to a repeated request: its Labels behind their
// length, then each part's result likewise but for the last. It is nil for a new request.
func (t *Txn) Repeat() []byte { return t.remembered }

// Next takes in the results of the last round and appends the next one to ops.
func (t *Txn) Next(ops []*shard.Op) []*shard.Op {
	switch t.stage {
	case starting:
		return t.start(ops)
	case claiming:
		return t.afterClaim(ops)
	case peeking:
		if t.Allowed() {
			return t.round(ops, charging, t.Mode)
		}
	case charging:
		if !t.Allowed() {
			return t.undo(ops)
		}
	case undoing:
		return t.afterUndo(ops)
	case deciding:
		if op := &t.Parts[0].Op; op.Outcome == shard.Repeated {
			t.remembered = op.Request.Answer
		} else if op.Outcome == shard.Pending { // the first try had other shards, under other policies
			return t.claim(ops)
		}
	}
	return t.finish(ops)
}

// Allowed says whether every part allowed, or was unavailable and not required.
func (t *Txn) Allowed() bool {
	for i := range t.Parts {
		if p := &t.Parts[i]; p.Outcome == shard.Done && !p.Allowed() || p.Outcome != shard.Done && p.Required {
			return false
		}
	}
	return true
}

func (t *Txn) start(ops []*shard.Op) []*shard.Op {
	t.claimOp.Request = shard.Request{}
	switch {
	case len(t.Parts) == 0:
		return t.finish(ops)
	case t.Request == shard.Key{}:
		return t.decide(ops, shard.Done)
	case len(t.Parts) > 1 || t.Parts[0].Shard != t.Home:
		return t.claim(ops)
	}
	// On one shard the request id is looked up, decided and stored in one step.
	op := &t.Parts[0].Op
	op.Request = shard.Request{Key: t.Request, Answer: wire.AppendBytes(op.Request.Answer[:0], t.Labels)}
	return t.decide(ops, shard.Done)
}

func (t *Txn) claim(ops []*shard.Op) []*shard.Op {
	t.stage, t.Parts[0].Request = claiming, shard.Request{}
	t.claimOp = shard.Op{Shard: t.Home, Action: shard.Claim, Request: shard.Request{Key: t.Request, Claimant: t.Claimant}}
	return append(ops, &t.claimOp)
}

func (t *Txn) afterClaim(ops []*shard.Op) []*shard.Op {
	switch t.claimOp.Outcome {
	case shard.Pending:
		return append(ops, &t.claimOp)
	case shard.Repeated:
		t.remembered, t.stage = t.claimOp.Request.Answer, finished
		return ops
	case shard.Unavailable: // so is a part on that shard: do not wait for it again
		t.claimOp.Request = shard.Request{}
	}
	return t.decide(ops, t.claimOp.Outcome)
}

// decide starts the first round. home says whether Home is available.
func (t *Txn) decide(ops []*shard.Op, home shard.Outcome) []*shard.Op {
	for i := range t.Parts {
		t.Parts[i].Outcome = shard.Done
		if t.Parts[i].Shard == t.Home {
			t.Parts[i].Outcome = home
		}
	}
	if t.Mode.Admits() && len(t.Parts) > 1 {
		if t.Sending.Resent { // a peek could be denied by what the first try has spent
			return t.round(ops, charging, t.Mode)
		}
		return t.round(ops, peeking, algorithms.Peek)
	}
	return t.round(ops, deciding, t.Mode)
}

// round asks every part that has been available so far.
func (t *Txn) round(ops []*shard.Op, next stage, mode algorithms.Mode) []*shard.Op {
	t.stage = next
	sending := t.Sending
	if mode == algorithms.Peek || t.races > 0 { // the tag stands for the first charge alone
		sending = shard.Sending{Until: sending.Until}
	}
	for i := range t.Parts {
		if op := &t.Parts[i].Op; op.Outcome == shard.Done {
			op.Action, op.Mode, op.Alone = shard.Decide, mode, len(t.Parts) == 1
			op.Sending, op.ConsultAt, op.ByCopy = sending, t.consultAt(op), false
			ops = append(ops, op)
		}
	}
	return ops
}

// consultAt is for the operation that follows last on its shard.
func (t *Txn) consultAt(last *shard.Op) int64 {
	if last.ByCopy {
		return shard.ConsultAtOnce
	}
	return t.ConsultAt
}

func (t *Txn) undo(ops []*shard.Op) []*shard.Op {
	t.stage = undoing
	for i := range t.Parts {
		switch op := &t.Parts[i].Op; {
		case op.Outcome != shard.Done || !op.Allowed():
		case op.ByCopy:
			t.undoLost = true
		default:
			op.Action = shard.Undo
			ops = append(ops, op)
		}
	}
	return ops
}

func (t *Txn) afterUndo(ops []*shard.Op) []*shard.Op {
	for i := range t.Parts {
		// The part may still hold its charge, so it must not be charged again. Its verdicts stand.
		if p := &t.Parts[i]; p.Action == shard.Undo && p.Outcome != shard.Done {
			p.Outcome, t.undoLost = shard.Done, true
		}
	}
	t.races++
	if t.undoLost || t.races > maxRaces {
		return t.finish(ops)
	}
	return t.round(ops, peeking, algorithms.Peek)
}

// finish returns the last round, if the outcome has to be told to any shard.
func (t *Txn) finish(ops []*shard.Op) []*shard.Op {
	before := len(ops)
	if t.stage != settling && len(t.Parts) > 1 {
		ops = t.observe(ops)
	}
	if t.stage != settling && t.claimOp.Request.Key != (shard.Key{}) {
		ops = t.settle(ops)
	}
	t.stage = finished
	if len(ops) > before {
		t.stage = settling
	}
	return ops
}

// observe tells the shards that watch a client how the whole check ended.
func (t *Txn) observe(ops []*shard.Op) []*shard.Op {
	t.observations = t.observations[:0]
	for i := range t.Parts {
		if p := &t.Parts[i]; p.Outcome == shard.Done && p.Observed(t.Mode) {
			t.observations = append(t.observations, shard.Op{
				Shard: p.Shard, Action: shard.Observe, Mode: t.Mode, Passed: t.Allowed(), Sending: t.Sending, ConsultAt: t.consultAt(&p.Op),
				Charges: p.Charges, Watches: p.Watches, Result: shard.Result{BlockedUntil: p.BlockedUntil},
			})
		}
	}
	for i := range t.observations {
		ops = append(ops, &t.observations[i])
	}
	return ops
}

// settle stores the answer under the request id that was claimed, or gives the claim up.
func (t *Txn) settle(ops []*shard.Op) []*shard.Op {
	var answer []byte
	if t.mayHaveSpent() {
		answer = wire.AppendBytes(nil, t.Labels)
		last := len(t.Parts) - 1
		for i := range last {
			answer = wire.AppendBytes(answer, t.Parts[i].AppendResult(nil))
		}
		answer = t.Parts[last].AppendResult(answer)
	}
	t.claimOp.Action, t.claimOp.Request.Answer = shard.Settle, answer
	return append(ops, &t.claimOp)
}

// mayHaveSpent says whether the answer is remembered. The repeat of any other
// is decided afresh, so a caller that has waited as it was told gets through.
func (t *Txn) mayHaveSpent() bool {
	if t.Mode == algorithms.Reserve { // its reservations answer a repeat
		return false
	}
	if t.Mode == algorithms.Charge && !t.Allowed() {
		return t.undoLost
	}
	return slices.ContainsFunc(t.Parts, func(p Part) bool { return p.Costs(t.Mode) })
}

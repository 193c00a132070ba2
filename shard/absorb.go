package shard

import (
	"bytes"
	"iter"
	"math"
	"slices"

	"github.com/weir-limiter/weir/algorithms"
	"github.com/weir-limiter/weir/internal/wire"
)

// Trust says how incoming records relate to those that the table has.
type Trust uint8

const (
	// Merge is for a copy that may have run beside ours. Within one epoch the
	// later version wins; across epochs, the greater use.
	Merge Trust = iota
	// Follow is for the ordered changes of a node that has all that we have. They replace ours.
	Follow
	// Restore is Follow for this node's own disk. Nothing is expired or saved again.
	Restore
)

// Absorb takes in records that Change.Append encoded, and reports whether they
// changed anything. Changes are queued for the given sinks.
func (t *Table) Absorb(id ID, records []byte, trust Trust, sinks Sinks, now int64) (changed bool, err error) {
	if trust == Restore {
		defer func(always Sinks) { t.always = always }(t.always)
		t.always = 0
	}
	var in incoming
	for r := wire.NewReader(records); r.Len() > 0; {
		if in.read(&r); r.Err() != nil {
			return changed, r.Err()
		}
		if trust == Restore {
			t.stats.Latest = max(t.stats.Latest, in.at)
		}
		switch in.kind {
		case kindCounter:
			changed = t.absorbCounter(id, &in, trust, sinks, now) || changed
		case kindLedger:
			changed = t.absorbLedger(id, &in, trust, sinks, now) || changed
		case kindTombstone:
			changed = t.bury(id, &in.record, sinks) || changed
		case kindRequest:
			changed = t.absorbRequest(id, &in, trust, sinks, now) || changed
		case kindBlock:
			changed = now < in.note.keepUntil && t.storeBlock(id, &in, sinks, now) || changed
		case kindUsage:
			changed = t.absorbUsage(id, &in, sinks, now) || changed
		case kindScore:
			changed = t.absorbScore(id, &in, trust, sinks, now) || changed
		}
	}
	return changed, nil
}

func (t *Table) absorbRequest(id ID, in *incoming, trust Trust, sinks Sinks, now int64) bool {
	if i := t.findNote(id, in.key, kindRequest); i != absent && trust == Merge {
		ours := t.partition(id).at(i)
		answered := len(t.attachmentOf(ours).answer) > 0 && now < requestExpiry(ours)
		if answered || in.at < ours.at || in.at == ours.at && len(in.answer) == 0 {
			return false
		}
	}
	t.storeRequest(id, &in.record, bytes.Clone(in.answer), sinks, now)
	return true
}

func (t *Table) absorbCounter(id ID, in *incoming, trust Trust, sinks Sinks, now int64) bool {
	p := t.partition(id)
	if resetAt, wasReset := t.resetAt(p, in.key); wasReset && in.at <= resetAt {
		return false
	}
	i := t.findCounter(id, in.key, in.rule)
	if i == absent {
		return t.adopt(id, in, trust, sinks, now)
	}
	ours := p.at(i)
	base := t.stateOf(ours)
	switch {
	case trust != Merge:
		if !in.continues(base) {
			in.epoch = mixedEpoch
		}
		t.replace(id, i, in, in.state(base), sinks, in.logFrom)
		return true
	case ours.epoch == in.epoch && ours.epoch != mixedEpoch && !in.contradicts(ours, base):
		// The end of a log that does not continue ours has overtaken the whole, which has it too.
		later := in.supersedes(ours) && in.continues(base)
		if later {
			t.replace(id, i, in, in.state(base), sinks, wholeLog)
		}
		return later
	default:
		base.Log = base.Log.Clone()
		return t.mergeCounter(id, i, in, in.state(base), sinks)
	}
}

// contradicts says that a whole log differs from ours of the same version: one
// of them is an end put on another start of equal cost.
func (in *incoming) contradicts(ours *record, base algorithms.State) bool {
	return ours.attached && in.logFrom == wholeLog && in.at == ours.at && in.writes == ours.writes &&
		!sameUse(base, in.state(algorithms.State{}))
}

// adopt stores a counter that the table lacks. At the memory cap it takes the
// place of one with less to lose, or is dropped.
func (t *Table) adopt(id ID, in *incoming, trust Trust, sinks Sinks, now int64) bool {
	s := in.state(algorithms.State{})
	if trust == Merge && now >= algorithms.Expiry(s, in.rule)+expiryGrace {
		return false
	}
	if t.Len(id) >= maxPartition || t.overBudget() && !t.makeRoom(nil, math.Nextafter(lossOf(s, in.rule, now), 0), now) {
		t.stats.Evicted++
		return false
	}
	if !in.continues(algorithms.State{}) { // the end of a log must not outrank the whole of it
		in.epoch = mixedEpoch
	}
	t.replace(id, t.insert(t.partition(id), in.key, kindCounter, in.rule), in, s, sinks, wholeLog)
	return true
}

func (t *Table) replace(id ID, i int, in *incoming, s algorithms.State, sinks Sinks, logFrom int64) {
	r := t.partition(id).at(i)
	t.setState(r, s, in.rule)
	r.epoch, r.writes = in.epoch, in.writes
	t.setWatched(r, in.watched, in.inherited)
	t.markChanged(id, i, sinks, logFrom)
	if r.attached && t.overBudget() {
		t.makeRoom(nil, cheapLoss, s.At)
	}
}

func (t *Table) mergeCounter(id ID, i int, in *incoming, theirs algorithms.State, sinks Sinks) bool {
	r := t.partition(id).at(i)
	limit, at := t.limitOf(r), max(r.at, in.at)
	if in.at > r.at {
		limit = in.rule
	}
	ours := algorithms.Convert(t.stateOf(r), t.limitOf(r), limit, at)
	theirs = algorithms.Convert(theirs, in.rule, limit, at)
	t.findExcess(id, r, in, ours, theirs, limit)
	merged := algorithms.Merge(ours, theirs, limit)
	r.epoch, r.writes = mixedEpoch, max(r.writes, in.writes)
	if at == r.at && sameUse(merged, ours) {
		return false
	}
	t.setState(r, merged, limit)
	t.markChanged(id, i, sinks, wholeLog)
	return true
}

func sameUse(a, b algorithms.State) bool {
	return a.Used == b.Used && a.Carry == b.Carry && slices.Equal(flatten(a.Log.Since(wholeLog)), flatten(b.Log.Since(wholeLog)))
}

func flatten(entries iter.Seq2[int64, int64]) []int64 {
	var flat []int64
	for at, cost := range entries {
		flat = append(flat, at, cost)
	}
	return flat
}

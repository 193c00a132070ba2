package shard

import (
	"math"

	"github.com/weir-limiter/weir/algorithms"
	"github.com/weir-limiter/weir/internal/wire"
)

// importRecords applies an Import. Nothing of it is passed on: every region tells every other itself.
func (t *Table) importRecords(op *Op, hold Hold, now int64) {
	hold.Sinks &^= Regions
	var in incoming
	var stone record // the sender's tombstone, which goes before each record of its client
	for r := wire.NewReader(op.Memo); r.Len() > 0; {
		if in.read(&r); r.Err() != nil {
			op.Outcome = Unavailable
			return
		}
		switch in.kind {
		case kindTombstone:
			stone = in.record
			t.importReset(op.Shard, &stone, hold, now)
		case kindBlock:
			_ = now < in.note.keepUntil && t.storeBlock(op.Shard, &in, hold.Sinks, now)
		case kindLedger:
			if !t.predatesReset(op.Shard, &in, &stone) {
				t.importLedger(op.Shard, &in, hold, now)
			}
		}
	}
}

func (t *Table) importReset(id ID, stone *record, hold Hold, now int64) {
	ours := t.tombstoneOf(t.partition(id), stone.key)
	if now >= stone.used || ours != nil && ours.carry >= stone.carry {
		return
	}
	t.reset(&Op{Shard: id, Request: stone.key, At: stone.carry}, hold, now)
}

// predatesReset says that a ledger's sender had not heard of a reset, which is about to void it there.
func (t *Table) predatesReset(id ID, in *incoming, theirs *record) bool {
	ours := t.tombstoneOf(t.partition(id), in.key)
	return ours != nil && (theirs.key != ours.key || theirs.carry < ours.carry) && in.at <= ours.carry+promptReset
}

func (t *Table) importLedger(id ID, in *incoming, hold Hold, now int64) {
	p, c := t.partition(id), Charge{Key: ledgerKey(in.key, in.epoch), Limit: in.rule}
	if t.overBudget() && !t.makeRoom([]Charge{c, {Key: in.key}}, cheapLoss, now) && p.find(c.Key, t.hash) == absent {
		t.stats.Evicted++
		return
	}
	if i := t.findCounter(id, c.Key, c.Limit); i != absent {
		c.Limit, c.Watched = t.limitOf(p.at(i)), p.at(i).watched
	}
	ledger, wanted := t.newLedger(id, in, now)
	if !wanted {
		return
	}
	var before algorithms.State
	if ledger != absent {
		before = tailOf(t.stateOf(p.at(ledger)), in.rule, in.logFrom)
	}
	after := in.addedTo(tailOf(before, in.rule, in.logFrom))
	logFrom := min(firstEntry(before), firstEntry(after))
	i, s, _ := t.load(id, &c, now)
	if i == absent {
		i, logFrom = t.insert(p, c.Key, kindCounter, c.Limit), wholeLog
	}
	t.write(id, i, algorithms.Reconcile(s, c.Limit, before, after, in.rule, now), &c, hold, logFrom)
	t.storeLedger(id, t.findLedger(id, in.key, in.rule), in, in.addedTo, hold.Sinks) // the insert may have moved it
}

// tailOf returns a log from a time on, in memory of its own, or any other state as it is.
func tailOf(s algorithms.State, limit algorithms.Limit, from int64) algorithms.State {
	if limit.Algorithm != algorithms.SlidingLog {
		return s
	}
	tail := algorithms.State{At: s.At}
	for at, cost := range s.Log.Since(from) {
		tail.AddToLog(at, cost)
	}
	return tail
}

func firstEntry(s algorithms.State) int64 {
	for at := range s.Log.Since(wholeLog) {
		return at
	}
	return math.MaxInt64
}

package shard

import "github.com/weir-limiter/weir/algorithms"

// Beside a counter that regions share stands one ledger for each epoch, of any
// region, that has spent from it. An epoch is one unbroken line of decisions, so
// a ledger has one writer whatever fails, and its later version is always right.
// Ledgers move and are saved with the counter, so what they say has been counted
// in it, once.

// ledgerKey turns a counter's key into that of an epoch's ledger, and back.
func ledgerKey(key Key, epoch Epoch) Key {
	key.Item ^= uint64(epoch) * 0x9e3779b97f4a7c15
	return key
}

func (k kind) crossesRegions() bool { return k == kindLedger || k == kindTombstone || k == kindBlock }

// Shared says whether the table keeps ledgers for other regions.
func (t *Table) Shared() bool { return t.shared }

// CrossesRegions says whether other regions need the record.
func (c Change) CrossesRegions() bool { return c.record.kind.crossesRegions() }

func (t *Table) findLedger(id ID, key Key, limit algorithms.Limit) int {
	i := t.findNote(id, key, kindLedger)
	if i != absent && !sameShape(t.limitOf(t.partition(id).at(i)), limit) {
		t.remove(id, i)
		return absent
	}
	return i
}

// enter changes the hold's own ledger for a charge. A log changes from logFrom on, or as far back as a refund reaches.
func (t *Table) enter(id ID, c *Charge, hold Hold, logFrom int64, change func(algorithms.State) algorithms.State) {
	p, key := t.partition(id), ledgerKey(c.Key, hold.Epoch)
	i := t.findLedger(id, key, c.Limit)
	if i == absent && t.Len(id) >= maxPartition {
		return
	} else if i == absent {
		i = t.insert(p, key, kindLedger, c.Limit)
	}
	r := p.at(i)
	before := t.stateOf(r)
	oldest := firstEntry(before)
	after := change(before)
	// A refund or undo eats a log backwards. The change is never sent as a whole log, which could only add.
	if newest := after.Log.NewestBy(logFrom); after.Used < before.Used && newest == wholeLog {
		logFrom = min(logFrom, oldest)
	} else if after.Used < before.Used {
		logFrom = min(logFrom, newest)
	}
	t.setState(r, after, c.Limit)
	r.epoch = hold.Epoch
	r.writes++
	t.markChanged(id, i, hold.Sinks, logFrom)
}

func (t *Table) enterCost(id ID, c *Charge, mode algorithms.Mode, shared algorithms.State, hold Hold) {
	cost := c.Cost
	if mode == algorithms.Refund {
		cost = -cost
	}
	t.enter(id, c, hold, shared.At, func(ledger algorithms.State) algorithms.State {
		return algorithms.Enter(ledger, c.Limit, cost, shared)
	})
}

func (t *Table) enterUndo(id ID, c *Charge, shared algorithms.State, hold Hold) {
	t.enter(id, c, hold, c.Verdict.At, func(ledger algorithms.State) algorithms.State {
		return algorithms.Retract(ledger, c.Limit, c.Cost, c.Verdict, shared)
	})
}

// newLedger says whether an incoming ledger is worth having, and returns where ours is.
func (t *Table) newLedger(id ID, in *incoming, now int64) (i int, wanted bool) {
	p := t.partition(id)
	if resetAt, wasReset := t.resetAt(p, in.key); wasReset && in.at <= resetAt {
		return absent, false
	}
	if i = t.findLedger(id, in.key, in.rule); i != absent {
		// The same version of a log may bring a start that we lack.
		return i, in.supersedes(p.at(i)) || p.at(i).attached && !p.at(i).supersedes(&in.record)
	}
	head := algorithms.State{At: in.at, Used: in.used, Carry: in.carry}
	return absent, now < algorithms.LedgerExpiry(head, in.rule)+expiryGrace && t.Len(id) < maxPartition-1
}

func (t *Table) storeLedger(id ID, i int, in *incoming, ledger func(base algorithms.State) algorithms.State, sinks Sinks) {
	p := t.partition(id)
	if i == absent {
		i = t.insert(p, in.key, kindLedger, in.rule)
	}
	r := p.at(i)
	t.setState(r, ledger(t.stateOf(r)), in.rule)
	r.epoch, r.writes = in.epoch, in.writes
	t.markChanged(id, i, sinks, in.logFrom)
}

// addedTo is state for a ledger from a node that may itself have only the end of
// a log. What it sends as a whole log therefore takes nothing away.
func (in *incoming) addedTo(base algorithms.State) algorithms.State {
	if in.rule.Algorithm != algorithms.SlidingLog || in.logFrom != wholeLog {
		return in.state(base)
	}
	return algorithms.UniteLogs(base, in.state(algorithms.State{}))
}

// absorbLedger takes a ledger from this region, whose counter comes with it.
func (t *Table) absorbLedger(id ID, in *incoming, trust Trust, sinks Sinks, now int64) bool {
	i, wanted := t.newLedger(id, in, now)
	if !wanted && i != absent && in.rule.Algorithm == algorithms.SlidingLog {
		return t.completeLedger(id, i, in, sinks)
	}
	if !wanted || i == absent && t.overBudget() && t.partition(id).find(ledgerKey(in.key, in.epoch), t.hash) == absent {
		return false
	}
	if trust == Merge {
		t.storeLedger(id, i, in, in.addedTo, sinks)
	} else {
		t.storeLedger(id, i, in, in.state, sinks)
	}
	return true
}

// completeLedger takes the start that our log lacks from an older version, whose counter has it too.
func (t *Table) completeLedger(id ID, i int, in *incoming, sinks Sinks) bool {
	r, start := t.partition(id).at(i), in.state(algorithms.State{})
	ours := t.stateOf(r)
	start.CutLog(firstEntry(ours))
	if start = algorithms.Convert(start, in.rule, in.rule, r.at); start.Used == 0 || ours.Used == 0 {
		return false
	}
	t.setState(r, algorithms.UniteLogs(ours, start), t.limitOf(r))
	t.markChanged(id, i, sinks, wholeLog)
	return true
}

// counterOf returns the counter that a ledger belongs to, or nil if that has gone.
func (t *Table) counterOf(p *partition, ledger *record) *record {
	if i := p.find(ledgerKey(ledger.key, ledger.epoch), t.hash); i != absent && p.at(i).kind == kindCounter {
		return p.at(i)
	}
	return nil
}

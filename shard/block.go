package shard

import (
	"iter"

	"github.com/weir-limiter/weir/algorithms"
)

// A client has two block records, an operator's and the anomaly model's, so that
// a short automatic block on one side of a partition cannot replace a long one
// on the other. In each, at is when it was set or lifted, and used is its end.
// The later of two copies wins, so a record is kept for as long as an older one
// could still block.

// Ban is a block that is in force.
type Ban struct {
	ClientID, Reason string
	Since, Until     int64
	// Automatic says that the anomaly model set it.
	Automatic bool
}

// Probe returns a charge that meets the client's block, and counts nothing.
func (c Client) Probe() Charge {
	return Charge{Key: Key{c.tag(), probeItem}, Limit: algorithms.Limit{Algorithm: algorithms.FixedWindow, Window: 1}, Shadow: true}
}

// setBlock applies a Block or an Unblock. Both lift an automatic block and clear the score.
func (t *Table) setBlock(op *Op, hold Hold, now int64) {
	client := op.Request.Client
	if op.At == 0 { // whatever the clocks say, it follows all that this table knows
		op.At = now
		for item := uint64(operatorBlockItem); item <= anomalyBlockItem; item++ {
			if r := t.lookUp(op.Shard, client, item, kindBlock); r != nil {
				op.At = max(op.At, r.at+1)
			}
		}
	}
	block := incoming{record: record{key: Key{client, anomalyBlockItem}, at: op.At}, note: incomingNote{clientID: op.ClientID}}
	t.storeBlock(op.Shard, &block, hold.Sinks, now)
	block.key.Item = operatorBlockItem
	if op.Action == Block {
		block.used, block.note.text = op.Until, op.Memo
	}
	if t.storeBlock(op.Shard, &block, hold.Sinks, now) {
		t.clearScore(op.Shard, client, hold.Sinks, now)
	} else if t.lookUp(op.Shard, client, operatorBlockItem, kindBlock) == nil {
		op.Outcome = Unavailable
	}
}

// storeBlock reports whether the block was news. Of two from one millisecond, the longer wins.
func (t *Table) storeBlock(id ID, in *incoming, sinks Sinks, now int64) bool {
	known := t.lookUp(id, in.key.Client, in.key.Item, kindBlock) != nil
	i := t.openNote(id, in.key, kindBlock, in.note.clientID, nil, now)
	if i == absent {
		return false
	}
	r := t.partition(id).at(i)
	n := t.noteOf(r)
	keepUntil := max(in.note.keepUntil, in.used)
	if in.used == 0 || in.key.Item == operatorBlockItem { // it may stand against a copy that this node never saw
		keepUntil = max(keepUntil, in.at+tombstoneLife)
	}
	later := !known || in.at > r.at || in.at == r.at && in.used > r.used
	if !later && keepUntil <= n.keepUntil {
		return false
	}
	if n.keepUntil = max(n.keepUntil, keepUntil); later {
		r.at, r.used = in.at, in.used
		n.setText(in.note.text)
	}
	t.withBlocks[id] = max(t.withBlocks[id], r.used)
	t.saveNote(id, i, sinks, wholeLog)
	return later
}

// banOf returns the client's block that lasts longest, or nil if none is in force.
func (t *Table) banOf(id ID, client uint64, now int64) (longest *record) {
	for item := uint64(operatorBlockItem); item <= anomalyBlockItem; item++ {
		if r := t.lookUp(id, client, item, kindBlock); r != nil && r.used > now {
			longest, now = r, r.used
		}
	}
	return longest
}

func (t *Table) describeBan(r *record) Ban {
	n := t.noteOf(r)
	return Ban{ClientID: n.clientID, Reason: n.text, Since: r.at, Until: r.used, Automatic: r.key.Item == anomalyBlockItem}
}

// findBlock notes in the operation whether one of its clients is blocked.
func (t *Table) findBlock(op *Op, now int64) {
	op.BlockedUntil, op.BlockedFor = 0, 0
	if t.partition(op.Shard).blocks == 0 || op.Mode == algorithms.Refund {
		return
	}
	for i := range op.Charges {
		if ban := t.banOf(op.Shard, op.Charges[i].Key.Client, now); ban != nil && ban.used > op.BlockedUntil {
			op.BlockedUntil, op.BlockedFor = ban.used, ban.used-now
		}
	}
}

// enforceBlock makes the enforced limits of blocked clients deny until the block ends.
func (t *Table) enforceBlock(op *Op, now int64) {
	for i := range op.Charges {
		c := &op.Charges[i]
		if ban := t.banOf(op.Shard, c.Key.Client, now); ban != nil && !c.Shadow {
			v := &c.Verdict
			v.Fits, v.Remaining, v.ResetAt = false, 0, max(v.ResetAt, ban.used)
			if v.RetryAfter != algorithms.Never {
				v.RetryAfter = max(v.RetryAfter, ban.used-now)
			}
		}
	}
}

// ShardsWithBlocks lists, in no order, the shards with a block that is in force or was lifted early.
func (t *Table) ShardsWithBlocks(now int64) []ID {
	var ids []ID
	for id, until := range t.withBlocks {
		if until > now {
			ids = append(ids, id)
		}
	}
	return ids
}

// Bans yields a shard's blocks that are in force, one for each client.
func (t *Table) Bans(id ID, now int64) iter.Seq[Ban] {
	return func(yield func(Ban) bool) {
		for _, r := range t.partition(id).all() {
			if r.kind == kindBlock && t.banOf(id, r.key.Client, now) == r && !yield(t.describeBan(r)) {
				return
			}
		}
	}
}

package shard

import "github.com/weir-limiter/weir/algorithms"

// tombstoneLife is how long a reset is remembered at least, in milliseconds. It
// outlasts a calendar month, for copies of counters that this node never saw.
const tombstoneLife = 35 * 24 * 60 * 60 * 1000

// promptReset is how soon after its own time a reset from elsewhere still counts
// as happening now, in milliseconds. Otherwise one request in between would save
// a counter. A later one spares the counters that have been used since.
const promptReset = 5000

func (t *Table) reset(op *Op, hold Hold, now int64) {
	client, p := op.Request.Client, t.partition(op.Shard)
	earlier := t.tombstoneOf(p, op.Request)
	if op.At != 0 && earlier != nil && earlier.carry >= op.At {
		return
	}
	late := op.At != 0 && now > op.At+promptReset
	stone := record{key: Key{Client: client}, at: now, used: now + tombstoneLife}
	if op.At != 0 {
		stone.at = op.At
	}
	for _, r := range p.all() {
		if r.voidable(client) && (!late || r.at <= stone.at) {
			stone.at, stone.used = max(stone.at, r.at), max(stone.used, t.expiry(r))
		}
	}
	if op.At == 0 {
		op.At = stone.at
	}
	stone.carry = op.At
	t.bury(op.Shard, &stone, hold.Sinks)
}

// voidable says whether a reset of the client concerns r. Blocks and usage stay.
func (r *record) voidable(client uint64) bool {
	return r.key.Client == client && (r.kind == kindCounter || r.kind == kindScore || r.kind == kindLedger)
}

// bury stores a tombstone and removes the counters that it voids. It reports
// whether the tombstone was news.
func (t *Table) bury(id ID, stone *record, sinks Sinks) bool {
	p := t.partition(id)
	if ours := t.tombstoneOf(p, stone.key); ours != nil && ours.at >= stone.at && ours.carry >= stone.carry {
		return false
	}
	for i, r := range p.all() {
		if r.voidable(stone.key.Client) && r.at <= stone.at {
			t.remove(id, i)
		}
	}
	i := t.findNote(id, stone.key, kindTombstone)
	if i == absent {
		i = t.insert(p, stone.key, kindTombstone, algorithms.Limit{})
	}
	r := p.at(i)
	r.at, r.used, r.carry = max(r.at, stone.at), max(r.used, stone.used), max(r.carry, stone.carry)
	t.markChanged(id, i, sinks, wholeLog)
	return true
}

// tombstoneOf returns the tombstone of the client that owns key, or nil.
func (t *Table) tombstoneOf(p *partition, key Key) *record {
	if p.tombstones == 0 {
		return nil
	}
	if i := p.find(Key{Client: key.Client}, t.hash); i != absent && p.at(i).kind == kindTombstone {
		return p.at(i)
	}
	return nil
}

func (t *Table) resetAt(p *partition, key Key) (at int64, wasReset bool) {
	if stone := t.tombstoneOf(p, key); stone != nil {
		return stone.at, true
	}
	return 0, false
}

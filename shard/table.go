package shard

import (
	"math"

	"github.com/weir-limiter/weir/algorithms"
)

// Stripe is the shards that one goroutine owns: Index, Index+Of, Index+2×Of and
// so on, below Shards.
type Stripe struct {
	Index, Of, Shards int
}

// Len is the number of shards in the stripe.
func (s Stripe) Len() int { return (s.Shards - s.Index + s.Of - 1) / s.Of }

// Shard returns the stripe's nth shard.
func (s Stripe) Shard(n int) ID { return ID(n*s.Of + s.Index) }

// Position is the inverse of Shard.
func (s Stripe) Position(id ID) int { return int(uint32(id) / uint32(s.Of)) }

// TableConfig sets up a Table.
type TableConfig struct {
	Stripe Stripe
	// MaxBytes caps the records' memory. Zero means no cap.
	MaxBytes int64
	// Saved says that somebody drains the Disk sink.
	Saved bool
	// Shared says that somebody drains the Regions sink.
	Shared bool
	// Seed should be random.
	Seed uint64
}

// Table is the partitions of one stripe. One goroutine may use it.
type Table struct {
	stripe      Stripe
	partitions  []partition
	hash        indexHash
	limits      limits
	attachments slab[attachment]
	shared      bool
	// warmed takes the loads that only fill the cache, which the compiler would otherwise drop.
	warmed uint64
	// always are the sinks that every change goes to.
	always  Sinks
	changed [sinkCount][]position

	// withBlocks has the latest end of any block in each shard.
	withBlocks map[ID]int64
	inherited  map[Key]inheritance
	anomalies  []Anomaly

	budget      budget
	requests    []requestRef
	sweep, hand Cursor
	stats       Stats
}

// Stats are a table's sizes, and totals since it was made.
type Stats struct {
	// Records counts counters and all that is kept beside them.
	Records, Counters int64
	// Bytes is the memory that counts against the cap.
	Bytes int64
	// Expired counts the counters forgotten because that changed no answer.
	Expired int64
	// Evicted counts the live counters dropped at the memory cap, and Refused
	// the operations turned away there.
	Evicted, Refused int64
	// RequestsEvicted counts the request ids forgotten early.
	RequestsEvicted int64
	// NotesRefused counts the times that a usage, a score or an automatic block found no room.
	NotesRefused int64
	// Anomalies counts those found, and AnomaliesDropped the ones that nobody took in time.
	Anomalies, AnomaliesDropped int64
	// Latest is the greatest time that was read from disk.
	Latest int64
}

// NewTable returns an empty table.
func NewTable(config TableConfig) *Table {
	t := &Table{
		stripe:     config.Stripe,
		shared:     config.Shared,
		partitions: make([]partition, config.Stripe.Len()),
		hash:       indexHash(config.Seed),
		limits:     limits{numbers: map[algorithms.Limit]uint32{}},
		withBlocks: map[ID]int64{},
		inherited:  map[Key]inheritance{},
		budget:     newBudget(config.MaxBytes),
	}
	if config.Saved {
		t.always = Disk
	}
	return t
}

// Stripe returns the shards that the table holds.
func (t *Table) Stripe() Stripe { return t.stripe }

// Stats returns the current figures.
func (t *Table) Stats() Stats {
	stats := t.stats
	stats.Bytes = t.counterBytes() + t.budget.requests
	return stats
}

// Len counts a shard's records.
func (t *Table) Len(id ID) int { return t.partition(id).len() }

// Drop forgets a shard's records.
func (t *Table) Drop(id ID) {
	p := t.partition(id)
	for _, r := range p.all() {
		t.release(p, r)
	}
	*p = partition{}
	delete(t.withBlocks, id)
}

func (t *Table) partition(id ID) *partition { return &t.partitions[t.stripe.Position(id)] }

func (t *Table) limitOf(r *record) algorithms.Limit { return t.limits.values[r.limit].Limit }

func (t *Table) attachmentOf(r *record) *attachment { return &t.attachments.values[r.carry] }

// insert adds an empty record. limit matters for a counter or a ledger only.
func (t *Table) insert(p *partition, key Key, k kind, limit algorithms.Limit) int {
	r := record{key: key, kind: k, attached: k == kindRequest || k.hasNote() || limit.Algorithm == algorithms.SlidingLog}
	if r.attached {
		r.carry = int64(t.attachments.put(attachment{}))
	}
	switch k {
	case kindCounter:
		r.limit = t.limits.acquire(limit)
		t.stats.Counters++
	case kindLedger:
		r.limit = t.limits.acquire(limit)
	case kindTombstone:
		p.tombstones++
	case kindBlock:
		p.blocks++
	}
	t.stats.Records++
	*t.budget.account(k) += recordBytes
	return p.add(r, t.hash)
}

func (t *Table) remove(id ID, i int) {
	p := t.partition(id)
	t.release(p, p.at(i))
	if p.at(i).kind == kindBlock && p.blocks == 0 {
		delete(t.withBlocks, id)
	}
	p.remove(i, t.hash)
	if p.has(i) { // the queues know the moved record by its old position
		t.enqueue(id, i, p.at(i).unsent)
	}
}

func (t *Table) release(p *partition, r *record) {
	if r.attached {
		t.resizeAttachment(r, 0)
		t.attachments.release(uint32(r.carry))
	}
	switch r.kind {
	case kindCounter:
		t.limits.drop(r.limit)
		t.stats.Counters--
		t.setWatched(r, false, inheritance{})
	case kindLedger:
		t.limits.drop(r.limit)
	case kindBlock:
		p.blocks--
	case kindTombstone:
		p.tombstones--
	}
	t.stats.Records--
	*t.budget.account(r.kind) -= recordBytes
}

func (t *Table) resizeAttachment(r *record, bytes int64) {
	a := t.attachmentOf(r)
	*t.budget.account(r.kind) += bytes - a.bytes
	a.bytes = bytes
}

func (t *Table) stateOf(r *record) algorithms.State {
	if r.attached {
		return algorithms.State{At: r.at, Used: r.used, Log: t.attachmentOf(r).log}
	}
	return algorithms.State{At: r.at, Used: r.used, Carry: r.carry}
}

func (t *Table) setState(r *record, s algorithms.State, limit algorithms.Limit) {
	if t.limitOf(r) != limit {
		t.limits.drop(r.limit)
		r.limit = t.limits.acquire(limit)
	}
	r.at, r.used = s.At, s.Used
	if !r.attached {
		r.carry = s.Carry
		return
	}
	t.attachmentOf(r).log = s.Log
	t.resizeAttachment(r, attachmentBytes+s.Log.Bytes())
}

// findCounter returns a counter's position, or absent. A record of another shape
// under the same key, which takes a collision of digests, is removed.
func (t *Table) findCounter(id ID, key Key, limit algorithms.Limit) int {
	p := t.partition(id)
	i := p.find(key, t.hash)
	if i == absent {
		return absent
	}
	if r := p.at(i); r.kind == kindCounter && sameShape(t.limitOf(r), limit) {
		return i
	}
	t.remove(id, i)
	return absent
}

// findNote is findCounter for the other kinds.
func (t *Table) findNote(id ID, key Key, k kind) int {
	p := t.partition(id)
	i := p.find(key, t.hash)
	if i != absent && p.at(i).kind != k {
		t.remove(id, i)
		return absent
	}
	return i
}

func sameShape(a, b algorithms.Limit) bool {
	return a.Algorithm == b.Algorithm && (a.Algorithm == algorithms.TokenBucket || a.Window == b.Window)
}

// wholeLog is the time from which a log's entries are all of it.
const wholeLog = math.MinInt64

package shard

import (
	"cmp"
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

// Has says whether a shard is in the stripe.
func (s Stripe) Has(id ID) bool { return int(id) < s.Shards && int(id)%s.Of == s.Index }

// Position is the inverse of Shard.
func (s Stripe) Position(id ID) int { return int(uint32(id) / uint32(s.Of)) }

// TableConfig sets up a Table.
type TableConfig struct {
	Stripe Stripe
	// MaxBytes caps the records' memory. Zero means no cap.
	MaxBytes int64
	// IsCopy, if set, holds until SetKeeper. Otherwise no shard is a copy.
	IsCopy func(ID) bool
	// Saved says that somebody drains the Disk sink.
	Saved bool
	// Shared says that somebody drains the Regions sink.
	Shared bool
	// Horizon, unless 0, is the time from which records on the disk are not restored.
	Horizon int64
	// UsageDays is how many days of usage are kept: DefaultUsageDays if it is 0.
	UsageDays int
	// Seed should be random.
	Seed uint64
}

// Table is the partitions of one stripe. One goroutine may use it.
type Table struct {
	stripe      Stripe
	horizon     int64
	usageDays   int32
	partitions  []partition
	hash        indexHash
	limits      limits
	attachments slab[attachment]
	shared      bool
	terms       slab[terms]
	placeLists  slab[algorithms.Places]
	// reservationsIn counts, for each partition, those that are not closed.
	reservationsIn []int32
	// draft and fewPlaces are scratch space.
	draft     terms
	fewPlaces algorithms.FewPlaces
	// estimated and settled are scratch space for a settlement.
	estimated, settled []Cost
	// incoming is scratch space for Absorb.
	incoming incoming
	// warmed takes the loads that only fill the cache, which the compiler would otherwise drop.
	warmed uint64
	// always are the sinks that every change goes to.
	always  Sinks
	changed [sinkCount][]position

	// withBlocks has the latest end of any block in each shard.
	withBlocks map[ID]int64
	inherited  map[Key]inheritance
	anomalies  []Anomaly
	// tallies are what the copies have allowed.
	tallies    map[Key]tally
	tallyBytes int64

	// bytes is the memory of each kind of record, and allBytes their sum.
	bytes                     [kindCount]int64
	allBytes                  int64
	maxBytes, maxCounterBytes int64
	// isCopy and onLoss are as in SetKeeper.
	isCopy func(ID) bool
	onLoss func(ID)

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
	// Evicted counts the live counters and reservations dropped at the memory cap, and Refused
	// the operations turned away there.
	Evicted, Refused int64
	// These are the last times, or 0, that the cap cost a held counter, a copy and an operation.
	EvictedAt, CopyEvictedAt, RefusedAt int64
	// Reservations counts those that await their commit.
	Reservations int64
	// RequestsEvicted counts the request ids forgotten early.
	RequestsEvicted int64
	// NoRoom counts the times that a usage, a score or an automatic block found no room.
	NoRoom int64
	// NoTally counts the times that a copy had no room to add up what it would allow.
	NoTally int64
	// Anomalies counts those found, and AnomaliesDropped the ones that nobody took in time.
	Anomalies, AnomaliesDropped int64
	// Unreadable counts the records that were skipped, as those of a later release are.
	Unreadable int64
	// LeftOut counts the records on the disk that lay past the Horizon.
	LeftOut int64
	// Latest is the greatest time that was read from disk.
	Latest int64
}

// NewTable returns an empty table.
func NewTable(config TableConfig) *Table {
	t := &Table{
		stripe:     config.Stripe,
		shared:     config.Shared,
		horizon:    cmp.Or(config.Horizon, math.MaxInt64),
		usageDays:  int32(cmp.Or(config.UsageDays, DefaultUsageDays)),
		partitions: make([]partition, config.Stripe.Len()),
		hash:       indexHash(config.Seed),
		limits:     limits{numbers: map[algorithms.Limit]uint32{}},
		withBlocks: map[ID]int64{},
		inherited:  map[Key]inheritance{},
		tallies:    map[Key]tally{},
		maxBytes:   cmp.Or(config.MaxBytes, math.MaxInt64),
		isCopy:     func(ID) bool { return false },
		onLoss:     func(ID) {},
	}
	t.reservationsIn = make([]int32, len(t.partitions))
	t.maxCounterBytes = t.maxBytes - t.maxBytes/kinds[kindRequest].share
	if config.IsCopy != nil {
		t.isCopy = config.IsCopy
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
	stats.Bytes = t.counterBytes() + t.bytes[kindRequest]
	return stats
}

// Len counts a shard's records.
func (t *Table) Len(id ID) int { return t.partition(id).len() }

// Drop forgets a shard's records.
func (t *Table) Drop(id ID) {
	p := t.partition(id)
	for _, r := range p.all() {
		t.release(id, r)
	}
	*p = partition{}
	delete(t.withBlocks, id)
}

func (t *Table) partition(id ID) *partition { return &t.partitions[t.stripe.Position(id)] }

func (t *Table) at(id ID, i int) *record { return t.partition(id).at(i) }

// find returns a record's position, or absent. A record of another kind under
// the same key, which takes a collision of digests, is removed.
func (t *Table) find(id ID, key Key, k kind) int {
	i := t.partition(id).find(key, t.hash)
	if i != absent && t.at(id, i).kind != k {
		t.remove(id, i)
		return absent
	}
	return i
}

// lookUp returns a record, or nil. It changes nothing.
func (t *Table) lookUp(id ID, key Key, k kind) *record {
	p := t.partition(id)
	if i := p.find(key, t.hash); i != absent && p.at(i).kind == k {
		return p.at(i)
	}
	return nil
}

// insert adds a record with a payload, and returns its position. Call save next.
func (t *Table) insert(id ID, key Key, k kind, fields payload) int {
	return t.add(id, record{key: key, kind: k, attached: true}, fields)
}

// save follows every change of a payload. A series in it has changed at from and later only.
func (t *Table) save(id ID, i int, expiresAt int64, sinks Sinks, from int64) {
	r := t.at(id, i)
	a := t.attachmentOf(r)
	a.expiresAt = expiresAt
	t.resizeAttachment(r, attachmentBytes+payloadBytes+int64(a.payload.size()))
	t.markChanged(id, i, sinks, from)
}

func (t *Table) add(id ID, r record, fields payload) int {
	if r.attached {
		r.carry = int64(t.attachments.put(attachment{payload: fields}))
	}
	t.count(t.partition(id), r.kind, 1)
	return t.partition(id).add(r, t.hash)
}

func (t *Table) remove(id ID, i int) {
	p := t.partition(id)
	t.release(id, p.at(i))
	if p.at(i).kind == kindBlock && p.blocks == 0 {
		delete(t.withBlocks, id)
	}
	p.remove(i, t.hash)
	if p.has(i) { // the queues know the moved record by its old position
		t.enqueue(id, i, p.at(i).unsent)
	}
}

func (t *Table) release(id ID, r *record) {
	switch {
	case r.kind == kindReservation:
		t.releaseTerms(id, r)
	case r.kind == kindUsageGap: // it refers to nothing
	case r.kind == kindPlaces:
		t.setPlaces(r, algorithms.Places{})
	case !r.attached || t.attachmentOf(r).payload == nil:
		t.limits.drop(r.limit)
		t.setWatched(r, false, inheritance{})
	}
	if r.attached {
		t.resizeAttachment(r, 0)
		t.attachments.release(uint32(r.carry))
	}
	t.count(t.partition(id), r.kind, -1)
}

// count takes in that n records have come, or gone if it is negative.
func (t *Table) count(p *partition, k kind, n int32) {
	t.stats.Records += int64(n)
	t.account(k, int64(n)*recordBytes)
	switch k {
	case kindCounter:
		t.stats.Counters += int64(n)
	case kindTombstone:
		p.tombstones += n
	case kindBlock:
		p.blocks += n
	}
}

func (t *Table) resizeAttachment(r *record, bytes int64) {
	a := t.attachmentOf(r)
	t.account(r.kind, bytes-a.bytes)
	a.bytes = bytes
}

package shard

import "github.com/weir-limiter/weir/internal/wire"

// WarmAhead is how many records are worth fetching at once.
const WarmAhead = 64

// Target is a record that is about to be used.
type Target struct {
	Shard ID
	Key   Key
}

// Warm brings records into the processor's cache. Finding one takes up to three
// loads that each wait for the last; doing each step for many lets the waits overlap.
func (t *Table) Warm(targets []Target) {
	var sum uint64
	for _, target := range targets {
		sum += uint64(len(t.partition(target.Shard).first.records))
	}
	for _, target := range targets {
		b := &t.partition(target.Shard).first
		if b.index != nil {
			slot, _ := t.hash.of(target.Key, len(b.index))
			sum += uint64(b.index[slot])
		} else if n := len(b.records); n > 0 {
			sum += b.records[0].key.Client + b.records[n/2].key.Client + b.records[n-1].touch()
		}
	}
	for _, target := range targets {
		if b := &t.partition(target.Shard).first; b.index != nil {
			if i := b.likely(target.Key, t.hash); i != absent {
				sum += b.records[i].touch()
			}
		}
	}
	t.warmed = sum
}

// touch reads both ends of a record, which may lie in two cache lines.
func (r *record) touch() uint64 { return r.key.Client + uint64(r.unsent) }

// likely is find without a look at the record.
func (b *bin) likely(key Key, hash indexHash) int {
	slot, tag := hash.of(key, len(b.index))
	for ; b.index[slot] != 0; slot = b.next(slot) {
		if b.index[slot]&^positionMask == tag {
			return int(b.index[slot]&positionMask) - 1
		}
	}
	return absent
}

func (t *Table) warmQueued(queue []position) {
	var sum uint64
	for _, at := range queue {
		sum += uint64(len(t.partition(at.shard).first.records))
	}
	for _, at := range queue {
		if records := t.partition(at.shard).first.records; int(at.index) < len(records) {
			sum += records[at.index].touch()
		}
	}
	t.warmed = sum
}

// KeyOfRecords returns the key of the first record that Change.Append encoded, for Warm.
func KeyOfRecords(records []byte) Key { return keyAt(records, 1) }

// KeyOfQuestion returns the key of an encoded question's first charge, for Warm.
// It is wrong, which does no harm, for a question with a request id.
func KeyOfQuestion(question []byte) Key { return keyAt(question, 5) }

func keyAt(data []byte, offset int) Key {
	r := wire.NewReader(data)
	r.Take(offset)
	return readKey(&r)
}

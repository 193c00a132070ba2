package shard

import (
	"math/bits"
	"slices"
)

// bin is a dense array of records, with a hash index once there are more than a
// few. Removal moves the last record into the gap, so a scan from the end to the
// start sees every record that stays, even if it is interrupted by changes.
type bin struct {
	records []record
	// index is open-addressed. A slot is 0, or 8 bits of hash above position+1.
	index []uint32
}

const (
	unindexedRecords = 4
	positionBits     = 24
	positionMask     = 1<<positionBits - 1
	absent           = -1
)

// indexHash is seeded, so that a caller cannot grind keys into one long probe run.
type indexHash uint64

func (seed indexHash) mix(key Key) uint64 {
	hi, lo := bits.Mul64(key.Client^key.Item^uint64(seed), 0x9e3779b97f4a7c15)
	return hi ^ lo
}

// of returns where a key's probe run starts, and the tag in its slot.
func (seed indexHash) of(key Key, slots int) (home int, tag uint32) {
	mixed := seed.mix(key)
	return int((mixed >> 32) * uint64(slots) >> 32), uint32(mixed) << positionBits
}

func (b *bin) next(slot int) int {
	if slot+1 == len(b.index) {
		return 0
	}
	return slot + 1
}

// find returns a key's position, or absent.
func (b *bin) find(key Key, hash indexHash) int {
	if b.index == nil {
		for i := range b.records {
			if b.records[i].key == key {
				return i
			}
		}
		return absent
	}
	slot, tag := hash.of(key, len(b.index))
	for ; b.index[slot] != 0; slot = b.next(slot) {
		if entry := b.index[slot]; entry&^positionMask == tag {
			if i := int(entry&positionMask) - 1; b.records[i].key == key {
				return i
			}
		}
	}
	return absent
}

// add appends a record whose key is absent, and returns its position.
func (b *bin) add(r record, hash indexHash) int {
	if len(b.records) == cap(b.records) {
		b.resize(hash)
	}
	b.records = append(b.records, r)
	b.link(len(b.records)-1, hash)
	return len(b.records) - 1
}

// remove puts the last record in the place of the one at position i.
func (b *bin) remove(i int, hash indexHash) {
	last := len(b.records) - 1
	if b.index != nil {
		b.unlink(b.slotOf(i, hash), hash)
		if i != last {
			slot := b.slotOf(last, hash)
			b.index[slot] = b.index[slot]&^positionMask | uint32(i+1)
		}
	}
	b.records[i] = b.records[last]
	b.records = b.records[:last]
	if 2*last <= cap(b.records) {
		b.resize(hash)
	}
}

// resize leaves a fifth to spare. Small steps keep memory close to the number of
// records, and a bin is small enough to copy without a pause.
func (b *bin) resize(hash indexHash) {
	n := len(b.records)
	if n == 0 && cap(b.records) > 0 {
		b.records, b.index = nil, nil
		return
	}
	b.records = append(slices.Grow([]record(nil), n+n/5+1), b.records...)
	b.index = nil
	if room := cap(b.records); room > unindexedRecords {
		b.index = make([]uint32, room+room/2)
		for i := range b.records {
			b.link(i, hash)
		}
	}
}

func (b *bin) link(i int, hash indexHash) {
	if b.index == nil {
		return
	}
	slot, tag := hash.of(b.records[i].key, len(b.index))
	for b.index[slot] != 0 {
		slot = b.next(slot)
	}
	b.index[slot] = tag | uint32(i+1)
}

func (b *bin) slotOf(i int, hash indexHash) int {
	slot, _ := hash.of(b.records[i].key, len(b.index))
	for b.index[slot]&positionMask != uint32(i+1) {
		slot = b.next(slot)
	}
	return slot
}

// unlink empties a slot, and moves back the entries that had probed past it.
func (b *bin) unlink(gap int, hash indexHash) {
	slots := len(b.index)
	for slot := b.next(gap); b.index[slot] != 0; slot = b.next(slot) {
		home, _ := hash.of(b.records[b.index[slot]&positionMask-1].key, slots)
		if (slot-home+slots)%slots >= (slot-gap+slots)%slots {
			b.index[gap], gap = b.index[slot], slot
		}
	}
	b.index[gap] = 0
}

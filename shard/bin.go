package shard

import "math/bits"

// bin is a dense array of records, with a hash index once there are more than a
// few. Removal moves the last record into the gap, so a scan from the end to the
// start sees every record that stays, even if it is interrupted by changes.
type bin struct {
	records array
	// index is open-addressed. A slot is 0, or 8 bits of hash above position+1.
	index []uint32
}

const (
	// unindexedRecords fit an array's last chunk.
	unindexedRecords = chunkRecords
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

func (b *bin) next(slot int) int { return (slot + 1) & (len(b.index) - 1) }

// find returns a key's position, or absent.
func (b *bin) find(key Key, hash indexHash) int {
	if b.index == nil {
		for i := range b.records.last {
			if b.records.last[i].key == key {
				return i
			}
		}
		return absent
	}
	slot, tag := hash.of(key, len(b.index))
	for ; b.index[slot] != 0; slot = b.next(slot) {
		if entry := b.index[slot]; entry&^positionMask == tag {
			if i := int(entry&positionMask) - 1; b.records.at(i).key == key {
				return i
			}
		}
	}
	return absent
}

// add appends a record whose key is absent, and returns its position.
func (b *bin) add(r record, hash indexHash) int {
	i := b.records.len()
	b.records.push(r)
	switch {
	case 4*i < 3*len(b.index):
		b.link(i, hash)
	case i >= unindexedRecords:
		b.reindex(hash)
	}
	return i
}

// remove puts the last record in the place of the one at position i.
func (b *bin) remove(i int, hash indexHash) {
	last := b.records.len() - 1
	if b.index != nil {
		b.unlink(b.slotOf(i, hash), hash)
		if i != last {
			slot := b.slotOf(last, hash)
			b.index[slot] = b.index[slot]&^positionMask | uint32(i+1)
		}
	}
	*b.records.at(i) = *b.records.at(last)
	b.records.pop()
	if 4*last < len(b.index) {
		b.reindex(hash)
	}
}

// reindex makes the smallest index that is under three quarters full and whose size is a power
// of two. It is made again at three quarters and at one quarter, and a bin is small enough for
// that to cause no pause.
func (b *bin) reindex(hash indexHash) {
	b.index = nil
	if n := b.records.len(); n > unindexedRecords {
		b.index = make([]uint32, 1<<bits.Len(uint(n+n/3)))
		for i := range n {
			b.link(i, hash)
		}
	}
}

func (b *bin) link(i int, hash indexHash) {
	slot, tag := hash.of(b.records.at(i).key, len(b.index))
	for b.index[slot] != 0 {
		slot = b.next(slot)
	}
	b.index[slot] = tag | uint32(i+1)
}

func (b *bin) slotOf(i int, hash indexHash) int {
	slot, _ := hash.of(b.records.at(i).key, len(b.index))
	for b.index[slot]&positionMask != uint32(i+1) {
		slot = b.next(slot)
	}
	return slot
}

// unlink empties a slot, and moves back the entries that had probed past it.
func (b *bin) unlink(gap int, hash indexHash) {
	slots := len(b.index)
	for slot := b.next(gap); b.index[slot] != 0; slot = b.next(slot) {
		home, _ := hash.of(b.records.at(int(b.index[slot]&positionMask)-1).key, slots)
		if (slot-home)&(slots-1) >= (slot-gap)&(slots-1) {
			b.index[gap], gap = b.index[slot], slot
		}
	}
	b.index[gap] = 0
}

package shard

import (
	"math/bits"
	"slices"
)

// partition is one shard's records: a dense array, and a hash index once there
// are more than a few. Removal moves the last record into the gap, so a scan
// from the end to the start sees every record that stays, even if it is
// interrupted by changes.
type partition struct {
	records []record
	// index is open-addressed. A slot is 0, or 8 bits of hash above position+1.
	index []uint32
	// tombstones lets most partitions skip looking for one.
	tombstones int32
}

const (
	unindexedRecords = 4
	positionBits     = 24
	positionMask     = 1<<positionBits - 1
	// maxPartition is the most records that one shard can hold.
	maxPartition = positionMask - 1
	absent       = -1
)

// indexHash is seeded, so that a caller cannot grind keys into one long probe run.
type indexHash uint64

// of returns where a key's probe run starts, and the tag in its slot.
func (seed indexHash) of(key Key, slots int) (home int, tag uint32) {
	hi, lo := bits.Mul64(key.Client^key.Item^uint64(seed), 0x9e3779b97f4a7c15)
	mixed := hi ^ lo
	return int((mixed >> 32) * uint64(slots) >> 32), uint32(mixed) << positionBits
}

func (p *partition) next(slot int) int {
	if slot+1 == len(p.index) {
		return 0
	}
	return slot + 1
}

// find returns a key's position, or absent.
func (p *partition) find(key Key, hash indexHash) int {
	if p.index == nil {
		for i := range p.records {
			if p.records[i].key == key {
				return i
			}
		}
		return absent
	}
	slot, tag := hash.of(key, len(p.index))
	for ; p.index[slot] != 0; slot = p.next(slot) {
		if entry := p.index[slot]; entry&^positionMask == tag {
			if i := int(entry&positionMask) - 1; p.records[i].key == key {
				return i
			}
		}
	}
	return absent
}

// add appends a record whose key is absent, and returns its position.
func (p *partition) add(r record, hash indexHash) int {
	if len(p.records) == cap(p.records) {
		p.resize(hash)
	}
	p.records = append(p.records, r)
	p.link(len(p.records)-1, hash)
	return len(p.records) - 1
}

// remove puts the last record in the place of the one at position i.
func (p *partition) remove(i int, hash indexHash) {
	last := len(p.records) - 1
	if p.index != nil {
		p.unlink(p.slotOf(i, hash), hash)
		if i != last {
			slot := p.slotOf(last, hash)
			p.index[slot] = p.index[slot]&^positionMask | uint32(i+1)
		}
	}
	p.records[i] = p.records[last]
	p.records = p.records[:last]
	if 2*last <= cap(p.records) {
		p.resize(hash)
	}
}

// resize leaves a fifth to spare. Small steps keep memory close to the number of
// records, and a partition is small enough to copy without a pause.
func (p *partition) resize(hash indexHash) {
	n := len(p.records)
	if n == 0 && cap(p.records) > 0 {
		p.records, p.index = nil, nil
		return
	}
	p.records = append(slices.Grow([]record(nil), n+n/5+1), p.records...)
	p.index = nil
	if room := cap(p.records); room > unindexedRecords {
		p.index = make([]uint32, room+room/2)
		for i := range p.records {
			p.link(i, hash)
		}
	}
}

func (p *partition) link(i int, hash indexHash) {
	if p.index == nil {
		return
	}
	slot, tag := hash.of(p.records[i].key, len(p.index))
	for p.index[slot] != 0 {
		slot = p.next(slot)
	}
	p.index[slot] = tag | uint32(i+1)
}

func (p *partition) slotOf(i int, hash indexHash) int {
	slot, _ := hash.of(p.records[i].key, len(p.index))
	for p.index[slot]&positionMask != uint32(i+1) {
		slot = p.next(slot)
	}
	return slot
}

// unlink empties a slot, and moves back the entries that had probed past it.
func (p *partition) unlink(gap int, hash indexHash) {
	slots := len(p.index)
	for slot := p.next(gap); p.index[slot] != 0; slot = p.next(slot) {
		home, _ := hash.of(p.records[p.index[slot]&positionMask-1].key, slots)
		if (slot-home+slots)%slots >= (slot-gap+slots)%slots {
			p.index[gap], gap = p.index[slot], slot
		}
	}
	p.index[gap] = 0
}

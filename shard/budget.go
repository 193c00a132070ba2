package shard

import (
	"math"
	"slices"
)

// What things cost against the cap, with their share of indexes and spare room. Left out is
// what a shard costs before it fills: at most 168 bytes of its last chunk.
const (
	recordBytes     = 88
	attachmentBytes = 120
	payloadBytes    = 40
	limitBytes      = 128
	requestRefBytes = 64
)

func (t *Table) account(k kind, bytes int64) {
	t.bytes[k] += bytes
	t.allBytes += bytes
}

// counterBytes is the memory of all but the request ids, whose share is set aside for them, and the gaps in usage.
func (t *Table) counterBytes() int64 {
	return t.allBytes - t.bytes[kindRequest] - t.bytes[kindUsageGap] + int64(len(t.limits.numbers)*limitBytes+len(t.inherited)*inheritanceBytes)
}

func (t *Table) overBudget() bool { return t.counterBytes() >= t.maxCounterBytes }

// Crowded says that less than a sixteenth of the memory for counters, or of that for reservations, is free.
func (t *Table) Crowded() bool {
	crowded := func(used, most int64) bool { return used >= most-most/16 }
	return crowded(t.counterBytes(), t.maxCounterBytes) || crowded(t.reservationBytes())
}

func (t *Table) withinShare(k kind) bool { return t.bytes[k] < t.maxBytes/kinds[k].share }

// leastWorth is the loss that a usage or a score is worth at least: a whole limit for an hour.
const leastWorth = 3_600_000

// open returns the position of a record of a kind with a share. If there is none it
// makes one, for which it may evict counters but those of spare, or returns absent.
func (t *Table) open(id ID, key Key, k kind, spare []Charge, now int64, empty func() payload) int {
	if i := t.find(id, key, k); i != absent {
		return i
	}
	worth := t.worthOf(id, spare)
	worth.loss = max(worth.loss, leastWorth)
	if spare == nil && !worth.isCopy { // it comes with its shard, and may be kept nowhere else
		worth.loss = math.Inf(1)
	}
	if t.Len(id) >= maxPartition || !t.withinShare(k) || !t.makeRoom(worth, spare, now) {
		t.stats.NoRoom++
		return absent
	}
	return t.insert(id, key, k, empty())
}

// grows says whether spending could take memory.
func (t *Table) grows(id ID, c *Charge) bool {
	if c.Cost == 0 || c.takesPlaces() {
		return false
	}
	i := t.findCounter(id, c.Key, kindCounter, c.Limit)
	return i == absent || t.at(id, i).attached && t.attachmentOf(t.at(id, i)).log.Full()
}

func (t *Table) anyGrows(op *Op, withShadows bool) bool {
	return slices.ContainsFunc(op.Charges, func(c Charge) bool { return (withShadows || !c.Shadow) && t.grows(op.Shard, &c) })
}

func (t *Table) makeRoomFor(op *Op, now int64) bool {
	return t.Len(op.Shard)+len(op.Charges) <= maxPartition && t.makeRoom(t.worthOf(op.Shard, op.Charges), op.Charges, now)
}

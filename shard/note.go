package shard

import (
	"github.com/weir-limiter/weir/algorithms"
	"github.com/weir-limiter/weir/internal/wire"
)

// The items of the keys that every client has one of. They are part of the disk
// and peer formats.
const (
	operatorBlockItem = iota + 1
	anomalyBlockItem
	usageItem
	scoreItem
	probeItem
)

// note is the attachment of a block, a usage or a score. Unlike counters, these
// hold the client's id, because they are listed for people.
type note struct {
	clientID string
	// text is the reason for a block, or the policy of a score.
	text string
	// keepUntil is the record's expiry.
	keepUntil int64
	days      []dayCount
	recent    recent
}

const (
	noteBytes     = 96
	dayCountBytes = 24
)

func (k kind) hasNote() bool { return k == kindBlock || k == kindUsage || k == kindScore }

func (t *Table) noteOf(r *record) *note { return t.attachmentOf(r).note }

// lookUp returns one of a client's notes, or nil.
func (t *Table) lookUp(id ID, client, item uint64, k kind) *record {
	p := t.partition(id)
	if i := p.find(Key{client, item}, t.hash); i != absent && p.at(i).kind == k {
		return p.at(i)
	}
	return nil
}

// openNote returns the position of a note, which it makes if need be, or absent
// if there is no room. It may evict counters, but none of spare.
func (t *Table) openNote(id ID, key Key, k kind, clientID []byte, spare []Charge, now int64) int {
	if i := t.findNote(id, key, k); i != absent {
		return i
	}
	if !t.hasRoomForNote(id, key, k, spare, now) {
		t.stats.NotesRefused++
		return absent
	}
	p := t.partition(id)
	i := t.insert(p, key, k, algorithms.Limit{})
	t.attachmentOf(p.at(i)).note = &note{clientID: string(clientID)}
	return i
}

func (t *Table) hasRoomForNote(id ID, key Key, k kind, spare []Charge, now int64) bool {
	switch {
	case t.Len(id) >= maxPartition:
		return false
	case k == kindBlock && (key.Item == operatorBlockItem || t.budget.blocks < t.budget.maxScores):
		return true
	case k == kindBlock, k == kindScore && t.budget.scores >= t.budget.maxScores, k == kindUsage && t.budget.usage >= t.budget.maxUsage:
		return false
	}
	return t.makeRoom(spare, cheapLoss, now)
}

// saveNote follows every change of a note. A usage has changed from fromDay on.
func (t *Table) saveNote(id ID, i int, sinks Sinks, fromDay int64) {
	r := t.partition(id).at(i)
	n := t.noteOf(r)
	t.resizeAttachment(r, int64(attachmentBytes+noteBytes+len(n.clientID)+len(n.text)+cap(n.days)*dayCountBytes))
	t.markChanged(id, i, sinks, fromDay)
}

func (n *note) setText(text []byte) {
	if n.text != string(text) {
		n.text = string(text)
	}
}

func (t *Table) appendNote(b []byte, r *record, fromDay int64) []byte {
	n := t.noteOf(r)
	b = wire.AppendBytes(wire.AppendBytes(wire.AppendVarints(b, r.used, n.keepUntil), n.clientID), n.text)
	switch r.kind {
	case kindUsage:
		return appendDays(b, n.days, fromDay)
	case kindScore:
		return n.recent.append(b)
	}
	return b
}

// incomingNote is a decoded note. It refers to the bytes that it was read from.
type incomingNote struct {
	clientID, text []byte
	keepUntil      int64
	days           wire.Reader
	recent         recent
}

func (in *incoming) readNote(r *wire.Reader) {
	n := &in.note
	in.used, n.keepUntil = r.Between(-maxTime, maxTime), r.Between(-maxTime, 2*maxTime)
	n.clientID, n.text = r.Bytes(), r.Bytes()
	switch in.kind {
	case kindBlock:
		r.Require(in.key.Item == operatorBlockItem || in.key.Item == anomalyBlockItem)
	case kindUsage:
		r.Require(in.key.Item == usageItem)
		n.days = *r
		for left := r.Count(); left > 0; left-- {
			readDay(r)
		}
	case kindScore:
		r.Require(in.key.Item == scoreItem)
		n.recent.read(r)
	}
}

package shard

import (
	"cmp"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/weir-limiter/weir/algorithms"
	"github.com/weir-limiter/weir/internal/wire"
)

const (
	// UsageDays is how many UTC days of usage are kept, today among them.
	UsageDays = 35
	dayMs     = 24 * 60 * 60 * 1000
)

// dayCount is what one epoch counted on one day. An epoch has one writer and its
// counts only grow, so copies merge by the greater count and epochs add up: both
// sides of a partition are kept, and neither twice.
type dayCount struct {
	day             int32 // since 1970
	epoch           Epoch
	allowed, denied int64
}

func compareDays(a, b dayCount) int {
	return cmp.Or(cmp.Compare(a.day, b.day), cmp.Compare(a.epoch, b.epoch))
}

func dayOf(ms int64) int32 {
	start, _ := algorithms.Window(dayMs).Bounds(ms)
	return int32(start / dayMs)
}

// Day is a client's checks on one UTC day.
type Day struct {
	// Start is the day's first millisecond.
	Start           int64
	Allowed, Denied int64
}

// row returns the counts of a day and epoch. A new day pushes out those that are too old.
func (n *note) row(day int32, epoch Epoch) *dayCount {
	wanted := dayCount{day: day, epoch: epoch}
	i, found := slices.BinarySearchFunc(n.days, wanted, compareDays)
	if !found {
		old, _ := slices.BinarySearchFunc(n.days, dayCount{day: day - UsageDays + 1}, compareDays)
		i -= old
		n.days = slices.Insert(slices.Delete(n.days, 0, old), i, wanted)
		n.keepUntil = max(n.keepUntil, (int64(day)+UsageDays)*dayMs)
	}
	return &n.days[i]
}

func (t *Table) countUsage(op *Op, w *Watch, passed bool, hold Hold, now int64) {
	i := t.openNote(op.Shard, Key{w.Client.Client, usageItem}, kindUsage, w.ClientID, op.Charges, now)
	if i == absent {
		return
	}
	r, today := t.partition(op.Shard).at(i), dayOf(now)
	if row := t.noteOf(r).row(today, hold.Epoch); passed {
		row.allowed++
	} else {
		row.denied++
	}
	r.at = max(r.at, now)
	t.saveNote(op.Shard, i, hold.Sinks, int64(today))
}

func (t *Table) absorbUsage(id ID, in *incoming, sinks Sinks, now int64) (changed bool) {
	days := in.note.days
	left := days.Count()
	if left == 0 || now >= in.note.keepUntil {
		return false
	}
	i := t.openNote(id, in.key, kindUsage, in.note.clientID, nil, now)
	if i == absent {
		return false
	}
	r, from := t.partition(id).at(i), int64(maxTime)
	n := t.noteOf(r)
	for ; left > 0; left-- {
		theirs := readDay(&days)
		if ours := n.row(theirs.day, theirs.epoch); theirs.allowed > ours.allowed || theirs.denied > ours.denied {
			ours.allowed, ours.denied = max(ours.allowed, theirs.allowed), max(ours.denied, theirs.denied)
			changed, from = true, min(from, int64(theirs.day))
		}
	}
	if changed {
		r.at = max(r.at, in.at)
		t.saveNote(id, i, sinks, from)
	}
	return changed
}

// sumDays returns the days that are still kept, oldest first.
func (n *note) sumDays(now int64) []Day {
	var days []Day
	for _, row := range n.days {
		if row.day <= dayOf(now)-UsageDays {
			continue
		}
		if start := int64(row.day) * dayMs; len(days) == 0 || days[len(days)-1].Start != start {
			days = append(days, Day{Start: start})
		}
		last := &days[len(days)-1]
		last.Allowed, last.Denied = last.Allowed+row.allowed, last.Denied+row.denied
	}
	return days
}

// Usage yields the id and the days of each tracked client of a shard.
func (t *Table) Usage(id ID, now int64) iter.Seq2[string, []Day] {
	return func(yield func(string, []Day) bool) {
		for _, r := range t.partition(id).all() {
			if r.kind == kindUsage && !yield(t.noteOf(r).clientID, t.noteOf(r).sumDays(now)) {
				return
			}
		}
	}
}

func appendDays(b []byte, days []dayCount, fromDay int64) []byte {
	for len(days) > 0 && int64(days[0].day) < fromDay {
		days = days[1:]
	}
	b = wire.AppendCount(b, len(days))
	for _, row := range days {
		b = wire.AppendVarints(binary.LittleEndian.AppendUint32(b, uint32(row.epoch)), int64(row.day), row.allowed, row.denied)
	}
	return b
}

func readDay(r *wire.Reader) dayCount {
	row := dayCount{
		epoch: Epoch(r.Uint32()), day: int32(r.Between(-maxTime/dayMs, maxTime/dayMs)),
		allowed: r.Between(0, maxTime), denied: r.Between(0, maxTime),
	}
	r.Require(row.allowed+row.denied > 0)
	return row
}

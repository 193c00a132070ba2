package shard

import (
	"encoding/binary"

	"github.com/weir-limiter/weir/algorithms"
	"github.com/weir-limiter/weir/internal/wire"
)

// The encoding of a record is part of the disk and peer formats. Numbers are
// signed varints unless a size is given.
//
//	all:       kind (1), key (16), at
//	tombstone: expiry, the reset's first time
//	request:   claimant, answer behind its length
//	counter:   epoch (4), writes, limit, then used and carry, or a log; if the
//	           kind has watchedFlag, the use that it inherited and until when
//	ledger:    as a counter
//	note:      used, expiry, client id and text behind their lengths; for a usage
//	           a count of rows of epoch (4), day, allowed, denied; for a score
//	           requests, denied and cost as floats (8)
//	limit:     algorithm (1), max, window, refill
//	log:       from; unless that is the least number, the cost before it; pairs
//	           of cost and time, the first absolute and the rest as steps; a
//	           cost of 0

// Bounds on decoded numbers, within which the algorithms cannot overflow.
const (
	maxTime   = 1 << 50
	maxStored = 1 << 61
)

const watchedFlag = 0x80

func (t *Table) appendRecord(b []byte, r *record, logFrom int64) []byte {
	if !r.watched {
		return t.appendBody(append(b, byte(r.kind)), r, logFrom)
	}
	inherited := t.inherited[r.key]
	return wire.AppendVarints(t.appendBody(append(b, byte(r.kind)|watchedFlag), r, logFrom), inherited.use, inherited.until)
}

func (t *Table) appendBody(b []byte, r *record, logFrom int64) []byte {
	b = appendKey(b, r.key)
	b = binary.AppendVarint(b, r.at)
	switch r.kind {
	case kindTombstone:
		return wire.AppendVarints(b, r.used, r.carry)
	case kindRequest:
		return wire.AppendBytes(binary.AppendVarint(b, r.used), t.attachmentOf(r).answer)
	case kindBlock, kindUsage, kindScore:
		return t.appendNote(b, r, logFrom)
	}
	b = binary.LittleEndian.AppendUint32(b, uint32(r.epoch))
	b = appendLimit(binary.AppendVarint(b, int64(r.writes)), t.limitOf(r))
	if !r.attached {
		return wire.AppendVarints(b, r.used, r.carry)
	}
	log := t.attachmentOf(r).log
	if b = binary.AppendVarint(b, logFrom); logFrom != wholeLog {
		b = binary.AppendVarint(b, log.CostBefore(logFrom, t.limitOf(r), r.at))
	}
	var previous int64
	for at, cost := range log.Since(logFrom) {
		b, previous = wire.AppendVarints(b, cost, at-previous), at
	}
	return binary.AppendVarint(b, 0)
}

// incoming is a decoded record. It refers to the bytes that it was read from.
type incoming struct {
	record
	rule   algorithms.Limit
	answer []byte
	// entries replace a log's from logFrom on. Those left out cost costBefore.
	logFrom, costBefore int64
	entries             wire.Reader

	inherited inheritance
	note      incomingNote
}

func (in *incoming) read(r *wire.Reader) {
	*in = incoming{logFrom: wholeLog}
	in.kind, in.key, in.at = kind(r.Byte()), readKey(r), r.Between(-maxTime, maxTime)
	switch in.kind {
	case kindTombstone:
		in.used, in.carry = r.Between(-maxTime, 2*maxStored), r.Between(-maxTime, maxTime)
		r.Require(in.key.Item == 0)
	case kindRequest:
		in.used, in.answer = r.Varint(), r.Bytes()
	case kindBlock, kindUsage, kindScore:
		in.readNote(r)
	case kindCounter, kindCounter | watchedFlag, kindLedger:
		in.epoch, in.writes, in.rule = Epoch(r.Uint32()), uint32(r.Varint()), readLimit(r)
		if in.readUse(r); in.kind&watchedFlag != 0 {
			in.kind, in.watched = kindCounter, true
			in.inherited = inheritance{r.Between(0, algorithms.MaxAmount), r.Varint()}
		}
		r.Require(in.kind != kindLedger || in.epoch != mixedEpoch)
	default:
		r.Require(false)
	}
}

func (in *incoming) readUse(r *wire.Reader) {
	switch in.rule.Algorithm {
	case algorithms.SlidingLog:
		if in.logFrom = r.Varint(); in.logFrom != wholeLog {
			in.costBefore = r.Between(0, maxStored)
		}
		in.entries = *r
		at, earliest := int64(0), max(in.logFrom, -maxTime)
		for r.Between(0, maxStored) != 0 && r.Err() == nil {
			at += r.Between(-maxTime, maxTime)
			r.Require(earliest <= at && at <= in.at)
			earliest = at + 1
		}
	default:
		in.used, in.carry = r.Between(0, maxStored), r.Between(0, maxStored)
		r.Require(in.rule.Algorithm != algorithms.TokenBucket || in.kind == kindLedger || in.carry < int64(in.rule.Window))
	}
}

// continues says that a copy has as much as the record leaves out.
func (in *incoming) continues(base algorithms.State) bool {
	return in.logFrom == wholeLog || base.Log.CostBefore(in.logFrom, in.rule, in.at) == in.costBefore
}

// state returns the counter that was sent. The end of a log is put on base,
// whose memory it takes over.
func (in *incoming) state(base algorithms.State) algorithms.State {
	if in.rule.Algorithm != algorithms.SlidingLog {
		return algorithms.State{At: in.at, Used: in.used, Carry: in.carry}
	}
	base.CutLog(min(in.logFrom, in.at+1))
	entries, at := in.entries, int64(0)
	for cost := entries.Varint(); cost != 0; cost = entries.Varint() {
		at += entries.Varint()
		base.AddToLog(at, cost)
	}
	base.At = in.at - 1 // so that the entries which have aged out by in.at go
	return algorithms.Convert(base, in.rule, in.rule, in.at)
}

func appendKey(b []byte, key Key) []byte {
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(b, key.Client), key.Item)
}

func readKey(r *wire.Reader) Key { return Key{Client: r.Uint64(), Item: r.Uint64()} }

func appendLimit(b []byte, l algorithms.Limit) []byte {
	return wire.AppendVarints(append(b, byte(l.Algorithm)), l.Max, int64(l.Window), l.Refill)
}

func readLimit(r *wire.Reader) algorithms.Limit {
	l := algorithms.Limit{
		Algorithm: algorithms.Algorithm(r.Byte()), Max: r.Varint(), Window: algorithms.Window(r.Varint()), Refill: r.Varint(),
	}
	r.Require(l.Validate() == nil)
	return l
}

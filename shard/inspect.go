package shard

import "github.com/weir-limiter/weir/internal/wire"

// Report is what a shard knows of a client beside its counters.
type Report struct {
	// Ban is nil unless the client is blocked.
	Ban *Ban
	// Score is the share of its recent requests that were denied, or -1 if none is kept.
	Score float64
	// Days is its usage, oldest first.
	Days []Day
}

// inspect judges the charges as they stand apart from any block, and writes nothing.
func (t *Table) inspect(op *Op, now int64) {
	for i := range op.Charges {
		op.Charges[i].Verdict = t.look(op.Shard, &op.Charges[i], now)
	}
	client := op.Request.Client
	ban := t.banOf(op.Shard, client, now)
	b := wire.AppendBool(op.Memo[:0], ban != nil)
	if ban != nil {
		d := t.describeBan(ban)
		b = wire.AppendBytes(wire.AppendBytes(b, d.ClientID), d.Reason)
		b = wire.AppendBool(wire.AppendVarints(b, d.Since, d.Until), d.Automatic)
	}
	score := t.lookUp(op.Shard, client, scoreItem, kindScore)
	if b = wire.AppendBool(b, score != nil); score != nil {
		b = appendFloat(b, t.noteOf(score).recent.share())
	}
	if usage := t.lookUp(op.Shard, client, usageItem, kindUsage); usage != nil {
		for _, day := range t.noteOf(usage).sumDays(now) {
			b = wire.AppendVarints(b, day.Start, day.Allowed, day.Denied)
		}
	}
	op.Memo = b
}

// Report decodes the result of an Inspect that is Done.
func (op *Op) Report() (Report, error) {
	r, report := wire.NewReader(op.Memo), Report{Score: -1}
	if r.Bool() {
		report.Ban = &Ban{ClientID: string(r.Bytes()), Reason: string(r.Bytes()), Since: r.Varint(), Until: r.Varint(), Automatic: r.Bool()}
	}
	if r.Bool() {
		report.Score = readFloat(&r)
	}
	for r.Len() > 0 {
		report.Days = append(report.Days, Day{Start: r.Varint(), Allowed: r.Varint(), Denied: r.Varint()})
	}
	return report, r.Err()
}

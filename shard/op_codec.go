package shard

import (
	"encoding/binary"
	"slices"

	"github.com/weir-limiter/weir/algorithms"
	"github.com/weir-limiter/weir/internal/wire"
)

// Flags of an encoded charge.
const (
	shadowFlag = 1 << iota
	echoFlag
)

// AppendQuestion encodes what the operation asks, without its shard. It holds
// digests only, so no client's text can break a peer stream.
func (op *Op) AppendQuestion(b []byte) []byte {
	b = wire.AppendBool(append(b, byte(op.Action), byte(op.Mode)), op.Request != Key{})
	if op.Request != (Key{}) {
		b = wire.AppendBytes(binary.AppendVarint(appendKey(b, op.Request), op.Claimant), op.Memo)
	}
	b = wire.AppendCount(b, len(op.Charges))
	for i := range op.Charges {
		c := &op.Charges[i]
		var flags byte
		if c.Shadow {
			flags |= shadowFlag
		}
		if c.Echo {
			flags |= echoFlag
		}
		b = binary.AppendVarint(appendLimit(appendKey(append(b, flags), c.Key), c.Limit), c.Cost)
	}
	if op.Action == Undo {
		b = op.AppendResult(b)
	}
	return b
}

// ReadQuestion is the inverse of AppendQuestion. It reuses the operation's memory.
func (op *Op) ReadQuestion(data []byte) error {
	r := wire.NewReader(data)
	*op = Op{Shard: op.Shard, Action: Action(r.Byte()), Mode: algorithms.Mode(r.Byte()), Charges: op.Charges[:0], Memo: op.Memo[:0]}
	r.Require(op.Action <= Reset && op.Mode <= algorithms.Refund)
	if r.Bool() {
		op.Request, op.Claimant, op.Memo = readKey(&r), r.Varint(), append(op.Memo, r.Bytes()...)
	}
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		flags := r.Byte()
		op.Charges = append(op.Charges, Charge{
			Shadow: flags&shadowFlag != 0, Echo: flags&echoFlag != 0,
			Key: readKey(&r), Limit: readLimit(&r), Cost: r.Between(0, maxStored),
		})
	}
	if op.Action == Undo {
		op.readResult(&r)
	}
	return r.Err()
}

// AppendResult encodes the operation's outcome and verdicts.
func (op *Op) AppendResult(b []byte) []byte {
	b = append(b, byte(op.Outcome))
	if op.Outcome == Repeated {
		return wire.AppendBytes(b, op.Memo)
	}
	b = binary.AppendVarint(binary.LittleEndian.AppendUint32(b, uint32(op.Epoch)), op.AsOf)
	for i := range op.Charges {
		v := &op.Charges[i].Verdict
		b = wire.AppendVarints(wire.AppendBool(b, v.Fits), v.Remaining, v.RetryAfter, v.At, v.ResetAt-v.At)
	}
	return b
}

// ReadResult is the inverse of AppendResult, for an operation with as many charges.
func (op *Op) ReadResult(data []byte) error {
	r := wire.NewReader(data)
	op.readResult(&r)
	return r.Err()
}

func (op *Op) readResult(r *wire.Reader) {
	op.Outcome = Outcome(r.Byte())
	r.Require(op.Outcome <= Pending)
	if op.Outcome == Repeated {
		op.Memo = slices.Clone(r.Bytes())
		return
	}
	op.Epoch, op.AsOf = Epoch(r.Uint32()), r.Varint()
	for i := range op.Charges {
		v := &op.Charges[i].Verdict
		v.Fits, v.Remaining, v.RetryAfter = r.Bool(), r.Between(0, algorithms.MaxAmount), r.Varint()
		v.At = r.Between(-maxTime, maxTime)
		v.ResetAt = v.At + r.Varint()
	}
}

package region

import (
	"github.com/weir-limiter/weir/internal/wire"
	"github.com/weir-limiter/weir/shard"
)

// Letter goes to a node of another region, and one without records comes back.
// Its encoding is part of the peer format; later releases may append fields.
type Letter struct {
	// From is the sender's region, Nodes the peer addresses of that region, and Time its clock.
	From  string
	Nodes []string
	Time  int64
	// Resync asks every node of the receiving region for all that it holds. In a reply it says that all have heard.
	Resync  bool
	Records shard.Bundle
	// Others are the further regions that the sender reaches.
	Others []Contact
}

// Contact is a peer address in a region.
type Contact struct{ Region, Addr string }

// Encode returns the letter's bytes.
func (l *Letter) Encode() []byte {
	b := wire.AppendCount(wire.AppendBytes(nil, l.From), len(l.Nodes))
	for _, addr := range l.Nodes {
		b = wire.AppendBytes(b, addr)
	}
	b = wire.AppendCount(wire.AppendBool(wire.AppendVarints(b, l.Time), l.Resync), len(l.Others))
	for _, other := range l.Others {
		b = wire.AppendBytes(wire.AppendBytes(b, other.Region), other.Addr)
	}
	return wire.AppendBytes(b, l.Records)
}

// Decode is the inverse of Encode. The records refer to data.
func Decode(data []byte) (Letter, error) {
	r := wire.NewReader(data)
	l := Letter{From: string(r.Bytes())}
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		l.Nodes = append(l.Nodes, string(r.Bytes()))
	}
	l.Time, l.Resync = r.Varint(), r.Bool()
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		l.Others = append(l.Others, Contact{string(r.Bytes()), string(r.Bytes())})
	}
	l.Records = r.Bytes()
	return l, r.Err()
}

// Imports returns the operations that apply the letter's records: one for each
// shard, since two could overtake each other.
func (l *Letter) Imports(shards int) ([]*shard.Op, error) {
	var ops []*shard.Op
	byShard := map[shard.ID]*shard.Op{}
	err := l.Records.Each(shards, func(s shard.ID, records []byte) error {
		if op := byShard[s]; op != nil {
			op.Memo = append(op.Memo, records...)
		} else {
			op = &shard.Op{Shard: s, Action: shard.Import, Memo: records}
			byShard[s], ops = op, append(ops, op)
		}
		return nil
	})
	return ops, err
}

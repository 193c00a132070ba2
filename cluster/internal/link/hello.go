package link

import (
	"encoding/binary"
	"fmt"

	"github.com/weir-limiter/weir/cluster/internal/protocol"
	"github.com/weir-limiter/weir/internal/wire"
	"github.com/weir-limiter/weir/shard"
)

// The versions of the peer format that this release speaks. Two nodes talk if their ranges overlap.
const (
	oldestFormat = 1
	newestFormat = 1
)

// Purpose is what a stream is for. Its values are part of the peer format.
type Purpose byte

// The purposes.
const (
	// Data is a link, whose other side answers with a Hello of its own.
	Data Purpose = iota + 1
	// Calls is a stream of package call.
	Calls
)

// Hello is the first frame of every stream. Later releases may append fields.
type Hello struct {
	Purpose Purpose
	From    protocol.Identity
	Region  string
	// To is the run that a link is meant for, so that a successor at its address does not answer for it.
	To protocol.Boot
}

// Encode returns the frame.
func (h *Hello) Encode() []byte {
	b := []byte{oldestFormat, newestFormat, byte(h.Purpose)}
	b = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(b, uint64(h.To)), uint64(h.From.Boot))
	for _, text := range [...]string{h.From.Name, h.From.Addr, h.From.Gossip, h.Region} {
		b = wire.AppendBytes(b, text)
	}
	return wire.AppendVarints(b, int64(h.From.Workers))
}

// DecodeHello is the inverse of Encode.
func DecodeHello(frame []byte) (Hello, error) {
	r := wire.NewReader(frame)
	if oldest, newest := r.Byte(), r.Byte(); r.Err() == nil && (oldest > newestFormat || newest < oldestFormat) {
		return Hello{}, fmt.Errorf("the other node speaks peer formats %d to %d, and this one %d to %d", oldest, newest, oldestFormat, newestFormat)
	}
	h := Hello{Purpose: Purpose(r.Byte()), To: protocol.Boot(r.Uint64())}
	h.From.Boot = protocol.Boot(r.Uint64())
	for _, text := range [...]*string{&h.From.Name, &h.From.Addr, &h.From.Gossip, &h.Region} {
		*text = string(r.Bytes())
	}
	h.From.Workers = int(r.Between(1, shard.Count))
	r.Require(h.From.Boot != 0)
	return h, r.Err()
}

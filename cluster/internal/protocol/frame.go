package protocol

import (
	"encoding/binary"

	"github.com/weir-limiter/weir/internal/wire"
	"github.com/weir-limiter/weir/shard"
)

// A frame is a sequence of items, so frames can be joined and split by shard.
// An item is a little-endian uint32 of kind<<24 | shard, a uint32 length, and
// that many bytes. This is the peer format, whose version the links exchange.
const (
	headerBytes = 8
	shardBits   = 24
)

// kind is what an item says. Unknown kinds are skipped, so that later releases can add some.
type kind uint8

const (
	// kindStatus is from coordinator to coordinator.
	kindStatus kind = iota + 1
	// kindQuestion is a ticket, whether it may have been sent before, and an operation.
	kindQuestion
	// kindAnswer is a ticket and the operation's result.
	kindAnswer
	// kindRedirect is a ticket, the boot that may hold the shard, and whether the sender could stand in.
	kindRedirect
	// kindRelay is the boots of the first sender and the last receiver, a kind, and its payload.
	kindRelay
	// kindFollow starts a copy, and says whether a marker will end it. Changes follow until kindUnfollow.
	kindFollow
	// kindRecords are records of the shard.
	kindRecords
	// kindWhole ends a copy for a secondary.
	kindWhole
	kindUnfollow
	// kindRefuse tells a holder that the sender does not follow it.
	kindRefuse
	// kindMarker passes a hold: its epoch, and its age if it stands in.
	kindMarker
	// kindReceipt says that a forwarded operation was applied.
	kindReceipt
	// kindConfirm asks each worker of the receiver to send its token back as a kindAck.
	kindConfirm
	kindAck
	// kindLacking says that the sender had no room for some of the shard's counters.
	kindLacking
	// kindRefill asks a holder for every record again.
	kindRefill
	// kindTaggedQuestion is a kindQuestion that ends in its check's tag. It needs FeatureTags.
	kindTaggedQuestion
	// kindConsult is a ticket, a tag and an operation, for a copy. kindCopyAnswer is the ticket and the copy's result.
	kindConsult
	kindCopyAnswer
)

type item struct {
	kind    kind
	shard   shard.ID
	payload []byte
}

// openItem appends an item's header. closeItem completes it once the payload follows.
func openItem(b []byte, k kind, s shard.ID) []byte {
	return binary.LittleEndian.AppendUint64(b, uint64(k)<<shardBits|uint64(s))
}

func closeItem(b []byte, start int) {
	binary.LittleEndian.PutUint32(b[start+4:], uint32(len(b)-start-headerBytes))
}

func nextItem(frame []byte) (it item, rest []byte, err error) {
	if len(frame) < headerBytes {
		return it, nil, wire.ErrMalformed
	}
	header := binary.LittleEndian.Uint64(frame)
	end := headerBytes + header>>32
	if end > uint64(len(frame)) {
		return it, nil, wire.ErrMalformed
	}
	return item{kind(header >> shardBits), shard.ID(header & (1<<shardBits - 1)), frame[headerBytes:end:end]}, frame[end:], nil
}

// ToCoordinator is the receiver, in Split, of the items that are for no worker.
const ToCoordinator = -1

// Split passes each item of a frame to deliver, with the index of the worker
// that it is for. Joined in order, a receiver's items are a frame for it.
func Split(frame []byte, workers int, deliver func(receiver int, item []byte)) error {
	for len(frame) > 0 {
		it, rest, err := nextItem(frame)
		if err != nil {
			return err
		}
		whole := frame[:len(frame)-len(rest)]
		switch it.kind {
		case kindStatus:
			deliver(ToCoordinator, whole)
		case kindConfirm:
			for worker := range workers {
				deliver(worker, whole)
			}
		default:
			deliver(int(uint32(it.shard)%uint32(workers)), whole)
		}
		frame = rest
	}
	return nil
}

func appendUint64s(b []byte, values ...uint64) []byte {
	for _, value := range values {
		b = binary.LittleEndian.AppendUint64(b, value)
	}
	return b
}

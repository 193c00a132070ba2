package grpcapi

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/internal/convert"
	"github.com/weir-limiter/weir/internal/sized"
	"github.com/weir-limiter/weir/transport/weirv1"
)

// The fields that are read before the generated code sees a message.
const (
	checksField    protowire.Number = 1 // of CheckBatchRequest and CheckStreamRequest
	idField        protowire.Number = 2 // of CheckStreamRequest
	tagField       protowire.Number = 3
	resentField    protowire.Number = 4
	sentAtField    protowire.Number = 5
	timeoutField   protowire.Number = 6
	keysField      protowire.Number = 6 // of CheckRequest
	limitsField    protowire.Number = 13
	keyLimitsField protowire.Number = 8 // of Key
)

// batch carries checks from the wire to the engine, and their answers back.
//
// It stands in for the generated request messages for two reasons. It counts
// lists before it decodes them, since a megabyte of empty entries would take
// a hundred to hold. And its room is reused, so a check allocates only its texts.
type batch struct {
	id, tag, sentAtMs uint64
	resent            bool
	// deadline is zero unless there is a tag.
	deadline time.Time
	// awaitedUntil is zero unless the frame has a time-out.
	awaitedUntil time.Time
	arrival      arrival
	// refused is set when the whole batch is.
	refused *cluster.InputError
	// size is that of the request, in bytes.
	size int
	*room
}

// room is the memory of a batch.
type room struct {
	// encoded are the checks in data. A stream's reader leaves them to the worker, and may refuse them unread.
	data    []byte
	encoded [][]byte
	request weirv1.CheckRequest
	keys    []cluster.Key
	// A check that could not be decoded is empty here, so the engine refuses
	// it too, and has its real error in malformed.
	checks    []cluster.Check
	malformed []*cluster.InputError
	answers   []cluster.Answer
	results   []*weirv1.CheckResponse
}

var rooms sized.Pool[room]

func (b *batch) makeRoom(size int) {
	b.size, b.room = size, rooms.Get(size)
	if b.room == nil {
		b.room = new(room)
	}
	b.encoded, b.keys, b.checks, b.malformed = b.encoded[:0], b.keys[:0], b.checks[:0], b.malformed[:0]
}

// release is for a batch that neither the engine nor gRPC can still be reading.
func (b *batch) release() { rooms.Put(b.size, b.room) }

func notProtobuf() *cluster.InputError {
	return &cluster.InputError{Field: "request", Problem: "is not valid protobuf"}
}

// UnmarshalVT reads a CheckBatchRequest or a CheckStreamRequest. It never
// fails, because that would end a stream.
func (b *batch) UnmarshalVT(data []byte) error {
	b.makeRoom(len(data))
	b.data = append(b.data[:0], data...)
	for data = b.data; len(data) > 0; {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			b.refused = notProtobuf()
			break
		}
		_, _, tagSize := protowire.ConsumeTag(data)
		value := data[tagSize:size]
		data = data[size:]
		switch {
		case number == idField && kind == protowire.VarintType:
			b.id, _ = protowire.ConsumeVarint(value)
		case number == tagField && kind == protowire.Fixed64Type:
			b.tag, _ = protowire.ConsumeFixed64(value)
		case number == resentField && kind == protowire.VarintType:
			b.resent = value[0] != 0
		case number == sentAtField && kind == protowire.VarintType:
			b.sentAtMs, _ = protowire.ConsumeVarint(value)
		case number == timeoutField && kind == protowire.VarintType:
			if ms, _ := protowire.ConsumeVarint(value); uint32(ms) > 0 {
				b.awaitedUntil = time.Now().Add(time.Duration(uint32(ms)) * time.Millisecond)
			}
		case number != checksField || b.refused != nil:
		case kind != protowire.BytesType:
			b.refused = notProtobuf()
		case len(b.encoded) == weirv1.MaxChecks:
			b.refused = convert.TooMany("checks", weirv1.MaxChecks)
		default:
			check, _ := protowire.ConsumeBytes(value)
			b.encoded = append(b.encoded, check)
		}
	}
	return nil
}

func (b *batch) readChecks() {
	for _, check := range b.encoded {
		b.add(check)
	}
}

// add appends an encoded CheckRequest.
func (b *batch) add(data []byte) {
	check, err := b.decode(data)
	b.checks = append(b.checks, check)
	b.malformed = append(b.malformed, err)
}

func (b *batch) decode(data []byte) (cluster.Check, *cluster.InputError) {
	if err := boundLists(data); err != nil {
		return cluster.Check{}, err
	}
	b.request = weirv1.CheckRequest{}
	if b.request.UnmarshalVT(data) != nil {
		return cluster.Check{}, notProtobuf()
	}
	start, count := len(b.keys), max(1, len(b.request.Keys))
	b.keys = slices.Grow(b.keys, count)[:start+count]
	return convert.Check(&b.request, b.keys[start:start:start+count])
}

// boundLists refuses an encoded CheckRequest with too many keys or limits.
func boundLists(data []byte) *cluster.InputError {
	const smallestEntry = 2
	if len(data) <= smallestEntry*min(cluster.MaxKeys, cluster.MaxLimits) {
		return nil
	}
	keys, limits := 0, 0
	for number, value := range fieldsOf(data) {
		switch number {
		case limitsField:
			limits++
		case keysField:
			if keys == cluster.MaxKeys {
				return convert.TooMany("keys", cluster.MaxKeys)
			}
			if key, _ := protowire.ConsumeBytes(value); countFields(key, keyLimitsField) > cluster.MaxLimits {
				return convert.TooMany(fmt.Sprintf("keys[%d].limits", keys), cluster.MaxLimits)
			}
			keys++
		}
	}
	if limits > cluster.MaxLimits {
		return convert.TooMany("limits", cluster.MaxLimits)
	}
	return nil
}

func countFields(data []byte, wanted protowire.Number) (count int) {
	for number := range fieldsOf(data) {
		if number == wanted {
			count++
		}
	}
	return count
}

// fieldsOf yields the number and the encoded value of each field, up to the first that is malformed.
func fieldsOf(data []byte) iter.Seq2[protowire.Number, []byte] {
	return func(yield func(protowire.Number, []byte) bool) {
		for {
			number, kind, tagSize := protowire.ConsumeTag(data)
			if tagSize < 0 {
				return
			}
			size := protowire.ConsumeFieldValue(number, kind, data[tagSize:])
			if size < 0 || !yield(number, data[tagSize:tagSize+size]) {
				return
			}
			data = data[tagSize+size:]
		}
	}
}

// decide fills b.results.
func (b *batch) decide(ctx context.Context, node Node) error {
	b.readChecks()
	b.tagChecks()
	count := len(b.checks)
	b.answers = slices.Grow(b.answers[:0], count)[:count]
	if err := node.CheckBatch(ctx, b.checks, b.answers); err != nil {
		return err
	}
	b.results = convert.Resize(b.results, count)
	for i, err := range b.malformed {
		if err != nil {
			b.answers[i].Err = err
		}
		convert.Answer(&b.answers[i], b.results[i])
	}
	return nil
}

// loneCheck reads a CheckRequest as a batch of one.
type loneCheck struct{ *batch }

func (c loneCheck) UnmarshalVT(data []byte) error {
	c.makeRoom(len(data))
	c.add(data)
	return nil
}

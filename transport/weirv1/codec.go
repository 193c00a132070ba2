package weirv1

import (
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
)

// Codec is a gRPC codec for protobuf. It uses a message's vtprotobuf methods
// where it has them, and gRPC's own codec otherwise. Those methods are faster,
// and take text as bytes: one key that is not UTF-8 does not fail its batch.
//
// Pass it to [google.golang.org/grpc.ForceCodecV2] or
// [google.golang.org/grpc.ForceServerCodecV2].
type Codec struct{}

// buffers has more sizes than gRPC's pool, which clears a whole MiB for any message over 32 KiB.
var buffers = mem.NewTieredBufferPool(4<<10, 8<<10, 16<<10, 32<<10, 64<<10, 128<<10, 256<<10, 1<<20)

type sizedMarshaler interface {
	SizeVT() int
	MarshalToSizedBufferVT(buf []byte) (int, error)
}

type unmarshaler interface {
	// UnmarshalVT must not keep data, which is reused afterwards.
	UnmarshalVT(data []byte) error
}

// Name returns the content subtype of protobuf.
func (Codec) Name() string { return proto.Name }

// Marshal encodes a message. A [mem.BufferSlice] is one that is encoded already.
func (Codec) Marshal(v any) (mem.BufferSlice, error) {
	if encoded, ok := v.(mem.BufferSlice); ok {
		return encoded, nil
	}
	message, ok := v.(sizedMarshaler)
	if !ok {
		return encoding.GetCodecV2(proto.Name).Marshal(v)
	}
	size := message.SizeVT()
	if mem.IsBelowBufferPoolingThreshold(size) {
		buf := make([]byte, size)
		_, err := message.MarshalToSizedBufferVT(buf)
		return mem.BufferSlice{mem.SliceBuffer(buf)}, err
	}
	buf := buffers.Get(size)
	if _, err := message.MarshalToSizedBufferVT(*buf); err != nil {
		buffers.Put(buf)
		return nil, err
	}
	return mem.BufferSlice{mem.NewBuffer(buf, buffers)}, nil
}

// Unmarshal decodes a message into v, which must be empty.
func (Codec) Unmarshal(data mem.BufferSlice, v any) error {
	message, ok := v.(unmarshaler)
	if !ok {
		return encoding.GetCodecV2(proto.Name).Unmarshal(data, v)
	}
	buf := data.MaterializeToBuffer(buffers)
	defer buf.Free()
	return message.UnmarshalVT(buf.ReadOnlyData())
}

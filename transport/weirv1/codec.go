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

// Marshal encodes a message.
func (Codec) Marshal(v any) (mem.BufferSlice, error) {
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
	pool := mem.DefaultBufferPool()
	buf := pool.Get(size)
	if _, err := message.MarshalToSizedBufferVT(*buf); err != nil {
		pool.Put(buf)
		return nil, err
	}
	return mem.BufferSlice{mem.NewBuffer(buf, pool)}, nil
}

// Unmarshal decodes a message into v, which must be empty.
func (Codec) Unmarshal(data mem.BufferSlice, v any) error {
	message, ok := v.(unmarshaler)
	if !ok {
		return encoding.GetCodecV2(proto.Name).Unmarshal(data, v)
	}
	buf := data.MaterializeToBuffer(mem.DefaultBufferPool())
	defer buf.Free()
	return message.UnmarshalVT(buf.ReadOnlyData())
}

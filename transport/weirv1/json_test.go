package weirv1

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// fill gives every field a value of its own.
func fill(message protoreflect.Message) {
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		switch field := fields.Get(i); {
		case field.IsList():
			fill(message.Mutable(field).List().AppendMutable().Message())
		case field.Kind() == protoreflect.MessageKind:
			fill(message.Mutable(field).Message())
		case field.Kind() == protoreflect.StringKind:
			message.Set(field, protoreflect.ValueOf(string(field.Name())))
		case field.Kind() == protoreflect.BoolKind:
			message.Set(field, protoreflect.ValueOf(true))
		case field.Kind() == protoreflect.Int32Kind:
			message.Set(field, protoreflect.ValueOf(int32(field.Number())))
		default:
			message.Set(field, protoreflect.ValueOf(int64(field.Number())))
		}
	}
}

func TestJSONHasEveryFieldOfTheProto(t *testing.T) {
	var want, got CheckResponse
	fill(want.ProtoReflect())
	data, err := json.Marshal(&want)
	require.NoError(t, err)
	require.NoError(t, protojson.Unmarshal(data, &got))
	assert.True(t, proto.Equal(&want, &got), "%s", data)
}

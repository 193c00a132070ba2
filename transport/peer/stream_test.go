package peer

import (
	"bytes"
	"encoding/binary"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// countingWriter counts what would be system calls.
type countingWriter struct {
	bytes.Buffer
	writes int
}

func (w *countingWriter) Write(p []byte) (int, error) {
	w.writes++
	return w.Buffer.Write(p)
}

func TestSendWritesItsFramesAtOnce(t *testing.T) {
	var wire countingWriter
	require.NoError(t, newStream(nil, nil, &wire).Send([]byte("ab"), nil, []byte("c")))
	assert.Equal(t, 1, wire.writes)
	assert.Equal(t, "\x00\x00\x00\x02ab\x00\x00\x00\x00\x00\x00\x00\x01c", wire.String())
}

func TestSendRefusesAnOversizedFrameAndSendsNothing(t *testing.T) {
	var wire countingWriter
	err := newStream(nil, nil, &wire).Send([]byte("small"), make([]byte, maxFrameBytes+1))
	require.ErrorIs(t, err, errFrameTooLarge)
	assert.Zero(t, wire.writes)
}

func TestReceiveRefusesAnOversizedFrame(t *testing.T) {
	wire := binary.BigEndian.AppendUint32(nil, maxFrameBytes+1)
	_, err := newStream(nil, bytes.NewReader(wire), nil).Receive(nil)
	require.ErrorIs(t, err, errFrameTooLarge)
}

func TestALengthAloneClaimsLittleMemory(t *testing.T) {
	wire := append(binary.BigEndian.AppendUint32(nil, maxFrameBytes), "only this"...)
	buf, err := newStream(nil, bytes.NewReader(wire), nil).Receive(nil)
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	assert.LessOrEqual(t, cap(buf), readBytes)
}

func TestAWarmStreamDoesNotAllocate(t *testing.T) {
	var wire bytes.Buffer
	s := newStream(nil, &wire, &wire)
	frames, buf := [][]byte{make([]byte, 1000)}, make([]byte, 1000)
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		_ = s.Send(frames...)
		buf, _ = s.Receive(buf)
	}))
	assert.Len(t, buf, 1000)
}

// Whatever arrives, the frames read from it are exactly a prefix of it.
func FuzzReceive(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x02ab\x00\x00\x00\x00\x00\x00\x00\x09c"))
	f.Add([]byte("\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, wire []byte) {
		var again bytes.Buffer
		s := newStream(nil, bytes.NewReader(wire), &again)
		for frame, err := s.Receive(nil); err == nil; frame, err = s.Receive(frame) {
			require.NoError(t, s.Send(frame))
		}
		assert.True(t, bytes.HasPrefix(wire, again.Bytes()))
	})
}

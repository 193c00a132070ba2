package peer

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
)

const (
	maxFrameBytes = 64 << 20
	lengthBytes   = 4
	// gatherBytes is how much of a Send is copied together and written at once.
	// Past it the copy costs more than another system call.
	gatherBytes = 256 << 10
	readBytes   = 64 << 10
)

var errFrameTooLarge = errors.New("a frame may hold 64 MiB at most")

// stream is a cluster.Stream. The sender owns out and gathered, the receiver
// owns in.
type stream struct {
	conn     io.Closer
	in       *bufio.Reader
	out      io.Writer
	gathered []byte
}

func newStream(conn io.Closer, in io.Reader, out io.Writer) *stream {
	return &stream{conn: conn, in: bufio.NewReaderSize(in, readBytes), out: out}
}

// Send makes one system call for up to gatherBytes. If a frame is too large it
// sends none of them, and the stream stays usable.
func (s *stream) Send(frames ...[]byte) error {
	for _, frame := range frames {
		if len(frame) > maxFrameBytes {
			return fmt.Errorf("cannot send %d bytes: %w", len(frame), errFrameTooLarge)
		}
	}
	for _, frame := range frames {
		s.gathered = binary.BigEndian.AppendUint32(s.gathered, uint32(len(frame)))
		if len(s.gathered)+len(frame) > gatherBytes {
			if err := s.flush(); err != nil {
				return err
			}
		}
		if len(frame) <= gatherBytes {
			s.gathered = append(s.gathered, frame...)
		} else if _, err := s.out.Write(frame); err != nil {
			return err
		}
	}
	return s.flush()
}

func (s *stream) flush() error {
	if len(s.gathered) == 0 {
		return nil
	}
	_, err := s.out.Write(s.gathered)
	s.gathered = s.gathered[:0]
	return err
}

// Receive grows buf as bytes arrive, so a length alone cannot claim memory.
func (s *stream) Receive(buf []byte) ([]byte, error) {
	buf = buf[:0]
	header, err := s.in.Peek(lengthBytes)
	if err != nil {
		if len(header) > 0 {
			err = cutShort(err)
		}
		return buf, err
	}
	announced := binary.BigEndian.Uint32(header)
	if announced > maxFrameBytes {
		return buf, fmt.Errorf("the other node announced %d bytes: %w", announced, errFrameTooLarge)
	}
	_, _ = s.in.Discard(lengthBytes) // They are buffered.
	for size := int(announced); len(buf) < size; {
		if len(buf) == cap(buf) {
			buf = slices.Grow(buf, min(size-len(buf), max(len(buf), readBytes)))
		}
		end := min(size, cap(buf))
		if _, err := io.ReadFull(s.in, buf[len(buf):end]); err != nil {
			return buf[:0], cutShort(err)
		}
		buf = buf[:end]
	}
	return buf, nil
}

func cutShort(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// Close resets the connection, because the handshake turned lingering off.
func (s *stream) Close() error {
	if err := s.conn.Close(); !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil
}

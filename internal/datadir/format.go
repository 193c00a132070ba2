package datadir

import (
	"bytes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/weir-limiter/weir/internal/wire"
)

// A file is a header and then frames. Numbers are big-endian, sums are CRC-32C.
//
//	header: "weir" | version (4) | sum so far (4) | key id (8) | salt (24) | sum so far (4)
//	frame:  length (4) | sum of payload (4) | sum of those two and the frame's offset (4) | payload
//
// The first twelve bytes keep their meaning in every version, which is how a
// newer file is told from a damaged one. Formats 1 and 2 differ only in what the
// blocks hold: the version keeps an older release from taking that for damage.
// A frame's head has a sum of its own, so that a reader can find the next frame
// after damage.
const (
	magic = "weir"

	versionAt   = 4
	keyIDAt     = 12
	saltAt      = 20
	saltBytes   = 24
	sumBytes    = 4
	headerBytes = saltAt + saltBytes + sumBytes
	headBytes   = 12

	maxBlockBytes = 64 << 20
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	errDamagedHeader = errors.New("the header is unreadable")
	errNoFrame       = errors.New("no frame starts here")
	errBlockTooLarge = errors.New("a block may hold 64 MiB at most")
)

func checksum(b []byte) uint32 { return crc32.Checksum(b, castagnoli) }

func appendSum(b []byte) []byte { return binary.BigEndian.AppendUint32(b, checksum(b)) }

// summed reports whether b has n bytes, the last of which are the sum of the rest.
func summed(b []byte, n int) bool {
	return len(b) >= n && binary.BigEndian.Uint32(b[n-sumBytes:]) == checksum(b[:n-sumBytes])
}

// versionPrefix is how every file of a version starts.
func versionPrefix(version wire.Format) []byte {
	return appendSum(binary.BigEndian.AppendUint32([]byte(magic), uint32(version)))
}

// verifyHeader returns errDamagedHeader, or a reason to refuse the directory.
func verifyHeader(content []byte, key *dataKey) error {
	if !summed(content, keyIDAt) || !bytes.HasPrefix(content, []byte(magic)) {
		return errDamagedHeader
	}
	if version := binary.BigEndian.Uint32(content[versionAt:]); version > uint32(wire.NewestFormat) {
		return fmt.Errorf("it has format %d and this release reads up to format %d: run a newer release, or use another directory",
			version, wire.NewestFormat)
	}
	if !summed(content, headerBytes) {
		return errDamagedHeader
	}
	return key.match(keyID(content[keyIDAt:saltAt]))
}

// codec writes and reads the frames of one file.
type codec struct {
	aead cipher.AEAD // nil: in the clear
}

// newFile returns the header and the codec for a new file.
func newFile(name string, key *dataKey) ([]byte, codec, error) {
	id, salt := key.identity(), make([]byte, saltBytes)
	_, _ = rand.Read(salt) // It never fails.
	aead, err := key.cipherFor(name, salt)
	return appendSum(slices.Concat(versionPrefix(wire.NewestFormat), id[:], salt)), codec{aead}, err
}

// appendFrame appends a frame that will lie at offset in its file.
func (c codec) appendFrame(dst []byte, offset int64, block []byte) []byte {
	start := len(dst)
	dst = append(dst, make([]byte, headBytes)...)
	if c.aead == nil {
		dst = append(dst, block...)
	} else {
		dst = c.aead.Seal(dst, nil, block, place(offset))
	}
	head, payload := dst[start:], dst[start+headBytes:]
	binary.BigEndian.PutUint32(head, uint32(len(payload)))
	binary.BigEndian.PutUint32(head[4:], checksum(payload))
	binary.BigEndian.PutUint32(head[8:], headSum(head, offset))
	return dst
}

// place ties an encrypted block to its offset, so that it cannot be moved.
func place(offset int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(offset)) }

// headSum starts from the offset, so that a frame which is only the content of
// another one is not taken for real. A head of zeros never passes.
func headSum(head []byte, offset int64) uint32 {
	return crc32.Update(uint32(offset), castagnoli, head[:8]) | 1<<31
}

// findings is what was wrong with a file.
type findings struct {
	// damage is the first fault that an interrupted write cannot explain.
	damage error
	// tornBytes at the end of the file are a write that was interrupted.
	tornBytes int
}

// decode calls visit, in order, with every block of a file that is intact. The
// block is valid as long as content is. An error from visit counts as damage.
func decode(name string, content []byte, key *dataKey, visit func(offset int, block []byte) error) (findings, error) {
	var found findings
	switch err := verifyHeader(content, key); {
	case errors.Is(err, errDamagedHeader):
		found.damage = err // The frames may be fine.
	case err != nil:
		return found, fmt.Errorf("%s: %w", name, err)
	}
	if len(content) < headerBytes {
		for version := wire.Format1; version <= wire.NewestFormat; version++ {
			if bytes.HasPrefix(versionPrefix(version), content[:min(len(content), keyIDAt)]) {
				return findings{tornBytes: len(content)}, nil
			}
		}
		return found, nil
	}
	aead, err := key.cipherFor(name, content[saltAt:saltAt+saltBytes])
	if err != nil {
		return found, err
	}
	r := frameReader{codec: codec{aead}, content: content, found: found}
	r.visitAll(visit)
	return r.found, nil
}

type frameReader struct {
	codec
	content []byte
	found   findings
}

func (r *frameReader) visitAll(visit func(offset int, block []byte) error) {
	// After a power cut a file can end in zeros where data never arrived.
	written := len(bytes.TrimRight(r.content, "\x00"))
	for offset := headerBytes; offset < len(r.content); {
		rest := r.content[offset:]
		if len(rest) < headBytes || offset >= written {
			r.found.tornBytes = len(rest)
			return
		}
		if binary.BigEndian.Uint32(rest[8:]) != headSum(rest, int64(offset)) {
			r.found.note(offset, errNoFrame)
			offset++
			continue
		}
		length := int64(binary.BigEndian.Uint32(rest))
		if length > int64(len(rest)-headBytes) {
			r.found.tornBytes = len(rest)
			return
		}
		end := headBytes + int(length)
		block, err := r.open(rest[:end:end], offset)
		if err == nil {
			err = visit(offset, block)
		}
		if err != nil {
			r.found.note(offset, err)
		}
		offset += end
	}
}

func (r *frameReader) open(frame []byte, offset int) ([]byte, error) {
	payload := frame[headBytes:]
	if binary.BigEndian.Uint32(frame[4:]) != checksum(payload) {
		return nil, errors.New("the checksum does not match")
	}
	if r.aead == nil {
		return payload, nil
	}
	return r.aead.Open(nil, nil, payload, place(int64(offset)))
}

func (f *findings) note(offset int, err error) {
	if f.damage == nil {
		f.damage = fmt.Errorf("at byte %d: %w", offset, err)
	}
}

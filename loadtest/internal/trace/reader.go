// Package trace reads recorded traffic: access logs in common or combined
// format, and JSON Lines of checks, plain or gzipped.
package trace

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weir-limiter/weir/cluster"
)

// maxLineBytes is the limit on a request over the APIs.
const maxLineBytes = 1 << 20

// Format is the kind of a trace. Its first readable line decides.
type Format uint8

// The formats.
const (
	Unknown Format = iota
	AccessLog
	JSONLines
)

// Entry is one request of a trace.
type Entry struct {
	// Line counts from 1.
	Line int64
	// AtMs is in Unix milliseconds, and never before that of an earlier entry.
	AtMs   int64
	Check  cluster.Check
	Expect Expectation
}

// LineError reports a line that was skipped. The rest can still be read.
type LineError struct {
	Line  int64
	Cause error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Cause) }

func (e *LineError) Unwrap() error { return e.Cause }

// Reader streams the entries of a trace in bounded memory.
type Reader struct {
	lines  *bufio.Reader
	line   int64
	format Format
	sorter sorter
	end    error // why the input ended, once it has
	nowMs  int64
	late   int64
}

// NewReader reads a trace from r.
func NewReader(r io.Reader) (*Reader, error) {
	raw := bufio.NewReaderSize(r, 64<<10)
	r = raw
	if magic, _ := raw.Peek(2); string(magic) == "\x1f\x8b" {
		unzipped, err := gzip.NewReader(raw)
		if err != nil {
			return nil, fmt.Errorf("reading gzip: %w", err)
		}
		r = unzipped
	}
	text := transform.NewReader(r, unicode.BOMOverride(transform.Nop))
	return &Reader{lines: bufio.NewReaderSize(text, maxLineBytes+len("\r\n"))}, nil
}

// Format is Unknown until a line has been read.
func (r *Reader) Format() Format { return r.format }

// Late counts the entries that were too far out of order to be sorted, and got
// the time of the entry before them.
func (r *Reader) Late() int64 { return r.late }

// Next returns the next entry. After a *LineError, reading can go on; any other
// error, io.EOF included, comes after all entries before it and is final.
func (r *Reader) Next() (Entry, error) {
	for r.end == nil && !r.sorter.ready() {
		text, err := r.readLine()
		if err != nil {
			return Entry{}, &LineError{r.line, err}
		}
		if len(text) == 0 || text[0] == '#' {
			continue
		}
		if r.format == JSONLines || r.format == Unknown && text[0] == '{' {
			entry, err := parseJSON(text)
			if err != nil {
				return Entry{}, &LineError{r.line, err}
			}
			r.format, entry.Line = JSONLines, r.line
			return r.onClock(entry), nil
		}
		h, err := parseAccessLog(text)
		if err != nil {
			return Entry{}, &LineError{r.line, err}
		}
		r.format, h.line = AccessLog, r.line
		r.sorter.push(h)
	}
	if r.sorter.Len() == 0 {
		return Entry{}, r.end
	}
	return r.onClock(r.sorter.pop().entry()), nil
}

var (
	errLineTooLong = errors.New("longer than 1 MiB")
	errBareCR      = errors.New("holds a carriage return; lines must end in LF or CRLF")
)

// readLine returns a line without the space around it. It is valid until the next call.
func (r *Reader) readLine() ([]byte, error) {
	r.line++
	text, err := r.lines.ReadSlice('\n')
	tooLong := errors.Is(err, bufio.ErrBufferFull)
	for errors.Is(err, bufio.ErrBufferFull) {
		_, err = r.lines.ReadSlice('\n')
	}
	switch {
	case errors.Is(err, io.EOF):
		r.end = io.EOF
	case err != nil:
		r.end, text = fmt.Errorf("reading line %d: %w", r.line, err), nil
	}
	if tooLong {
		return nil, errLineTooLong
	}
	// Files that were joined have a byte order mark at each seam.
	text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
	if bytes.IndexByte(text, '\r') >= 0 {
		return nil, errBareCR
	}
	return text, nil
}

func (r *Reader) onClock(e Entry) Entry {
	if e.AtMs < r.nowMs {
		e.AtMs = r.nowMs
		r.late++
	}
	r.nowMs = e.AtMs
	return e
}

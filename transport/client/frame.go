package client

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/weir-limiter/weir/transport/weirv1"
)

// checksField is that of a CheckStreamRequest.
const checksField protowire.Number = 1

// maxFrameBytes leaves room for the other fields.
const maxFrameBytes = weirv1.MaxRequestBytes - 48

// frame is a group of checks that are sent, answered and sent again together.
//
// A check is encoded as it is added. It therefore needs no allocation or
// channel of its own, and a caller that gives up leaves nothing of its own behind.
// The frame belongs to the queue or to one link, and callers read it once done is closed.
type frame struct {
	checks []byte // the field checks of a CheckStreamRequest
	count  int
	sends  int
	// tag lets the cluster know the frame when it is sent again.
	tag uint64
	// deadline is the latest of its checks, so that none is cut short. It is zero if one has none.
	deadline time.Time
	// skipped marks the checks that were left out. It is nil if none were.
	skipped []bool

	mu        sync.Mutex
	abandoned []bool // nil until a caller gives up

	done    chan struct{}
	results []*weirv1.CheckResponse
	err     error
}

func newFrame() *frame {
	return &frame{checks: make([]byte, 0, 256), tag: rand.Uint64() | 1, done: make(chan struct{})}
}

// framedSize is the room that a check of the given size takes in a frame.
func framedSize(size int) int {
	return protowire.SizeTag(checksField) + protowire.SizeBytes(size)
}

// takes reports whether a check of the given size may join the frame, and leave it with no more than most.
func (f *frame) takes(size, most int) bool {
	return f.sends == 0 && f.count < min(most, weirv1.MaxChecks) && len(f.checks)+framedSize(size) <= maxFrameBytes
}

// awaitUntil takes in the deadline of the next check.
func (f *frame) awaitUntil(deadline time.Time) {
	if f.count == 0 || deadline.IsZero() || !f.deadline.IsZero() && deadline.After(f.deadline) {
		f.deadline = deadline
	}
}

// timeoutMs rounds up, so that the node gives up no sooner than the callers.
func (f *frame) timeoutMs() uint32 {
	if f.deadline.IsZero() {
		return 0
	}
	return uint32(min(max(0, time.Until(f.deadline).Milliseconds())+1, math.MaxUint32))
}

// add appends a check of the given size and returns its index.
func (f *frame) add(req *weirv1.CheckRequest, size int) (int, error) {
	buf := protowire.AppendTag(f.checks, checksField, protowire.BytesType)
	buf = protowire.AppendVarint(buf, uint64(size))
	buf = slices.Grow(buf, size)[:len(buf)+size]
	if _, err := req.MarshalToSizedBufferVT(buf[len(buf)-size:]); err != nil {
		return 0, err
	}
	f.checks = buf
	f.count++
	return f.count - 1, nil
}

// abandon keeps a check out of a frame that has not been sent.
func (f *frame) abandon(index int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.abandoned == nil {
		f.abandoned = make([]bool, weirv1.MaxChecks)
	}
	f.abandoned[index] = true
}

// prepare returns the checks to be sent: those that somebody waited for at the first
// send. They stay the same afterwards, because a node knows each by its place.
func (f *frame) prepare() []byte {
	f.sends++
	if f.sends > 1 {
		return f.checks
	}
	f.mu.Lock()
	f.skipped = slices.Clone(f.abandoned)
	f.mu.Unlock()
	if f.skipped == nil {
		return f.checks
	}
	var wanted []byte
	rest := f.checks
	for _, skip := range f.skipped[:f.count] {
		_, _, size := protowire.ConsumeField(rest)
		if !skip {
			wanted = append(wanted, rest[:size]...)
		}
		rest = rest[size:]
	}
	f.checks = wanted
	return wanted
}

// answer hands the results to the callers.
func (f *frame) answer(response *weirv1.CheckStreamResponse) {
	if response.Error != nil {
		f.fail(refusal(response.Error))
		return
	}
	results := response.Results
	for i, skip := range f.skipped {
		if skip && i <= len(results) {
			results = slices.Insert(results, i, nil)
		}
	}
	if len(results) != f.count {
		f.fail(fmt.Errorf("%w: a frame came back with the wrong number of results", ErrUnavailable))
		return
	}
	f.results = results
	close(f.done)
}

func (f *frame) fail(err error) {
	f.err = err
	close(f.done)
}

func (f *frame) result(index int) (*weirv1.CheckResponse, error) {
	if f.err != nil {
		return nil, f.err
	}
	result := f.results[index]
	if result.Error != nil {
		return nil, refusal(result.Error)
	}
	return result, nil
}

// outgoing is a CheckStreamRequest whose checks are already encoded.
type outgoing struct {
	checks []byte
	rest   weirv1.CheckStreamRequest
}

func (m *outgoing) SizeVT() int { return len(m.checks) + m.rest.SizeVT() }

func (m *outgoing) MarshalToSizedBufferVT(buf []byte) (int, error) {
	size, err := m.rest.MarshalToSizedBufferVT(buf) // It fills the end.
	return copy(buf, m.checks) + size, err
}

// incoming is a CheckStreamResponse whose texts share one allocation.
type incoming struct {
	response weirv1.CheckStreamResponse
}

func (m *incoming) UnmarshalVT(data []byte) error {
	return m.response.UnmarshalVTUnsafe(bytes.Clone(data))
}

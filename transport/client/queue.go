package client

import (
	"slices"
	"sync"
	"time"

	"github.com/weir-limiter/weir/internal/wait"
	"github.com/weir-limiter/weir/transport/weirv1"
)

// maxQueuedFrames bounds the queue. A check that needs one more frame gets ErrQueueFull.
const maxQueuedFrames = 64

// usualFrameChecks lets a burst leave in several frames, so that the node decides one while
// the next is written. Frames grow with the queue.
const usualFrameChecks = 128

// queue holds the frames that wait to be sent, oldest first.
type queue struct {
	// wake holds a token whenever there may be a frame to take.
	wake chan struct{}

	mu       sync.Mutex
	frames   []*frame
	down     error // when set, the queue is empty and this is every check's error
	rejected uint64
}

// add puts a check into the newest frame, or a new one, and returns its place.
func (q *queue) add(req *weirv1.CheckRequest, deadline time.Time) (*frame, int, error) {
	size := req.SizeVT()
	if framedSize(size) > maxFrameBytes {
		return nil, 0, &InputError{Field: "request", Problem: "must not be larger than 1 MiB"}
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.down != nil {
		return nil, 0, q.down
	}
	if n := len(q.frames); n == 0 || !q.frames[n-1].takes(size, n*usualFrameChecks) {
		if n >= maxQueuedFrames {
			q.rejected++
			return nil, 0, ErrQueueFull
		}
		q.frames = append(q.frames, newFrame())
		wait.Signal(q.wake)
	}
	f := q.frames[len(q.frames)-1]
	f.awaitUntil(deadline)
	index, err := f.add(req, size)
	return f, index, err
}

// take removes the oldest frame. It returns nil if there is none.
func (q *queue) take() *frame {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.frames) == 0 {
		return nil
	}
	f := q.frames[0]
	q.frames = slices.Delete(q.frames, 0, 1)
	if len(q.frames) > 0 {
		wait.Signal(q.wake)
	}
	return f
}

// putBack returns an unanswered frame to the front, even past the bound.
func (q *queue) putBack(f *frame) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.down != nil {
		f.fail(q.down)
		return
	}
	q.frames = slices.Insert(q.frames, 0, f)
	wait.Signal(q.wake)
}

// suspend fails the queued checks, and new ones until resume.
func (q *queue) suspend(err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.down = err
	for _, f := range q.frames {
		f.fail(err)
	}
	q.frames = nil
}

func (q *queue) resume() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.down = nil
}

func (q *queue) stats() (queued int, rejected uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, f := range q.frames {
		queued += f.count
	}
	return queued, q.rejected
}

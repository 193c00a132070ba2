package load

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// metronome wakes its goroutine at a steady beat. An idle Go process rounds its
// timers up to a millisecond, which would pass for latency. A kernel timer that
// is read through the network poller is on time, and ties up no thread.
type metronome struct {
	timer *os.File
	count [8]byte
}

func newMetronome(period time.Duration) (*metronome, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	m := &metronome{timer: os.NewFile(uintptr(fd), "timer")}
	every := unix.NsecToTimespec(period.Nanoseconds())
	if err := unix.TimerfdSettime(fd, 0, &unix.ItimerSpec{Value: every, Interval: every}, nil); err != nil {
		m.close()
		return nil, err
	}
	return m, nil
}

func (m *metronome) wait() { _, _ = m.timer.Read(m.count[:]) } // It fails only once closed.

func (m *metronome) close() { _ = m.timer.Close() }

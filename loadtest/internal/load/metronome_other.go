//go:build !linux

package load

import "time"

// metronome wakes its goroutine at a steady beat.
type metronome struct{ ticker *time.Ticker }

func newMetronome(period time.Duration) (*metronome, error) {
	return &metronome{time.NewTicker(period)}, nil
}

func (m *metronome) wait() { <-m.ticker.C }

func (m *metronome) close() { m.ticker.Stop() }

package load

import "time"

const (
	firstStep = 100 * time.Millisecond
	// maxMoments bounds a timeline. A full one doubles its step.
	maxMoments = 1024
)

// Timeline holds outcomes in steps of time, from when a recorder was made.
type Timeline struct {
	Step    time.Duration
	Moments []Moment
}

// Moment is one step of a timeline.
type Moment struct {
	Answered, Degraded, Failed int64
	Slowest                    time.Duration
}

func (m *Moment) add(other Moment) {
	m.Answered += other.Answered
	m.Degraded += other.Degraded
	m.Failed += other.Failed
	m.Slowest = max(m.Slowest, other.Slowest)
}

// at returns the moment of a time. It is valid until the next call.
func (t *Timeline) at(since time.Duration) *Moment {
	for since/t.Step >= maxMoments {
		coarser := make([]Moment, (len(t.Moments)+1)/2)
		for i, moment := range t.Moments {
			coarser[i/2].add(moment)
		}
		t.Step, t.Moments = 2*t.Step, coarser
	}
	i := int(since / t.Step)
	for len(t.Moments) <= i {
		t.Moments = append(t.Moments, Moment{})
	}
	return &t.Moments[i]
}

package relay

import (
	"bytes"
	"time"
)

// maxParcels bounds what is under way on one line. A full line holds its sender up.
const maxParcels = 1024

// delayLine hands parcels over in order, each a fixed time after it was put in.
type delayLine struct {
	delay   time.Duration
	parcels chan parcel
}

type parcel struct {
	from  int
	data  []byte
	dueAt time.Time
}

func newDelayLine(delay time.Duration) delayLine {
	return delayLine{delay, make(chan parcel, maxParcels)}
}

func (l delayLine) put(from int, data []byte) {
	l.parcels <- parcel{from, bytes.Clone(data), time.Now().Add(l.delay)}
}

// due yields each parcel when its time has come, until parcels is closed.
func (l delayLine) due(yield func(parcel) bool) {
	for p := range l.parcels {
		time.Sleep(time.Until(p.dueAt))
		if !yield(p) {
			return
		}
	}
}

package relay

import (
	"bytes"
	"time"
)

// maxParcels bounds what is under way on one line. A full line holds its sender up.
const maxParcels = 1024

// delayLine hands parcels over in order, none before its time.
type delayLine struct {
	parcels chan parcel
}

type parcel struct {
	from  int
	data  []byte
	dueAt time.Time
}

func newDelayLine() delayLine {
	return delayLine{make(chan parcel, maxParcels)}
}

func (l delayLine) put(from int, data []byte, delay time.Duration) {
	l.parcels <- parcel{from, bytes.Clone(data), time.Now().Add(delay)}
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

package plot

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func labels(ticks []Tick) (list []string) {
	for _, tick := range ticks {
		list = append(list, tick.Label)
	}
	return list
}

func TestLayout(t *testing.T) {
	layout := Chart{LogY: true, Series: []Series{{"a", []Point{{0, 0.1}, {25_000, 1}, {50_000, 10}}}}}.Layout()
	assert.Equal(t, []string{"0", "10k", "20k", "30k", "40k", "50k"}, labels(layout.XTicks))
	assert.Equal(t, []string{"0.1", "1", "10"}, labels(layout.YTicks))
	assert.Equal(t, "56,240 376,126 696,12 ", layout.Lines[0].Points)
}

func TestNothingButZeros(t *testing.T) {
	assert.Equal(t, "56,240 ", Chart{LogY: true, Series: []Series{{"a", []Point{{}}}}}.Layout().Lines[0].Points)
}

package garbage

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestGarbageIsAFixedAmountAndThenAShare(t *testing.T) {
	for live, percent := range map[uint64]int{0: 400, 16 << 20: 200, 128 << 20: 25, 1 << 30: 10} {
		assert.Equal(t, percent, gcPercent(live, 0), live)
	}
	assert.Equal(t, 100, gcPercent(1<<30, 1<<29), "a heap of pointers is costly to collect")
}

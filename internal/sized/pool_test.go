package sized

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestASmallJobNeverGetsTheMemoryOfALargeOne(t *testing.T) {
	var pool Pool[int]
	for _, size := range []int{1000, math.MaxInt} {
		pool.Put(size, &size)
		assert.Nil(t, pool.Get(0))
		assert.Nil(t, pool.Get(200))
	}
}

func TestJobsOfAboutOneSizeShareMemory(t *testing.T) {
	var pool Pool[int]
	item := new(int)
	for range 100 { // a sync.Pool may drop any one item
		if pool.Put(100, item); pool.Get(90) == item {
			return
		}
	}
	t.Fatal("the item never came back")
}

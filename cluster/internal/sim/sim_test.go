package sim

import (
	"flag"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	step      = flag.Uint64("step", 1, "the distance between seeds; -seed 8 -step 8 has only those with regions")
	seeds     = flag.Uint64("seeds", 400, "how many seeds to run")
)

// forSeeds runs the seeds on all cores. It reports each failure, and the history of the first few.
func forSeeds(t *testing.T, count uint64, run func(seed uint64) error) {
	t.Helper()
	defer debug.SetGCPercent(debug.SetGCPercent(1000)) // the heap is tiny
	var started, failed atomic.Uint64
	var runners sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		runners.Go(func() {
			for i := started.Add(1) - 1; i < count && failed.Load() < 200; i = started.Add(1) - 1 {
				if err := run(*firstSeed + i**step); err != nil {
					report := err.Error()
					if failed.Add(1) > 3 {
						report, _, _ = strings.Cut(report, "\n")
					}
					t.Errorf("-seed %d: %s", *firstSeed+i**step, report)
				}
			}
		})
	}
	runners.Wait()
}

func TestPromisesHold(t *testing.T) {
	if testing.Short() {
		t.Skip("takes seconds, and has no goroutines for the race detector")
	}
	forSeeds(t, *seeds, Run)
}

func TestSeedsThatHaveFailed(t *testing.T) {
	for _, c := range []struct {
		name  string
		run   func(seed uint64) error
		seeds []uint64
	}{
		{"a zone is lost, and then two nodes", RunLosses, []uint64{150, 241, 253, 290, 362}},
		{"a frozen node is killed", Run, []uint64{3615}},
		{"a leaver and a secondary both stand in", Run, []uint64{7951, 8710}},
		{"a tunnel outlasts its cut", Run, []uint64{12003}},
		{"a new owner has yet to link", Run, []uint64{15651}},
		{"a direct link replaces a tunnel", Run, []uint64{16819}},
		{"nodes without a zone beside one that has one", Run, []uint64{36704, 87192}},
		{"a side has missed the middle of another region's log", Run, []uint64{45416}},
		{"an undo finds a new holder, and the check then passes", Run, []uint64{231355}},
		{"another region keeps an entry that was undone", Run, []uint64{204312, 247328}},
		{"a leaver owes a charge, and a copy's charge is retried", runWithDeadlines, []uint64{624, 991}},
		{"a copy counts what it has heard from the holder", runWithDeadlines, []uint64{11285, 21190}},
		{"a frozen node is killed among records", runRecords, []uint64{229}},
	} {
		for _, seed := range c.seeds {
			assert.NoError(t, c.run(seed), "%s: -seed %d", c.name, seed)
		}
	}
}

func TestASeedReplaysExactly(t *testing.T) {
	play := func() (history []string, bytes int64) {
		w := newWorld(7, simShards)
		assert.NoError(t, w.run(func() {
			w.found("", 4)
			w.startTraffic()
			for _, e := range episodes {
				w.play(e)
			}
		}))
		return w.history, w.bytes
	}
	history, bytes := play()
	again, bytesAgain := play()
	assert.Equal(t, history, again)
	assert.Equal(t, bytes, bytesAgain)
}

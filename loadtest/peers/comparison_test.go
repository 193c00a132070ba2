package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-limiter/weir/loadtest"
)

func TestEveryEntrantHasAValidConfiguration(t *testing.T) {
	files, err := writeFiles(t.TempDir())
	require.NoError(t, err)
	l := &lineup{base: loadtest.Config{Clients: 1, Duration: time.Second}, files: files, rlsServers: map[string]string{"theirs": "host:1"}}
	for _, s := range scenarios {
		entrants := s.entrants(l)
		require.Greater(t, len(entrants), 1, s.name)
		for _, e := range entrants {
			_, err := loadtest.New(e.config)
			assert.NoError(t, err, "%s: %s", s.name, e.name)
		}
	}
}

func TestMedian(t *testing.T) {
	e := entry{Runs: []*loadtest.Result{{P99Ms: 90}, {P99Ms: 1}, {P99Ms: 2}}}
	assert.InDelta(t, 2, e.median(p99.figure), 0)
	e.Runs = append(e.Runs, &loadtest.Result{P99Ms: 4})
	assert.InDelta(t, 3, e.median(p99.figure), 0)
}

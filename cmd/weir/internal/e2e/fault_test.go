//go:build linux && !race

// The nodes are built without the race detector, so it would only repeat these tests.

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-limiter/weir/loadtest"
)

func runFault(t *testing.T, status int, flags string) loadtest.Result {
	t.Helper()
	if testing.Short() {
		t.Skip("faults take seconds")
	}
	return runLoadtest(t, status, "--rate 1000 --clients 2000 --duration 1s --fault-for 1500ms "+flags)
}

func TestFaultKeepsItsPromise(t *testing.T) {
	for fault, nodes := range map[string]int{"join": 4, "leave": 2, "rolling": 3, "kill": 2, "freeze": 3, "partition": 3, "restart": 3, "crash": 3} {
		t.Run(fault, func(t *testing.T) {
			result := runFault(t, 0, "--spawn 3 --fault "+fault)
			require.Len(t, result.Faults, 1)
			assert.Equal(t, int64(2000), result.Faults[0].Counters)
			assert.Len(t, result.Nodes, nodes)
			assert.Positive(t, min(result.Allowed, result.Denied))
			if fault == "freeze" || fault == "partition" {
				assert.Positive(t, result.Degraded)
			}
		})
	}
}

func TestFaultThatLosesCountersIsCaught(t *testing.T) {
	result := runFault(t, 1, "--spawn 1 --fault restart --serve-arg=--no-data")
	assert.Equal(t, int64(2000), result.Faults[0].OverCounters)
	assert.Equal(t, result.OverAdmitted, result.BeyondPromise)
	assert.FileExists(t, result.Logs+"/n1.log")
}

func TestSoakRestoresTheClusterAfterEachFault(t *testing.T) {
	result := runFault(t, 0, "--spawn 2 --soak 3s --fault join,leave")
	require.GreaterOrEqual(t, len(result.Samples), 1)
	for _, sample := range result.Samples {
		require.Len(t, sample.Nodes, 2)
		assert.Positive(t, min(sample.Nodes[0].ResidentBytes, sample.Nodes[0].Counters))
	}
}

package loadtest

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBadConfigNamesItsFlag(t *testing.T) {
	for want, change := range map[string]func(*Config){
		"either --targets":              func(c *Config) { c.Targets = []string{"a:1"} },
		"or --spawn":                    func(c *Config) { c.Spawn = 0 },
		"need --spawn":                  func(c *Config) { c.Spawn, c.Targets, c.Preload = 0, []string{"a:1"}, 1 },
		"--spawn must":                  func(c *Config) { c.Spawn = 101 },
		"--regions must":                func(c *Config) { c.Regions = math.MaxInt },
		"--rate must":                   func(c *Config) { c.Rate = math.NaN() },
		"--duration must":               func(c *Config) { c.Duration = 0 },
		"--deadline must":               func(c *Config) { c.Deadline = time.Minute },
		"--clients must":                func(c *Config) { c.Clients = 0 },
		"--api must":                    func(c *Config) { c.API = "soap" },
		"needs --api batch":             func(c *Config) { c.Batch = 2 },
		"--domain needs":                func(c *Config) { c.Domain = "d" },
		"--traffic must":                func(c *Config) { c.Traffic = "bursty" },
		"--hot-share must":              func(c *Config) { c.Traffic, c.HotShare = "hot", 20 },
		"--fault must be one of":        func(c *Config) { c.Faults = []string{"flood"} },
		"kill needs --spawn 2":          func(c *Config) { c.Spawn, c.Faults = 1, []string{"kill"} },
		"link-cut needs --regions 2":    func(c *Config) { c.Faults = []string{"link-cut"} },
		"cut-link+join needs --spawn 3": func(c *Config) { c.Spawn, c.Faults = 2, []string{"pairs"} },
		"zone-loss before a +":          func(c *Config) { c.Faults = []string{"kill+cut-link"} },
		"freeze after it":               func(c *Config) { c.Faults = []string{"cut-link+crash"} },
		"neither --regions nor --soak":  func(c *Config) { c.Faults, c.Soak = []string{"full-disk"}, time.Hour },
		"goes with no --policies":       func(c *Config) { c.Faults, c.PolicyFile = []string{"full-memory+kill"}, "p.yaml" },
		"--trace is sent once":          func(c *Config) { c.Trace, c.Soak = traceOf(""), time.Hour },
		"--find-rate goes with none":    func(c *Config) { c.FindRate, c.Rate = time.Millisecond, 1 },
		"missing.yaml":                  func(c *Config) { c.PolicyFile = "missing.yaml" },
	} {
		config := Config{Spawn: 3, Clients: 10, Duration: time.Second, FaultFor: time.Second}
		_, err := New(config)
		require.NoError(t, err)
		change(&config)
		_, err = New(config)
		assert.ErrorContains(t, err, want)
	}
}

func TestAPairAllowsWhatBothOfItsFaultsDo(t *testing.T) {
	for name, want := range map[string]promise{
		"Cut-Link + leave": steadyPromise,
		"full-disk+kill":   {extra: "what the node admitted in its last 50 ms"},
		"no-peers+join":    {extra: "one more quota until it is unready"},
		"no-peers+freeze":  {extra: "one more quota until it is unready, and one more quota", longestWait: time.Second},
	} {
		named, err := faultsNamed(name)
		require.NoError(t, err)
		require.Len(t, named, 1)
		assert.Equal(t, want, named[0].promise, name)
	}
	all, err := faultsNamed("pairs")
	require.NoError(t, err)
	assert.Len(t, all, 6*4)
}

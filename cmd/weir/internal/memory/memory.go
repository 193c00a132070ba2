// Package memory sizes the cap on counters, and Go's memory limit to match it.
package memory

import (
	"errors"
	"fmt"
	"math"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"
)

const (
	smallestCap = 1 << 20
	// headroom is for all that is not a counter: partitions, policies, queues and connections.
	headroom = 256 << 20
)

// Size is a flag's number of bytes, such as 512MiB or 2GB. Zero means not given.
type Size int64

// Set reads a size.
func (s *Size) Set(text string) error {
	size, err := humanize.ParseBytes(text)
	if err != nil || size > 1<<60 {
		return errors.New("not a size such as 512MiB or 2GB")
	}
	if size < smallestCap {
		return errors.New("must be 1MiB or more; a number without a unit is bytes")
	}
	*s = Size(size)
	return nil
}

func (s Size) String() string {
	if s == 0 {
		return ""
	}
	return humanize.IBytes(uint64(s))
}

// Type names the flag's value in help.
func (Size) Type() string { return "size" }

// Budget divides a process's memory.
type Budget struct {
	// Available is what the process may use: the least of GOMEMLIMIT, its container's limit and the host's memory.
	Available Size
	// Counters is the cap on counters.
	Counters Size
	// GoLimit is where the garbage collector starts to work harder.
	GoLimit Size
}

// Apply sets Go's memory limit for a cap on counters, which may be zero for the default.
func Apply(counters Size) (Budget, error) {
	machine, err := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
	if err != nil && counters == 0 {
		return Budget{}, fmt.Errorf("cannot tell how much memory there is, so give --max-memory: %w", err)
	}
	if err != nil {
		machine = math.MaxInt64
	}
	budget := divide(counters, Size(min(machine, math.MaxInt64)), Size(debug.SetMemoryLimit(-1)))
	debug.SetMemoryLimit(int64(budget.GoLimit))
	return budget, nil
}

// divide keeps a goLimit that was set, and takes math.MaxInt64 for none.
func divide(counters, machine, goLimit Size) Budget {
	b := Budget{Available: min(machine, goLimit), Counters: counters, GoLimit: goLimit}
	if counters == 0 {
		b.Counters = b.Available / 2
	}
	if goLimit == math.MaxInt64 {
		// Half as much again is room for garbage. A tenth of the machine is left for what Go does not count.
		b.GoLimit = min(b.Counters+b.Counters/2+headroom, machine-machine/10)
	}
	return b
}

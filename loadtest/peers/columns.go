package main

import "github.com/weir-limiter/weir/loadtest"

// figure reads one number of a run.
type figure func(*loadtest.Result) float64

// column shows the median of a figure, with so many decimals.
type column struct {
	title    string
	decimals int
	figure   figure
}

var (
	decisions = column{"DECISIONS/S", 0, rate}
	p50       = column{"P50 MS", 2, func(r *loadtest.Result) float64 { return r.P50Ms }}
	p99       = column{"P99 MS", 2, func(r *loadtest.Result) float64 { return r.P99Ms }}
	slowest   = column{"MAX MS", 1, func(r *loadtest.Result) float64 { return r.MaxMs }}
	cpu       = column{"SERVER µS EACH", 2, func(r *loadtest.Result) float64 { return r.ServerCPUMicros }}
	degraded  = column{"DEGRADED", 0, func(r *loadtest.Result) float64 { return float64(r.Degraded) }}
	excess    = column{"OVER-ADMITTED", 0, func(r *loadtest.Result) float64 { return float64(r.OverAdmitted) }}
	missed    = column{"MISSED", 0, func(r *loadtest.Result) float64 { return float64(r.Missed) }}
	checks    = column{"CHECKS", 0, func(r *loadtest.Result) float64 { return float64(r.Allowed + r.Denied + r.Errors + r.Missed) }}

	decidedInTime = column{"DECIDED/S", 0, func(r *loadtest.Result) float64 { return float64(r.Allowed+r.Denied-r.Unavailable) / r.Seconds }}
	refusedRate   = column{"REFUSED/S", 0, func(r *loadtest.Result) float64 { return float64(r.Errors) / r.Seconds }}
	shedInTime    = column{"SHED/S", 0, func(r *loadtest.Result) float64 { return float64(r.Unavailable) / r.Seconds }}
	missedRate    = column{"MISSED/S", 0, func(r *loadtest.Result) float64 { return float64(r.Missed) / r.Seconds }}

	residentMiB = column{"MIB", 0, func(r *loadtest.Result) float64 { return float64(r.Nodes[0].ResidentBytes) / (1 << 20) }}
	bytesPerKey = column{"BYTES A KEY", 0, func(r *loadtest.Result) float64 {
		return float64(r.Nodes[0].ResidentBytes) / float64(r.Nodes[0].Counters)
	}}

	kilobytesPerNode = column{"KB/S A NODE", 1, func(r *loadtest.Result) float64 { return perNodeAndSecond(r, float64(r.LoopbackBytes)/1000) }}
	corePerNode      = column{"% OF A CORE A NODE", 2, func(r *loadtest.Result) float64 {
		return perNodeAndSecond(r, r.ServerCPUMicros*float64(r.Allowed+r.Denied)/1e4)
	}}

	readyIn   = column{"READY IN S", 2, func(r *loadtest.Result) float64 { return r.Faults[0].ReadySeconds }}
	settledIn = column{"SETTLED IN S", 1, func(r *loadtest.Result) float64 { return r.Faults[0].SettleSeconds }}
	gained    = column{"% OF KEYS GAINED", 1, func(r *loadtest.Result) float64 {
		return 100 * float64(r.Faults[0].OverCounters) / float64(r.Faults[0].Counters)
	}}
	failed = column{"FAILED CALLS", 0, func(r *loadtest.Result) float64 { return float64(r.Errors) }}
	lost   = column{"IN FLIGHT AND LOST", 0, func(r *loadtest.Result) float64 { return float64(r.Lost) }}

	speedColumns    = []column{decisions, p50, p99, cpu}
	overloadColumns = []column{decidedInTime, refusedRate, shedInTime, missedRate, p50, p99}
	faultColumns    = []column{gained, excess, failed, lost, settledIn}
)

func rate(r *loadtest.Result) float64 { return r.DecisionsPerSecond }

func perNodeAndSecond(r *loadtest.Result, total float64) float64 {
	return total / float64(len(r.Nodes)) / r.Seconds
}

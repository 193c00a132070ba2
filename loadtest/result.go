package loadtest

import (
	"math"
	"time"

	"github.com/weir-limiter/weir/loadtest/internal/load"
)

// Result is what a run measured. Its counts are of checks.
type Result struct {
	// Scenario and Label name the result in a report with others.
	Scenario string `json:"scenario,omitempty"`
	Label    string `json:"label,omitempty"`
	API      string `json:"api"`
	// Rate is what was asked for; 0 is as fast as it goes.
	Rate       float64 `json:"rate"`
	Seconds    float64 `json:"seconds"`
	DeadlineMs float64 `json:"deadline_ms,omitempty"`

	load.Counts
	// AnsweredShare is the part of all checks, lost and missed ones included, that got a verdict.
	AnsweredShare      float64 `json:"answered_share"`
	DecisionsPerSecond float64 `json:"decisions_per_second"`

	P50Ms  float64 `json:"p50_ms"`
	P90Ms  float64 `json:"p90_ms"`
	P99Ms  float64 `json:"p99_ms"`
	P999Ms float64 `json:"p999_ms"`
	MaxMs  float64 `json:"max_ms"`
	// ServerCPUMicros is the processor time of all spawned nodes for one decision.
	ServerCPUMicros float64 `json:"server_cpu_us_per_decision,omitempty"`
	// LoopbackBytes passed between all processes of the machine while the spawned nodes were under load.
	LoopbackBytes int64 `json:"loopback_bytes,omitempty"`

	// OverAdmitted is the cost that was certainly admitted beyond a limit, and
	// BeyondPromise the part of it that no fault and no lag between regions accounts for.
	OverAdmitted  int64 `json:"over_admitted"`
	BeyondPromise int64 `json:"beyond_promise"`
	// Audit is "policies" if admissions were held against those, and "denials" if only against earlier denials.
	Audit string `json:"audit"`
	// Unaudited counts the admissions that could not be judged.
	Unaudited int64 `json:"unaudited"`

	// SkippedLines counts the lines of a trace that could not be read.
	SkippedLines int64  `json:"skipped_lines,omitempty"`
	FirstSkipped string `json:"first_skipped,omitempty"`

	Faults []FaultResult `json:"faults,omitempty"`
	Events []event       `json:"events,omitempty"`
	Search *Search       `json:"search,omitempty"`
	// Nodes describes the spawned nodes at the end, and Samples after each fault of a soak.
	Nodes   []NodeSample `json:"nodes,omitempty"`
	Samples []sample     `json:"samples,omitempty"`

	// Broken lists the promises that did not hold. The nodes' logs are then kept in Logs.
	Broken      []string `json:"broken,omitempty"`
	Logs        string   `json:"logs,omitempty"`
	Interrupted bool     `json:"interrupted,omitempty"`

	took, cpu time.Duration
	recorder  *load.Recorder
}

// FaultResult is how one fault went.
type FaultResult struct {
	Name string `json:"name"`
	// Promise says what a client may get beyond its limit, and Kept that every part of the promise held.
	Promise string `json:"promise"`
	Kept    bool   `json:"kept"`

	OverAdmitted  int64 `json:"over_admitted"`
	BeyondPromise int64 `json:"beyond_promise"`
	// Counters were audited, and OverCounters of them admitted too much.
	Counters     int64 `json:"counters"`
	OverCounters int64 `json:"over_counters"`

	Errors        int64   `json:"errors"`
	Lost          int64   `json:"lost"`
	Missed        int64   `json:"missed_deadline"`
	Degraded      int64   `json:"degraded"`
	Unavailable   int64   `json:"unavailable"`
	LongestWaitMs float64 `json:"longest_wait_ms"`
	// ReadySeconds runs from the start or the waking of a process, and SettleSeconds from the
	// fault's last step. Of several, each is the longest.
	ReadySeconds  float64 `json:"ready_seconds,omitempty"`
	SettleSeconds float64 `json:"settle_seconds"`
	// Problem is the kind that a lasting fault must show as. Every node listed it after ReportedSeconds, unless that is 0.
	Problem         string  `json:"problem,omitempty"`
	ReportedSeconds float64 `json:"reported_seconds,omitempty"`
}

// event is a step of a fault.
type event struct {
	AtSeconds float64 `json:"at_seconds"`
	What      string  `json:"what"`
}

// Search is the outcome of looking for the highest rate that holds a p99.
type Search struct {
	P99Ms float64 `json:"p99_ms"`
	// Rate is the highest that held it, or 0. PeakRate is what a closed loop reached.
	Rate     float64      `json:"rate"`
	PeakRate float64      `json:"peak_rate"`
	Steps    []searchStep `json:"steps"`
}

// searchStep is one rate that a search tried.
type searchStep struct {
	Rate  float64 `json:"rate"`
	P50Ms float64 `json:"p50_ms"`
	P99Ms float64 `json:"p99_ms"`
	Held  bool    `json:"held"`
}

// sample describes the nodes at one time.
type sample struct {
	AtSeconds float64      `json:"at_seconds"`
	Nodes     []NodeSample `json:"nodes"`
}

// NodeSample is what a node holds. A figure that is not known is 0.
type NodeSample struct {
	Name          string `json:"name"`
	ResidentBytes int64  `json:"resident_bytes"`
	DiskBytes     int64  `json:"disk_bytes"`
	Goroutines    int    `json:"goroutines"`
	Counters      int64  `json:"counters"`
}

func (res *Result) add(r *round) {
	res.took += r.took
	res.cpu += r.used.CPU
	res.LoopbackBytes += r.used.LoopbackBytes
	res.OverAdmitted += r.findings.OverAdmitted
	res.BeyondPromise += r.findings.Unexcused
	res.Unaudited += r.findings.Unaudited
}

// addFault judges a trial. trouble is what kept it from running to its end, if anything did.
func (res *Result) addFault(f FaultResult, r *round, p promise, trouble error) {
	broken := r.broken(p)
	if trouble != nil {
		broken = append(broken, trouble.Error())
	}
	for _, text := range broken {
		res.Broken = append(res.Broken, f.Name+": "+text)
	}
	counts, found := r.recorder.Counts(), r.findings
	f.Kept = len(broken) == 0
	f.OverAdmitted, f.BeyondPromise, f.Counters, f.OverCounters = found.OverAdmitted, found.Unexcused, found.Counters, found.OverCounters
	f.Errors, f.Lost, f.Degraded, f.Unavailable = counts.Errors, counts.Lost, counts.Degraded, counts.Unavailable
	f.Missed, f.LongestWaitMs = counts.Missed, milliseconds(counts.LongestWait)
	res.Faults = append(res.Faults, f)
}

func (res *Result) summarize(total *load.Recorder) {
	c := total.Counts()
	res.Counts, res.recorder, res.Seconds = c, total, seconds(res.took)
	if decided := float64(c.Allowed + c.Denied); decided > 0 {
		res.AnsweredShare = decided / (decided + float64(c.Errors+c.Lost+c.Missed))
		res.DecisionsPerSecond = math.Round(10*decided/res.took.Seconds()) / 10
		res.ServerCPUMicros = math.Round(float64(res.cpu.Nanoseconds())/decided) / 1000
	}
	at := func(percentile float64) float64 { return milliseconds(total.Latency(percentile)) }
	res.P50Ms, res.P90Ms, res.P99Ms, res.P999Ms, res.MaxMs = at(50), at(90), at(99), at(99.9), at(100)
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

func seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }

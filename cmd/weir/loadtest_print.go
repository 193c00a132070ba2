package main

import (
	"fmt"
	"io"
	"math"

	"github.com/dustin/go-humanize"

	"github.com/weir-limiter/weir/loadtest"
)

func printLoadResult(w io.Writer, r *loadtest.Result) {
	fmt.Fprintf(w, "Decisions:\t%s in %.1f s over %s, %s a second\n", count(r.Allowed+r.Denied), r.Seconds, r.API, wholeRate(r.DecisionsPerSecond))
	fmt.Fprintf(w, "Verdicts:\t%s allowed, %s denied\n", count(r.Allowed), count(r.Denied))
	if r.Degraded > 0 {
		fmt.Fprintf(w, "Degraded:\t%s, %s of them by on_failure\n", count(r.Degraded), count(r.Unavailable))
	}
	fmt.Fprintf(w, "Latency:\tp50 %.2f ms, p90 %.2f ms, p99 %.2f ms, p99.9 %.2f ms, max %.2f ms\n", r.P50Ms, r.P90Ms, r.P99Ms, r.P999Ms, r.MaxMs)
	if r.DeadlineMs > 0 {
		fmt.Fprintf(w, "Deadline:\t%s of %s checks missed %g ms\n", count(r.Missed), count(r.Allowed+r.Denied+r.Errors+r.Missed), r.DeadlineMs)
	}
	if r.ServerCPUMicros > 0 {
		fmt.Fprintf(w, "Server CPU:\t%.2f µs a decision\n", r.ServerCPUMicros)
	}
	fmt.Fprintf(w, "Errors:\t%s", count(r.Errors))
	if r.Lost > 0 {
		fmt.Fprintf(w, ", and %s lost with a node that was made to fail", count(r.Lost))
	}
	if r.Errors+r.Lost > 0 {
		fmt.Fprintf(w, "; %.4f%% answered", 100*r.AnsweredShare)
	}
	fmt.Fprintf(w, "\nOver-admitted:\t%s\n", describeAudit(r))
	if r.SkippedLines > 0 {
		fmt.Fprintf(w, "Skipped lines:\t%s, first %s\n", count(r.SkippedLines), printable(r.FirstSkipped))
	}
	printLoadSearch(w, r.Search)
	printLoadFaults(w, r)
	printLoadNodes(w, r)
}

func wholeRate(rate float64) string { return count(int64(math.Round(rate))) }

func describeAudit(r *loadtest.Result) string {
	text := count(r.OverAdmitted)
	if r.OverAdmitted != r.BeyondPromise {
		text += fmt.Sprintf(", %s of them beyond the promise", count(r.BeyondPromise))
	}
	if r.Audit == "denials" {
		text += " (judged by the nodes' own denials, as their limits are not known)"
	}
	if r.Unaudited > 0 {
		text += fmt.Sprintf("; %s admissions could not be judged", count(r.Unaudited))
	}
	return text
}

func printLoadSearch(w io.Writer, search *loadtest.Search) {
	if search == nil {
		return
	}
	fmt.Fprintf(w, "Highest rate:\t%s a second at a p99 of %g ms; the peak is %s\n", wholeRate(search.Rate), search.P99Ms, wholeRate(search.PeakRate))
	fmt.Fprintln(w, "\nRATE\tP50\tP99\tHELD")
	for _, step := range search.Steps {
		fmt.Fprintf(w, "%s\t%.2f ms\t%.2f ms\t%t\n", wholeRate(step.Rate), step.P50Ms, step.P99Ms, step.Held)
	}
}

func printLoadFaults(w io.Writer, r *loadtest.Result) {
	if len(r.Faults) > 0 {
		fmt.Fprintln(w, "\nFAULT\tPROMISE\tOVER\tFAILED\tMISSED\tDEGRADED\tLONGEST WAIT\tREADY IN\tSETTLED IN\tREPORTED\tA CLIENT MAY GAIN")
	}
	for _, f := range r.Faults {
		verdict := choose(f.Kept, "kept", "BROKEN")
		ready := choose(f.ReadySeconds > 0, fmt.Sprintf("%.2f s", f.ReadySeconds), "-")
		reported := choose(f.ReportedSeconds > 0, fmt.Sprintf("%s in %.1f s", f.Problem, f.ReportedSeconds), "-")
		missed := choose(r.DeadlineMs > 0, count(f.Missed), "-")
		fmt.Fprintf(w, "%s\t%s\t%d\t%d\t%s\t%d\t%.0f ms\t%s\t%.2f s\t%s\t%s\n",
			f.Name, verdict, f.OverAdmitted, f.Errors, missed, f.Degraded, f.LongestWaitMs, ready, f.SettleSeconds, reported, f.Promise)
	}
}

// printLoadNodes shows each node at the end or, for a soak, the first node over time.
func printLoadNodes(w io.Writer, r *loadtest.Result) {
	row := func(name string, n loadtest.NodeSample) {
		fmt.Fprintf(w, "%s\t%s\t%s\t%d\t%s\n",
			name, count(n.Counters), humanize.IBytes(uint64(n.ResidentBytes)), n.Goroutines, humanize.IBytes(uint64(n.DiskBytes)))
	}
	if len(r.Nodes) > 0 {
		fmt.Fprintln(w, "\nNODE\tCOUNTERS\tMEMORY\tGOROUTINES\tDISK")
	}
	for _, sample := range r.Samples {
		row(fmt.Sprintf("%s at %.0f s", sample.Nodes[0].Name, sample.AtSeconds), sample.Nodes[0])
	}
	for _, node := range r.Nodes {
		row(node.Name, node)
	}
}

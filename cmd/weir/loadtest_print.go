package main

import (
	"fmt"
	"io"
	"math"

	"github.com/dustin/go-humanize"

	"github.com/weir-limiter/weir/loadtest"
)

func printLoadResult(w io.Writer, r *loadtest.Result) error {
	table := newTable(w)
	fmt.Fprintf(table, "Decisions:\t%s in %.1f s over %s, %s a second\n", humanize.Comma(r.Allowed+r.Denied), r.Seconds, r.API, wholeRate(r.DecisionsPerSecond))
	fmt.Fprintf(table, "Verdicts:\t%s allowed, %s denied\n", humanize.Comma(r.Allowed), humanize.Comma(r.Denied))
	if r.Degraded > 0 {
		fmt.Fprintf(table, "Degraded:\t%s, %s of them by on_failure\n", humanize.Comma(r.Degraded), humanize.Comma(r.Unavailable))
	}
	fmt.Fprintf(table, "Latency:\tp50 %.2f ms, p90 %.2f ms, p99 %.2f ms, p99.9 %.2f ms, max %.2f ms\n", r.P50Ms, r.P90Ms, r.P99Ms, r.P999Ms, r.MaxMs)
	if r.ServerCPUMicros > 0 {
		fmt.Fprintf(table, "Server CPU:\t%.2f µs a decision\n", r.ServerCPUMicros)
	}
	fmt.Fprintf(table, "Errors:\t%s", humanize.Comma(r.Errors))
	if r.Lost > 0 {
		fmt.Fprintf(table, ", and %s lost with a node that was made to fail", humanize.Comma(r.Lost))
	}
	if r.Errors+r.Lost > 0 {
		fmt.Fprintf(table, "; %.4f%% answered", 100*r.AnsweredShare)
	}
	fmt.Fprintf(table, "\nOver-admitted:\t%s\n", describeAudit(r))
	if r.SkippedLines > 0 {
		fmt.Fprintf(table, "Skipped lines:\t%s, first %s\n", humanize.Comma(r.SkippedLines), printable(r.FirstSkipped))
	}
	printLoadSearch(table, r.Search)
	printLoadFaults(table, r.Faults)
	printLoadNodes(table, r)
	return table.Flush()
}

func wholeRate(rate float64) string { return humanize.Comma(int64(math.Round(rate))) }

func describeAudit(r *loadtest.Result) string {
	text := humanize.Comma(r.OverAdmitted)
	if r.OverAdmitted != r.BeyondPromise {
		text += fmt.Sprintf(", %s of them beyond the promise", humanize.Comma(r.BeyondPromise))
	}
	if r.Audit == "denials" {
		text += " (judged by the nodes' own denials, as their limits are not known)"
	}
	if r.Unaudited > 0 {
		text += fmt.Sprintf("; %s admissions could not be judged", humanize.Comma(r.Unaudited))
	}
	return text
}

func printLoadSearch(table io.Writer, search *loadtest.Search) {
	if search == nil {
		return
	}
	fmt.Fprintf(table, "Highest rate:\t%s a second at a p99 of %g ms; the peak is %s\n", wholeRate(search.Rate), search.P99Ms, wholeRate(search.PeakRate))
	fmt.Fprintln(table, "\nRATE\tP50\tP99\tHELD")
	for _, step := range search.Steps {
		fmt.Fprintf(table, "%s\t%.2f ms\t%.2f ms\t%t\n", wholeRate(step.Rate), step.P50Ms, step.P99Ms, step.Held)
	}
}

func printLoadFaults(table io.Writer, faults []loadtest.FaultResult) {
	if len(faults) > 0 {
		fmt.Fprintln(table, "\nFAULT\tPROMISE\tOVER\tFAILED\tDEGRADED\tLONGEST WAIT\tREADY IN\tSETTLED IN\tA CLIENT MAY GAIN")
	}
	for _, f := range faults {
		verdict, ready := "BROKEN", "-"
		if f.Kept {
			verdict = "kept"
		}
		if f.ReadySeconds > 0 {
			ready = fmt.Sprintf("%.2f s", f.ReadySeconds)
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%d\t%.0f ms\t%s\t%.2f s\t%s\n",
			f.Name, verdict, f.OverAdmitted, f.Errors, f.Degraded, f.LongestWaitMs, ready, f.SettleSeconds, f.Promise)
	}
}

// printLoadNodes shows each node at the end or, for a soak, the first node over time.
func printLoadNodes(table io.Writer, r *loadtest.Result) {
	row := func(name string, n loadtest.NodeSample) {
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\n",
			name, humanize.Comma(n.Counters), humanize.IBytes(uint64(n.ResidentBytes)), n.Goroutines, humanize.IBytes(uint64(n.DiskBytes)))
	}
	if len(r.Nodes) > 0 {
		fmt.Fprintln(table, "\nNODE\tCOUNTERS\tMEMORY\tGOROUTINES\tDISK")
	}
	for _, sample := range r.Samples {
		row(fmt.Sprintf("%s at %.0f s", sample.Nodes[0].Name, sample.AtSeconds), sample.Nodes[0])
	}
	for _, node := range r.Nodes {
		row(node.Name, node)
	}
}

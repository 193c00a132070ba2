package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"github.com/weir-limiter/weir/loadtest"
)

// figure reads one number of a run.
type figure func(*loadtest.Result) float64

func rate(r *loadtest.Result) float64 { return r.DecisionsPerSecond }
func p50(r *loadtest.Result) float64  { return r.P50Ms }
func p99(r *loadtest.Result) float64  { return r.P99Ms }
func cpu(r *loadtest.Result) float64  { return r.ServerCPUMicros }

func (e *entry) sortedBy(f figure) []*loadtest.Result {
	return slices.SortedFunc(slices.Values(e.Runs), func(a, b *loadtest.Result) int { return cmp.Compare(f(a), f(b)) })
}

func (e *entry) median(f figure) float64 {
	runs := e.sortedBy(f)
	return (f(runs[(len(runs)-1)/2]) + f(runs[len(runs)/2])) / 2
}

func (c contest) measured() []*entry {
	return slices.DeleteFunc(slices.Clone(c.Entries), func(e *entry) bool { return len(e.Runs) == 0 })
}

func printJSON(w io.Writer, contests []contest) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(contests)
}

func printContests(w io.Writer, contests []contest) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, c := range contests {
		entries := c.measured()
		if len(entries) == 0 {
			continue
		}
		fmt.Fprintf(table, "\n%s: %s\n", c.Name, c.Title)
		if len(entries[0].config.Faults) > 0 {
			printFaults(table, entries)
		} else {
			printSpeeds(table, entries)
		}
		for _, e := range entries {
			for _, run := range e.Runs {
				for _, broken := range run.Broken {
					fmt.Fprintf(table, "! %s: %.300q\n", e.Name, broken)
				}
			}
		}
	}
	return table.Flush()
}

func printSpeeds(table io.Writer, entries []*entry) {
	whole := func(x float64) string { return humanize.Comma(int64(x + 0.5)) }
	fmt.Fprintln(table, "\tDECISIONS/S\tRANGE\tTO THE FIRST\tP50 MS\tP99 MS\tSERVER µS EACH")
	for _, e := range entries {
		runs := e.sortedBy(rate)
		fmt.Fprintf(table, "%s\t%s\t%s to %s\t%.2f\t%.2f\t%.2f\t%.2f\n", e.Name, whole(e.median(rate)), whole(rate(runs[0])), whole(rate(runs[len(runs)-1])),
			e.median(rate)/entries[0].median(rate), e.median(p50), e.median(p99), e.median(cpu))
	}
}

func printFaults(table io.Writer, entries []*entry) {
	fmt.Fprintln(table, "\tKEYS THAT GAINED\tOVER-ADMITTED\tFAILED CALLS\tIN FLIGHT AND LOST\tSETTLED IN")
	for _, e := range entries {
		f := e.Runs[0].Faults[0]
		fmt.Fprintf(table, "%s\t%.1f%%\t%s\t%s\t%s\t%.1f s\n", e.Name,
			100*float64(f.OverCounters)/float64(f.Counters), humanize.Comma(f.OverAdmitted), humanize.Comma(f.Errors), humanize.Comma(f.Lost), f.SettleSeconds)
	}
}

// writeReport plots each entrant's run of median throughput.
func writeReport(path string, contests []contest) error {
	var results []*loadtest.Result
	for _, c := range contests {
		for _, e := range c.measured() {
			results = append(results, e.sortedBy(rate)[len(e.Runs)/2])
		}
	}
	return loadtest.WriteReport(path, results...)
}

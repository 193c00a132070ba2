package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"github.com/weir-limiter/weir/loadtest"
)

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
		printEntries(table, c.columns, entries)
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

// printEntries also gives the first column's range, and its ratio to the first entrant's.
func printEntries(table io.Writer, columns []column, entries []*entry) {
	for _, c := range columns {
		fmt.Fprint(table, "\t", c.title)
	}
	fmt.Fprintf(table, "\tRANGE OF %s\tTO THE FIRST\n", columns[0].title)
	for _, e := range entries {
		fmt.Fprint(table, e.Name)
		for _, c := range columns {
			fmt.Fprint(table, "\t", c.format(e.median(c.figure)))
		}
		lead, ratio := columns[0], "-"
		if first := entries[0].median(lead.figure); first > 0 {
			ratio = fmt.Sprintf("%.2f", e.median(lead.figure)/first)
		}
		runs := e.sortedBy(lead.figure)
		fmt.Fprintf(table, "\t%s to %s\t%s\n", lead.format(lead.figure(runs[0])), lead.format(lead.figure(runs[len(runs)-1])), ratio)
	}
}

func (c column) format(value float64) string {
	return humanize.FormatFloat("#,###."+strings.Repeat("#", c.decimals), value)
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

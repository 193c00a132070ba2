package loadtest

import (
	"bytes"
	"cmp"
	_ "embed"
	"html/template"
	"math"
	"os"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weir-limiter/weir/loadtest/internal/plot"
)

//go:embed report.html
var reportPage string

// WriteReport writes results of [Harness.Run] to a file, as one HTML page that loads nothing else.
func WriteReport(path string, results ...*Result) error {
	page, err := template.New("report").Funcs(template.FuncMap{
		"count": humanize.Comma,
		"whole": func(x float64) string { return humanize.Comma(int64(math.Round(x))) },
		"name":  (*Result).name,
		"mod":   func(a, b int) int { return a % b },
		"row":   func(i int) int { return 24 + 13*(i%4) },
	}).Parse(reportPage)
	if err != nil {
		return err
	}
	data := struct {
		Results []*Result
		Faulty  bool
		Charts  []plot.Layout
	}{Results: results}
	charts := append(percentileCharts(results), rateChart(results))
	for _, r := range results {
		data.Faulty = data.Faulty || len(r.Faults) > 0
		if len(r.Faults) > 0 || len(results) == 1 {
			charts = append(append(charts, timelineCharts(r)...), soakCharts(r)...)
		}
	}
	for _, chart := range charts {
		if len(chart.Series) > 0 {
			data.Charts = append(data.Charts, chart.Layout())
		}
	}
	var html bytes.Buffer
	if err := page.Execute(&html, data); err != nil {
		return err
	}
	return os.WriteFile(path, html.Bytes(), 0o666)
}

func (res *Result) name() string { return res.inScenario(cmp.Or(res.Label, res.API)) }

func (res *Result) inScenario(text string) string {
	if res.Scenario == "" {
		return text
	}
	return res.Scenario + ": " + text
}

// percentileCharts has a chart for each run of results of one scenario, and gives each further nine the same room.
func percentileCharts(results []*Result) (charts []plot.Chart) {
	const nines, pointsPerNine = 4, 20
	var ticks []plot.Tick
	for i, label := range []string{"0", "90", "99", "99.9", "99.99"} {
		ticks = append(ticks, plot.Tick{At: float64(i), Label: label})
	}
	for i, r := range results {
		if i == 0 || r.Scenario != results[i-1].Scenario {
			charts = append(charts, plot.Chart{Title: r.inScenario("Latency by percentile, in ms"), XLabel: "percentile", XTicks: ticks, LogY: true})
		}
		chart, series := &charts[len(charts)-1], plot.Series{Name: r.name()}
		for i := 1; i <= nines*pointsPerNine; i++ {
			x := float64(i) / pointsPerNine
			series.Points = append(series.Points, plot.Point{X: x, Y: milliseconds(r.recorder.Latency(100 - 100*math.Pow(10, -x)))})
		}
		chart.Series = append(chart.Series, series)
	}
	return charts
}

func rateChart(results []*Result) plot.Chart {
	chart := plot.Chart{Title: "Latency against rate, in ms", XLabel: "checks a second", LogY: true}
	for _, r := range results {
		if r.Search == nil {
			continue
		}
		p50, p99 := plot.Series{Name: r.name() + ": p50"}, plot.Series{Name: r.name() + ": p99"}
		for _, step := range r.Search.Steps {
			p50.Points = append(p50.Points, plot.Point{X: step.Rate, Y: step.P50Ms})
			p99.Points = append(p99.Points, plot.Point{X: step.Rate, Y: step.P99Ms})
		}
		chart.Series = append(chart.Series, p50, p99)
	}
	return chart
}

func timelineCharts(r *Result) []plot.Chart {
	timeline := r.recorder.Timeline()
	rates, slowest := []plot.Series{{Name: "answered"}, {Name: "degraded"}, {Name: "failed or lost"}}, plot.Series{Name: "slowest call"}
	// The last moment is left out, as the load ended within it.
	for i, moment := range timeline.Moments[:max(0, len(timeline.Moments)-1)] {
		if len(rates[0].Points) == 0 && moment.Answered+moment.Failed == 0 {
			continue // The load had not begun.
		}
		at := seconds(time.Duration(i) * timeline.Step)
		for s, count := range []int64{moment.Answered, moment.Degraded, moment.Failed} {
			rates[s].Points = append(rates[s].Points, plot.Point{X: at, Y: float64(count) / timeline.Step.Seconds()})
		}
		if moment.Slowest > 0 {
			slowest.Points = append(slowest.Points, plot.Point{X: at, Y: milliseconds(moment.Slowest)})
		}
	}
	var marks []plot.Tick
	for _, event := range r.Events {
		const mostLabels = 12
		if len(r.Events) > mostLabels {
			event.What = ""
		}
		marks = append(marks, plot.Tick{At: event.AtSeconds, Label: event.What})
	}
	return []plot.Chart{
		{Title: r.name() + ": checks a second", XLabel: "seconds", Series: rates, Marks: marks},
		{Title: r.name() + ": latency, in ms", XLabel: "seconds", Series: []plot.Series{slowest}, Marks: marks, LogY: true},
	}
}

func soakCharts(r *Result) []plot.Chart {
	const mib = 1 << 20
	charts := []plot.Chart{{Title: "Memory, in MiB"}, {Title: "Goroutines"}, {Title: "Disk, in MiB"}, {Title: "Counters"}}
	for _, sample := range r.Samples {
		for n, node := range sample.Nodes {
			for c, y := range []float64{float64(node.ResidentBytes) / mib, float64(node.Goroutines), float64(node.DiskBytes) / mib, float64(node.Counters)} {
				chart := &charts[c]
				if n == len(chart.Series) {
					chart.XLabel, chart.Series = "seconds", append(chart.Series, plot.Series{Name: node.Name})
				}
				chart.Series[n].Points = append(chart.Series[n].Points, plot.Point{X: sample.AtSeconds, Y: y})
			}
		}
	}
	return charts
}

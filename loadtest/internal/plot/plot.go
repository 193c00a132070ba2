// Package plot lays out line charts, for a template to draw as SVG.
package plot

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// The size of a chart, and the edges of the area that holds its lines.
const (
	width, height            = 720, 280
	left, right, top, bottom = 56, width - 24, 12, height - 40
)

// Point is a pair of values.
type Point struct{ X, Y float64 }

// Series is one line.
type Series struct {
	Name   string
	Points []Point
}

// Tick is a labelled place on an axis.
type Tick struct {
	At    float64
	Label string
}

// Chart is what to plot.
type Chart struct {
	Title, XLabel string
	Series        []Series
	// XTicks, if set, replace the round numbers on the axis.
	XTicks []Tick
	// Marks are vertical lines.
	Marks []Tick
	// LogY gives each power of ten the same room.
	LogY bool
}

// Layout is a chart in the coordinates of its picture.
type Layout struct {
	Title, XLabel                           string
	Width, Height, Left, Right, Top, Bottom int
	XTicks, YTicks, Marks                   []Tick
	Lines                                   []Line
}

// Line is a series as the points of an SVG polyline.
type Line struct{ Name, Points string }

// axis maps values onto the picture.
type axis struct {
	low, high, from, to float64
	log                 bool
}

func (a axis) place(value float64) float64 {
	share := (value - a.low) / (a.high - a.low)
	if a.log {
		share = math.Log(max(value, a.low)/a.low) / math.Log(a.high/a.low)
	}
	return math.Round(10*(a.from+share*(a.to-a.from))) / 10
}

func (a axis) placeAll(ticks []Tick) (placed []Tick) {
	for _, tick := range ticks {
		placed = append(placed, Tick{a.place(tick.At), tick.Label})
	}
	return placed
}

// Layout places the chart.
func (c Chart) Layout() Layout {
	most, leastY := Point{}, math.Inf(1)
	for _, series := range c.Series {
		for _, p := range series.Points {
			most = Point{max(most.X, p.X), max(most.Y, p.Y)}
			if p.Y > 0 {
				leastY = min(leastY, p.Y)
			}
		}
	}
	xTicks, yTicks := c.XTicks, linearTicks(most.Y)
	if xTicks == nil {
		xTicks = linearTicks(most.X)
	}
	log := c.LogY && most.Y > 0
	if log {
		yTicks = logTicks(leastY, most.Y)
	}
	x := axis{xTicks[0].At, xTicks[len(xTicks)-1].At, left, right, false}
	y := axis{yTicks[0].At, yTicks[len(yTicks)-1].At, bottom, top, log}
	layout := Layout{
		Title: c.Title, XLabel: c.XLabel, Width: width, Height: height, Left: left, Right: right, Top: top, Bottom: bottom,
		XTicks: x.placeAll(xTicks), YTicks: y.placeAll(yTicks), Marks: x.placeAll(c.Marks),
	}
	for _, series := range c.Series {
		var points strings.Builder
		for _, p := range series.Points {
			fmt.Fprintf(&points, "%g,%g ", x.place(p.X), y.place(p.Y))
		}
		layout.Lines = append(layout.Lines, Line{series.Name, points.String()})
	}
	return layout
}

// linearTicks runs from 0 to most or beyond, in at most seven round steps.
func linearTicks(most float64) (ticks []Tick) {
	if most <= 0 {
		most = 1
	}
	step := math.Pow(10, math.Floor(math.Log10(most/7)))
	for _, factor := range []float64{1, 2, 5, 10} {
		if 7*factor*step >= most {
			step *= factor
			break
		}
	}
	for i := range int(math.Ceil(most/step)) + 1 {
		ticks = append(ticks, tick(float64(i)*step))
	}
	return ticks
}

func logTicks(least, most float64) (ticks []Tick) {
	first := int(math.Floor(math.Log10(least)))
	for power := first; power <= max(first+1, int(math.Ceil(math.Log10(most)))); power++ {
		ticks = append(ticks, tick(math.Pow10(power)))
	}
	return ticks
}

func tick(at float64) Tick {
	value, suffix := at, ""
	switch {
	case at >= 1e6:
		value, suffix = at/1e6, "M"
	case at >= 1e3:
		value, suffix = at/1e3, "k"
	}
	return Tick{at, strconv.FormatFloat(value, 'g', 4, 64) + suffix}
}

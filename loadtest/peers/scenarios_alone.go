package main

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weir-limiter/weir/loadtest"
	"github.com/weir-limiter/weir/loadtest/internal/driver"
)

// The scenarios here compare weir with itself.

// envoyDeadline is the default of Envoy's rate limit filter.
const envoyDeadline = 20 * time.Millisecond

// audited is three nodes under the harness's own policies, at 1,000 checks a second.
func (l *lineup) audited(api string, duration time.Duration, faults ...string) loadtest.Config {
	c := l.base
	c.Spawn, c.API, c.Rate, c.Duration, c.Warmup = 3, api, 1000, duration, 0
	c.Faults, c.FaultFor = faults, 2*time.Second
	return c
}

func (l *lineup) changes() []entrant {
	list := []entrant{named("no change", l.audited(driver.RLS.Name, 7*time.Second))}
	for _, fault := range []string{"join", "leave", "rolling"} {
		list = append(list, named(fault, l.audited(driver.RLS.Name, 7*time.Second, fault)))
	}
	for i := range list {
		list[i].config.Preload, list[i].config.Deadline = 100_000, envoyDeadline
	}
	return list
}

// freeze sends half of its checks for clients that are at their limit.
func (l *lineup) freeze() (list []entrant) {
	for _, api := range []string{driver.RLS.Name, driver.Stream.Name} {
		c := l.audited(api, 3*time.Second, "freeze")
		c.Deadline = envoyDeadline
		list = append(list, named(api, c))
	}
	return list
}

func (l *lineup) overload(nodes int) []entrant {
	peak := l.weir(nodes, driver.Batch.Name)
	peak.Duration *= 3 // An overloaded node tries without its bound every two seconds.
	twice := peak
	twice.Deadline = envoyDeadline
	return []entrant{named("the peak, with no deadline", peak), {name: "twice that", config: twice, timesPeak: 2}}
}

func (l *lineup) saving() []entrant {
	without := l.weir(3, driver.Batch.Name)
	without.ServeArgs = append(without.ServeArgs, "--no-data")
	return []entrant{named("--no-data", without), named("with a disk", l.weir(3, driver.Batch.Name))}
}

func (l *lineup) restart() (list []entrant) {
	for _, counters := range []int{1_000_000, 10_000_000} {
		c := l.audited(driver.Stream.Name, time.Second, "restart")
		c.Preload = counters
		list = append(list, named(humanize.Comma(int64(counters))+" counters", c))
	}
	return list
}

func (l *lineup) memory() (list []entrant) {
	for _, counters := range []int{0, 2_000_000, 10_000_000} {
		c := l.audited(driver.Stream.Name, 2*time.Second)
		c.Spawn, c.Preload = 1, counters
		list = append(list, named(humanize.Comma(int64(counters))+" counters", c))
	}
	return list
}

func (l *lineup) growth(rate float64, batch int) (list []entrant) {
	for _, nodes := range []int{3, 6, 12} {
		c := l.weir(nodes, driver.Batch.Name)
		c.Rate, c.Batch, c.Duration = rate, batch, 2*c.Duration
		list = append(list, named(fmt.Sprint(nodes, " nodes"), c))
	}
	return list
}

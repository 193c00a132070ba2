package main

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir-limiter/weir/loadtest"
	"github.com/weir-limiter/weir/loadtest/internal/driver"
)

// domain is the RLS domain that every server is called in.
const domain = "loadtest"

// quota is one limit for every key.
type quota struct {
	max    int64
	window time.Duration
}

var (
	// roomy admits everything, so that each decision changes a counter.
	roomy = quota{1_000_000_000, time.Hour}
	// tight gives nothing back while a fault runs.
	tight = quota{100, 24 * time.Hour}
)

// scenario is a kind of load. Its first entrant is the reference for the others.
type scenario struct {
	name, title string
	entrants    func(*lineup) []entrant
}

type entrant struct {
	name   string
	config loadtest.Config
}

var scenarios = []scenario{
	{"unary-1", "1 node, 64 callers, 1 check a call", func(l *lineup) []entrant { return l.closedLoop(1, 64, 1) }},
	{"batch-1", "1 node, 8 callers, 100 checks a call", func(l *lineup) []entrant { return l.closedLoop(1, 8, 100) }},
	{"unary-3", "3 nodes, 64 callers, 1 check a call", func(l *lineup) []entrant { return l.closedLoop(3, 64, 1) }},
	{"batch-3", "3 nodes, 8 callers, 100 checks a call", func(l *lineup) []entrant { return l.closedLoop(3, 8, 100) }},
	{"client", "1 node, one check a call of a Go client", (*lineup).goClients},
	{"latency", "50,000 checks a second", (*lineup).fixedRate},
	{"one-key", "1 node, all checks on one key", (*lineup).oneKey},
	{"join", "a fourth node joins", func(l *lineup) []entrant { return l.fault("join") }},
	{"leave", "one of three nodes gets SIGTERM", func(l *lineup) []entrant { return l.fault("leave") }},
	{"kill", "one of three nodes gets kill -9", func(l *lineup) []entrant { return l.fault("kill") }},
}

func scenarioNames() string {
	var names []string
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	return strings.Join(names, ", ")
}

// lineup makes the entrants' configurations.
type lineup struct {
	base       loadtest.Config
	self       string
	files      files
	rlsServers map[string]string
}

// weir runs as users run it, replicating and saving. The harness is not told
// its policies, so that auditing costs every entrant the same.
func (l *lineup) weir(nodes int, api string) loadtest.Config {
	c := l.base
	c.Spawn, c.API, c.ServeArgs = nodes, api, []string{"--policies", l.files.roomy, "--envoy-config", l.files.envoyRules}
	return c
}

func (l *lineup) other(nodes int, other loadtest.Other) loadtest.Config {
	c := l.base
	c.Spawn, c.Other = nodes, &other
	return c
}

func (l *lineup) floor() loadtest.Config {
	return l.other(1, loadtest.Other{Product: floorServer(l.self), API: driver.RLSDomain(domain)})
}

func (l *lineup) gubernator(nodes int, q quota) loadtest.Config {
	return l.other(nodes, loadtest.Other{Product: gubernatorNodes{l.self}, API: gubernatorAPI(q)})
}

func (l *lineup) closedLoop(nodes, callers, batch int) []entrant {
	rls, native := l.weir(nodes, driver.RLS.Name), l.weir(nodes, driver.Batch.Name)
	rls.Domain = domain
	if batch == 1 {
		native.API = driver.Unary.Name
	}
	list := []entrant{{"floor", l.floor()}, {"weir rls", rls}, {"weir " + native.API, native}, {"gubernator", l.gubernator(nodes, roomy)}}
	for _, name := range slices.Sorted(maps.Keys(l.rlsServers)) {
		if c := l.base; nodes == 1 {
			c.Targets, c.API, c.Domain = []string{l.rlsServers[name]}, driver.RLS.Name, domain
			list = append(list, entrant{name, c})
		}
	}
	for i := range list {
		list[i].config.Callers, list[i].config.Batch = callers, batch
	}
	return list
}

func (l *lineup) goClients() []entrant {
	redis := func(callers int) loadtest.Config {
		return l.other(1, loadtest.Other{Product: redisServer, API: redisRateAPI(roomy, callers)})
	}
	few, many := l.weir(1, driver.Stream.Name), l.weir(1, driver.Stream.Name)
	few.Callers, many.Callers = 64, 1024
	return []entrant{
		{"redis_rate, 64 callers", redis(64)}, {"weir, 64 callers", few},
		{"redis_rate, 1024 callers", redis(1024)}, {"weir, 1024 callers", many},
	}
}

func (l *lineup) fixedRate() []entrant {
	floor, weir := l.floor(), l.weir(3, driver.Stream.Name)
	floor.Rate, floor.Batch, weir.Rate = 50_000, 50, 50_000
	return []entrant{{"floor, calls of 50", floor}, {"weir, 3 nodes", weir}}
}

func (l *lineup) oneKey() []entrant {
	hot := l.weir(1, driver.Stream.Name)
	hot.Traffic, hot.HotShare = "hot", 1
	return []entrant{{"weir, spread", l.weir(1, driver.Stream.Name)}, {"weir, one key", hot}}
}

// fault sends a load that every entrant can keep up with.
func (l *lineup) fault(name string) []entrant {
	list := []entrant{{"weir", l.weir(3, driver.Unary.Name)}, {"gubernator", l.gubernator(3, tight)}}
	for i := range list {
		c := &list[i].config
		c.Faults, c.FaultFor, c.Rate, c.Batch, c.Warmup = []string{name}, time.Second, 1000, 1, 0
		c.PolicyFile, c.ServeArgs = l.files.tight, nil
	}
	return list
}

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
	columns     []column
	entrants    func(*lineup) []entrant
}

type entrant struct {
	name   string
	config loadtest.Config
	// once says that it is too slow for several rounds.
	once bool
	// timesPeak, unless 0, makes its rate a multiple of what the entrant before it reaches.
	timesPeak float64
}

var scenarios = []scenario{
	{"unary-1", "1 node, 64 callers, 1 check a call", speedColumns, func(l *lineup) []entrant { return l.closedLoop(1, 64, 1) }},
	{"batch-1", "1 node, 8 callers, 100 checks a call", speedColumns, func(l *lineup) []entrant { return l.closedLoop(1, 8, 100) }},
	{"unary-3", "3 nodes, 64 callers, 1 check a call", speedColumns, func(l *lineup) []entrant { return l.closedLoop(3, 64, 1) }},
	{"batch-3", "3 nodes, 8 callers, 100 checks a call", speedColumns, func(l *lineup) []entrant { return l.closedLoop(3, 8, 100) }},
	{"client", "1 node, one check a call of a Go client", speedColumns, (*lineup).goClients},
	{"latency", "50,000 checks a second", []column{p99, p50, cpu}, (*lineup).fixedRate},
	{"one-key", "1 node, all checks on one key", speedColumns, (*lineup).oneKey},
	{"join", "a fourth node joins", faultColumns, func(l *lineup) []entrant { return l.fault("join") }},
	{"leave", "one of three nodes gets SIGTERM", faultColumns, func(l *lineup) []entrant { return l.fault("leave") }},
	{"kill", "one of three nodes gets kill -9", faultColumns, func(l *lineup) []entrant { return l.fault("kill") }},
	{"changes", "3 nodes, 100,000 counters, 1,000 calls of Envoy's a second, a deadline of 20 ms", []column{missed, checks, degraded, slowest}, (*lineup).changes},
	{"freeze", "one of three nodes freezes, a deadline of 20 ms", []column{missed, checks, degraded, excess}, (*lineup).freeze},
	{"overload-1", "1 node, 100 checks a call, a deadline of 20 ms", overloadColumns, func(l *lineup) []entrant { return l.overload(1) }},
	{"overload-3", "3 nodes, 100 checks a call, a deadline of 20 ms", overloadColumns, func(l *lineup) []entrant { return l.overload(3) }},
	{"saving", "3 nodes, 8 callers, 100 checks a call", speedColumns, (*lineup).saving},
	{"restart", "three nodes stop, and start again", []column{readyIn}, (*lineup).restart},
	{"memory", "1 node with idle counters", []column{residentMiB, bytesPerKey}, (*lineup).memory},
	{"growth", "50,000 checks a second, 100 a call", []column{cpu, p99}, func(l *lineup) []entrant { return l.growth(50_000, 100) }},
	{"idle", "one check a second", []column{kilobytesPerNode, corePerNode}, func(l *lineup) []entrant { return l.growth(1, 1) }},
}

func named(name string, config loadtest.Config) entrant { return entrant{name: name, config: config} }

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
	list := []entrant{named("floor", l.floor()), named("weir rls", rls), named("weir "+native.API, native), named("gubernator", l.gubernator(nodes, roomy))}
	for _, name := range slices.Sorted(maps.Keys(l.rlsServers)) {
		if c := l.base; nodes == 1 {
			c.Targets, c.API, c.Domain = []string{l.rlsServers[name]}, driver.RLS.Name, domain
			list = append(list, named(name, c))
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
		named("redis_rate, 64 callers", redis(64)), named("weir, 64 callers", few),
		named("redis_rate, 1024 callers", redis(1024)), named("weir, 1024 callers", many),
	}
}

// fixedRate runs longer than the others. A node's heap grows for the 5 seconds that receipts
// last, and a p99 needs a run with several collections in it.
func (l *lineup) fixedRate() []entrant {
	long := *l
	long.base.Warmup, long.base.Duration = 5*time.Second, 8*time.Second
	floor, weir := long.floor(), long.weir(3, driver.Stream.Name)
	floor.Rate, floor.Batch, weir.Rate = 50_000, 50, 50_000
	hot := weir
	hot.Traffic, hot.HotShare = "hot", 0.2
	return []entrant{named("floor, calls of 50", floor), named("weir, 3 nodes", weir), named("weir, a fifth on one key", hot)}
}

func (l *lineup) oneKey() []entrant {
	hot := l.weir(1, driver.Stream.Name)
	hot.Traffic, hot.HotShare = "hot", 1
	return []entrant{named("weir, spread", l.weir(1, driver.Stream.Name)), named("weir, one key", hot)}
}

// fault sends a load that every entrant can keep up with.
func (l *lineup) fault(name string) []entrant {
	list := []entrant{named("weir", l.weir(3, driver.Unary.Name)), named("gubernator", l.gubernator(3, tight))}
	for i := range list {
		c := &list[i].config
		c.Faults, c.FaultFor, c.Rate, c.Batch, c.Warmup = []string{name}, time.Second, 1000, 1, 0
		c.PolicyFile, c.ServeArgs, list[i].once = l.files.tight, nil, true
	}
	return list
}

// Package loadtest puts a rate limiter under load, does to it what befalls
// servers, and holds what it answered against what weir promises. It is no API:
// it serves weir loadtest, and the comparison in loadtest/peers.
package loadtest

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir-limiter/weir/loadtest/internal/driver"
	"github.com/weir-limiter/weir/loadtest/internal/fleet"
	"github.com/weir-limiter/weir/loadtest/internal/load"
	"github.com/weir-limiter/weir/loadtest/internal/trace"
)

// Limits on a Config.
const (
	maxClients = 50_000_000
	maxRate    = 100_000_000
	maxCallers = 100_000
)

// Config describes a run. Errors name its fields by the flags of weir loadtest.
type Config struct {
	// Targets are the host:ports of running nodes. They are reached over TLS, unless that is nil.
	Targets []string
	TLS     *tls.Config

	// Spawn is the number of nodes to run as local processes of Binary, in each of Regions.
	Spawn, Regions int
	Binary         string
	// ServeArgs are further arguments of weir serve.
	ServeArgs []string
	// LinkDelay is added each way between regions or, without them, between nodes.
	LinkDelay time.Duration
	// Preload is the number of idle counters to create first.
	Preload int
	// PolicyFile is what spawned nodes get, or what the targets are known to have.
	PolicyFile string

	// API is stream, unary, batch, rls or http.
	API string
	// Domain, if set, makes the API rls call that domain of any RLS server.
	Domain string
	// Batch and Callers are the checks in a call and the calls outstanding. At 0, they suit the API.
	Batch, Callers int
	// Rate is in checks a second. At 0, each caller sends again as soon as it is answered.
	Rate float64
	// Duration is how long the load lasts, after Warmup. With a Trace it may be 0.
	Duration, Warmup time.Duration
	// Deadline, if set, is how long after it was due a call is given up, and counts as missed.
	Deadline time.Duration

	Clients int
	// Traffic is uniform, zipf or hot. In the last, one client sends HotShare of all checks.
	Traffic  string
	HotShare float64
	Seed     uint64
	// Reserve, if set, makes each check a reservation that is committed after so long.
	Reserve time.Duration
	// Trace, if it has files, is sent once in place of generated checks.
	Trace []trace.Input

	// Faults are run one after the other, each under a load of Duration or until it has settled.
	Faults []string
	// FaultFor is how long a node stays frozen or cut off.
	FaultFor time.Duration
	// Soak repeats the faults for this long, on ever new clients.
	Soak time.Duration
	// FindRate, if set, is a p99. The run then looks for the highest rate that holds it.
	FindRate time.Duration

	// Other, if set, is tested in weir's place. Only this repository's comparison can make one.
	Other *Other
}

// Other is another rate limiter.
type Other struct {
	Product fleet.Product
	// API must take batches if there are faults.
	API driver.API
}

// settings is a valid Config, with its names looked up and its defaults filled in.
type settings struct {
	Config
	api    driver.API
	mix    load.Mix
	faults []*fault
}

func (c Config) settings() (s settings, err error) {
	s.Config = c
	if c.Soak > 0 && len(c.Faults) == 0 {
		s.Faults = soakFaults(c)
	}
	err = cmp.Or(s.checkRanges(), s.checkCombinations(), s.chooseAPI(), s.chooseMix(), s.chooseFaults())
	return s, err
}

// refusal is a complaint about a Config, and whether it applies.
type refusal struct {
	applies bool
	message string
}

func firstRefusal(refusals []refusal) error {
	if i := slices.IndexFunc(refusals, func(r refusal) bool { return r.applies }); i >= 0 {
		return errors.New(refusals[i].message)
	}
	return nil
}

func (s *settings) checkRanges() error {
	return firstRefusal([]refusal{
		{s.Spawn < 0 || s.Spawn > fleet.MaxNodes, "--spawn must be between 1 and 100"},
		{s.Regions < 0 || s.Regions > fleet.MaxNodes || s.Spawn*s.Regions > fleet.MaxNodes, "--regions must be positive, and make at most 100 nodes with --spawn"},
		{!(s.Rate >= 0 && s.Rate <= maxRate), "--rate must be between 0 and 100,000,000"},
		{s.Duration < 0 || s.Duration == 0 && s.Trace == nil, "--duration must be positive"},
		{s.Clients < 1 || s.Clients > maxClients, "--clients must be between 1 and 50,000,000"},
		{s.Preload < 0 || s.Preload > maxClients, "--preload must be between 0 and 50,000,000"},
		{s.Callers < 0 || s.Callers > maxCallers, "--callers must be between 1 and 100,000"},
		{s.LinkDelay < 0 || s.LinkDelay > time.Second, "--link-delay must be between 0 and 1s"},
		{s.Reserve < 0 || s.Reserve > load.MaxHold, "--reserve must be between 0 and 30s"},
		{s.Deadline < 0 || s.Deadline > load.Timeout, "--deadline must be between 0 and 5s"},
		{s.Warmup < 0, "--warmup must not be negative"},
		{s.FaultFor <= 0 && len(s.Faults) > 0, "--fault-for must be positive"},
		{s.Soak < 0, "--soak must not be negative"},
		{s.FindRate < 0, "--find-rate must not be negative"},
	})
}

func (s *settings) checkCombinations() error {
	spawned, faulty := s.Spawn > 0, len(s.Faults) > 0
	return firstRefusal([]refusal{
		{spawned == (len(s.Targets) > 0), "give either --targets, to call running nodes, or --spawn, to start some"},
		{!spawned && (faulty || s.Regions > 0 || s.LinkDelay > 0 || s.Preload > 0 || len(s.ServeArgs) > 0),
			"--fault, --soak, --regions, --link-delay, --preload and --serve-arg need --spawn"},
		{faulty && s.overridesPolicies(), "faults are judged by the policies, so give those with --policies and not --serve-arg"},
		{spawned && s.TLS != nil, "TLS is for --targets; spawned nodes listen on loopback without it"},
		{s.Trace != nil && (faulty || s.FindRate > 0 || s.Warmup > 0 || s.Domain != ""),
			"--trace is sent once as it is, so not with --fault, --soak, --find-rate, --warmup or --domain"},
		{s.Reserve > 0 && (faulty || s.Regions > 1 || s.Trace != nil || s.Deadline > 0 || strings.EqualFold(s.API, driver.RLS.Name)),
			"--reserve goes with none of --fault, --soak, --regions, --trace, --deadline and --api rls"},
		{s.Reserve > 0 && (s.overridesPolicies() || !spawned && s.PolicyFile == ""), "places are judged by the policies, so give those with --policies"},
		{s.FindRate > 0 && (faulty || s.Rate > 0 || s.Deadline > 0), "--find-rate goes with none of --rate, --deadline, --fault and --soak"},
		{s.Domain != "" && (faulty || !strings.EqualFold(s.API, driver.RLS.Name)), "--domain needs --api rls, and goes with no --fault"},
	})
}

// overridesPolicies says that spawned nodes get policies that the harness does not know.
func (s *settings) overridesPolicies() bool {
	return slices.ContainsFunc(s.ServeArgs, func(arg string) bool { return strings.HasPrefix(arg, "--policies") })
}

func (s *settings) chooseAPI() error {
	name := cmp.Or(s.API, driver.All[0].Name)
	i := slices.IndexFunc(driver.All, func(api driver.API) bool { return strings.EqualFold(api.Name, name) })
	switch {
	case s.Other != nil:
		s.api = s.Other.API
	case s.Domain != "":
		s.api = driver.RLSDomain(s.Domain)
	case i < 0:
		return fmt.Errorf("--api must be stream, unary, batch, rls or http, not %q", s.API)
	default:
		s.api = driver.All[i]
	}
	s.Batch = cmp.Or(s.Batch, s.api.Batch)
	if s.Batch < 1 || s.Batch > max(1, s.api.MaxBatch) {
		return errors.New("--batch must be between 1 and 1,000, and more than 1 needs --api batch or --domain")
	}
	return nil
}

func (s *settings) chooseMix() error {
	switch strings.ToLower(s.Traffic) {
	case "", "uniform":
	case "zipf":
		s.mix.Zipf = true
	case "hot":
		s.mix.HotShare = s.HotShare
		if !(s.HotShare > 0 && s.HotShare <= 1) {
			return errors.New("--hot-share must be above 0, and at most 1")
		}
	default:
		return fmt.Errorf("--traffic must be uniform, zipf or hot, not %q", s.Traffic)
	}
	return nil
}

func (s *settings) chooseFaults() error {
	for _, name := range s.Faults {
		named, err := faultsNamed(name)
		if err != nil {
			return err
		}
		s.faults = append(s.faults, named...)
	}
	for _, f := range s.faults {
		switch {
		case s.Spawn < f.minNodes:
			return fmt.Errorf("--fault %s needs --spawn %d or more", f.name, f.minNodes)
		case s.Regions < f.minRegions:
			return fmt.Errorf("--fault %s needs --regions %d or more", f.name, f.minRegions)
		case f.lasting != nil && (s.Regions > 1 || s.Soak > 0):
			return fmt.Errorf("--fault %s lasts, so it goes with neither --regions nor --soak", f.name)
		case f.lasting == fullMemory && s.PolicyFile != "":
			return fmt.Errorf("--fault %s needs the built-in policies, so it goes with no --policies", f.name)
		}
	}
	return nil
}

// callersPerNode spreads a closed loop's callers over the nodes. At a fixed
// rate they are only a bound, which any one node may need.
func (s *settings) callersPerNode(rate float64, nodes int) int {
	if rate > 0 && s.Callers == 0 {
		return s.api.MaxCallers
	}
	return (cmp.Or(s.Callers, s.api.Callers) + nodes - 1) / nodes
}

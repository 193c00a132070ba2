package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir-limiter/weir/internal/garbage"
	"github.com/weir-limiter/weir/loadtest"
)

// Defaults that depend on the kind of run.
const (
	faultRate      = 5000
	faultDuration  = 4 * time.Second
	soakDuration   = time.Minute
	searchDuration = 3 * time.Second
	// A soak that is too short for this many faults of soakDuration gets shorter ones.
	soakLeastFaults = 5
)

type loadtestOptions struct {
	config loadtest.Config
	traces []string
	report string
	tls    tlsFlags
	asJSON bool
}

func newLoadtestCommand() *cobra.Command {
	var o loadtestOptions
	cmd := &cobra.Command{
		Use:   "loadtest (--spawn N | --targets A,...)",
		Short: "Put nodes under load and through faults, and count over-admissions",
		Long: `Put nodes under load and through faults, and count what they admit beyond the limits.

The exit status is 1 if a promise was broken, and the spawned nodes' logs are then kept.
It is 3 if a target did not answer at the start. Ctrl-C ends a run with the figures so far.
Without a fault, the promise is that nothing is over-admitted, no call fails and none is
left to on_failure. Admissions are held against the policies if those are known, which
they are for spawned nodes and with --policies, and else against the nodes' own denials.

At a fixed rate, latency runs from when a check was due, so a stall cannot hide. A call
that is not sent within 5 seconds, or not answered within 6, is an error. At rate 0 each
caller waits for its answer, so read that run for throughput and not for latency.

With --deadline, a check that gets no answer in time is counted as missed. That breaks no
promise, unless all are. One that an overloaded node refuses in time is an error. Every API
but http tells the nodes of the deadline. Over rls a whole call is marked as degraded, so
with --batch that count is an upper bound.

With --reserve, a reserve and its commit count as one check, with the reserve's latency.
Places that are held at once beyond an in_flight limit are over-admitted, and a commit that
finds no open reservation is an error. Without --policies, each client has two places.

In a soak, each Go client knows all nodes, and sends a call again when its node fails.

Without --policies, faults run under built-in ones that use all four algorithms.
Partitions, cuts, a full disk and --link-delay need Linux. Nothing needs root.

A lasting fault gets new nodes, and is never mended. Each of them must list it as a problem
within 15 seconds, unless it is a stalled log. Add +join, +leave, +kill or +freeze to put
that event on top, with what both allow. --fault pairs runs all of those, in about 4 minutes.
` + loadtest.DescribeFaults(),
		Example: `  # Three local nodes, at a fixed rate, with one client sending a fifth of it
  weir loadtest --spawn 3 --rate 50000 --traffic hot

  # Running nodes, as fast as they answer
  weir loadtest --targets 10.0.0.1,10.0.0.2 --api rls

  # Reservations that are each held for 20 ms, and compete for their places
  weir loadtest --spawn 3 --reserve 20ms --clients 100

  # How many calls Envoy would give up on, while a node joins and then one freezes
  weir loadtest --spawn 3 --api rls --deadline 20ms --rate 1000 --fault join,freeze

  # kill -9 under load
  weir loadtest --spawn 3 --fault kill --report kill.html

  # A link stays cut, and then one of its ends is killed
  weir loadtest --spawn 3 --fault cut-link+kill

  # The highest rate that holds a p99 of 2 ms
  weir loadtest --spawn 1 --find-rate 2ms`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if o.traces == nil && len(args) > 0 {
				return cobra.NoArgs(cmd, args)
			}
			o.traces = append(o.traces, args...) // as the shell expands --trace access.log*
			return o.run(cmd)
		},
	}
	flags, c := cmd.Flags(), &o.config
	flags.SortFlags = false
	flags.StringSliceVar(&c.Targets, "targets", nil, "running nodes to call in turn, as `HOST[:PORT],...`; the --tls flags are for these")
	flags.IntVar(&c.Spawn, "spawn", 0, "start `N` nodes as local processes in each region, each with a temporary data directory")
	flags.StringVar(&c.PolicyFile, "policies", "", "policy `FILE` for spawned nodes, or the one that the targets have (default: built in, for spawned nodes)")
	flags.StringVar(&c.API, "api", "stream", "`API`: stream (the Go client), unary, batch, rls or http")
	flags.Float64Var(&c.Rate, "rate", 0, "`R` checks a second; 0 is as fast as it goes (default: 0, and 5000 with faults)")
	flags.DurationVar(&c.Duration, "duration", 0, "how long to send (default: 10s; 4s for each fault, 1m in a soak, or a fifth of a shorter one; 3s for each rate of a search; all of a trace)")
	flags.DurationVar(&c.Warmup, "warmup", 0, "how long to send before measuring")
	flags.DurationVar(&c.Deadline, "deadline", 0, "give a call up this long after it was due, as Envoy does after 20ms, and count it as missed")
	flags.IntVar(&c.Clients, "clients", 10_000, "`N` made-up clients, new in each run, on the resource / in the dimension user")
	flags.StringVar(&c.Traffic, "traffic", "uniform", "`MIX` of clients: uniform, zipf (exponent 1.1), or hot for one client with --hot-share")
	flags.Float64Var(&c.HotShare, "hot-share", 0.2, "the hot client's `SHARE` of all checks; implies --traffic hot")
	flags.Uint64Var(&c.Seed, "seed", 1, "`SEED` of the order in which clients send")
	flags.DurationVar(&c.Reserve, "reserve", 0, "make each check a reservation, and commit it after this long")
	flags.StringArrayVar(&o.traces, "trace", nil, "send the checks of a `TRACE` once, at --rate and ignoring expect; they spend real quotas; several files are merged by time")
	flags.IntVar(&c.Callers, "callers", 0, "at most `N` calls outstanding over all nodes (default: 1024 for stream, 8 for batch, else 64; at a fixed rate, as many as needed)")
	flags.IntVar(&c.Batch, "batch", 0, "`N` checks in a call, with --api batch or --domain (default: 100 for batch, else 1)")
	flags.StringVar(&c.Domain, "domain", "", "with --api rls, call this `DOMAIN` of any RLS server, with one descriptor client_id for each check")
	flags.DurationVar(&c.FindRate, "find-rate", 0, "measure the peak, then bisect in six steps for the highest rate that holds this `P99`")
	flags.StringSliceVar(&c.Faults, "fault", nil, "`FAULT,...` from the tables above, LASTING+EVENT or pairs, run one after the other under load")
	flags.DurationVar(&c.FaultFor, "fault-for", 8*time.Second, "how long a node stays frozen or cut off")
	flags.DurationVar(&c.Soak, "soak", 0, "repeat the faults for this long, each at least once and on new clients, and sample the nodes after each; without --fault, those that leave the first node running")
	flags.IntVar(&c.Regions, "regions", 0, "spawn `N` regions, all of which every client calls")
	flags.DurationVar(&c.LinkDelay, "link-delay", 0, "delay each way between regions or, without them, between nodes")
	flags.IntVar(&c.Preload, "preload", 0, "create `N` idle counters first")
	flags.StringArrayVar(&c.ServeArgs, "serve-arg", nil, "an `ARG` for each spawned node, such as --serve-arg=--no-data; repeatable; policies given so are unknown to the audit, which saves its CPU")
	flags.StringVar(&o.report, "report", "", "write a self-contained HTML page with plots to `FILE`")
	o.tls.add(flags)
	jsonFlag(cmd.Flags(), &o.asJSON)
	return cmd
}

func (o *loadtestOptions) run(cmd *cobra.Command) error {
	if err := o.complete(cmd); err != nil {
		return err
	}
	var files inputFiles
	defer files.close()
	if err := files.open(cmd, o.traces); err != nil {
		return err
	}
	o.config.Trace = files.readers
	harness, err := loadtest.New(o.config)
	if err != nil {
		return err
	}
	ctx, cancel := interruptible(cmd.Context())
	defer cancel()
	go garbage.Pace(ctx) // a small heap would be collected so often that it showed in the latency
	stop := showProgress(cmd.ErrOrStderr(), harness.Progress)
	result, err := harness.Run(ctx)
	stop()
	switch {
	case err != nil && ctx.Err() != nil:
		return failed(errors.New("interrupted"))
	case errors.Is(err, loadtest.ErrUnreachable):
		return unreachable(err)
	case err != nil:
		return err
	}
	return o.present(cmd, result)
}

// complete fills in what depends on other flags, or on the machine.
func (o *loadtestOptions) complete(cmd *cobra.Command) (err error) {
	c, given := &o.config, cmd.Flags().Changed
	faulty := len(c.Faults) > 0 || c.Soak > 0
	if faulty && !given("rate") {
		c.Rate = faultRate
	}
	if given("hot-share") && !given("traffic") {
		c.Traffic = "hot"
	}
	switch {
	case given("duration"), o.traces != nil:
	case c.Soak > 0:
		c.Duration = min(soakDuration, max(faultDuration, c.Soak/soakLeastFaults))
	case faulty:
		c.Duration = faultDuration
	case c.FindRate > 0:
		c.Duration = searchDuration
	default:
		c.Duration = 10 * time.Second
	}
	if c.TLS, err = o.tls.config(strings.Join(c.Targets, ",")); err != nil {
		return err
	}
	port := grpcPort
	if strings.EqualFold(c.API, "http") {
		port = httpPort
	}
	for i, target := range c.Targets {
		c.Targets[i], err = completeAddr(target, port)
		if err != nil || strings.TrimSpace(target) == "" {
			return fmt.Errorf("--targets: %q is neither HOST nor HOST:PORT", target)
		}
	}
	if c.Spawn > 0 {
		c.Binary, err = os.Executable()
	}
	return err
}

func (o *loadtestOptions) present(cmd *cobra.Command, result *loadtest.Result) error {
	err := printResult(cmd.OutOrStdout(), o.asJSON, result, printLoadResult)
	if o.report != "" {
		err = errors.Join(err, loadtest.WriteReport(o.report, result))
	}
	switch {
	case err != nil:
		return err
	case len(result.Broken) > 0:
		return failed(errors.New(strings.Join(result.Broken, "\n") + prefixed("\nthe nodes' logs are in ", result.Logs)))
	case result.Interrupted && len(o.config.Faults) > 0:
		return failed(errors.New("interrupted before every fault had a verdict"))
	}
	return nil
}

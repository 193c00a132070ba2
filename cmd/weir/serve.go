package main

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/cmd/weir/internal/memory"
	"github.com/weir-limiter/weir/cmd/weir/internal/ratelimitenv"
	"github.com/weir-limiter/weir/internal/garbage"
	"github.com/weir-limiter/weir/internal/listen"
	"github.com/weir-limiter/weir/internal/logqueue"
	"github.com/weir-limiter/weir/transport/server"
)

type serveOptions struct {
	config       server.Config
	security     securityFlags
	regionPeers  []string
	envoy        envoyFlags
	maxMemory    memory.Size
	noData       bool
	asRatelimit  bool
	leaveTimeout time.Duration
	logLevel     slog.Level
	logFormat    string
}

func newServeCommand() *cobra.Command {
	var o serveOptions
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a node",
		Long: `Run a node. A changed policy file is picked up within 2 seconds; a broken one is
logged, and the last good one stays.

The log goes to standard error. It says "listening", with every address, and then "ready".
A listener with the port 0 picks a free one. The node never waits for the reader of its log.

On SIGTERM or Ctrl-C the node turns unready, hands its shards over while it goes on
answering, finishes the calls that have begun, saves, and exits 0. A second signal stops
it at once. SIGHUP is ignored, since changed files are picked up without it.`,
		Example: `  # One node, with the built-in policies
  weir serve

  # A second node on the same Linux host
  weir serve --bind 127.0.0.2 --data-dir b --join 127.0.0.1

  # A node of a cluster
  weir serve --bind 0.0.0.0 --join weir.internal --cluster-key-file cluster.key --policies policies.yaml`,
		Args: cobra.NoArgs,
		RunE: o.run,
	}
	flags, config := cmd.Flags(), &o.config
	flags.SortFlags = false
	flags.StringVar(&config.PolicyFile, "policies", "", "policy `FILE` (default: built in, 100 a minute for the tier free and by default, 1,000 for pro and premium)")
	flags.TextVar(&config.Bind, "bind", netip.MustParseAddr("127.0.0.1"), "`IP` of every listener whose own flag names no host; --admin stays on loopback unless it has credentials and TLS")
	flags.StringVar(&config.GRPC, "grpc", ":"+grpcPort, "`[HOST]:PORT` for gateways over gRPC")
	flags.StringVar(&config.HTTP, "http", ":"+httpPort, "`[HOST]:PORT` for gateways over HTTP")
	flags.StringVar(&config.Admin, "admin", ":"+adminPort, "`[HOST]:PORT` for operators")
	flags.StringVar(&config.Metrics, "metrics", "", "`[HOST]:PORT` that serves the metrics too, without TLS")
	flags.StringVar(&config.MetricsPath, "metrics-path", "/metrics", "`PATH` of the metrics on that listener")
	flags.StringVar(&config.Gossip, "gossip", ":7946", "`[HOST]:PORT` for membership, TCP and UDP")
	flags.StringVar(&config.Peer, "peer", ":"+peerPort, "`[HOST]:PORT` for forwarding and replication")
	flags.TextVar(&config.Node.Advertise, "advertise", netip.Addr{}, "`IP` where other nodes reach this one (default: the bind address, or the one that routes to --join)")
	flags.StringSliceVar(&config.Node.Join, "join", nil, "other nodes' gossip addresses, as `HOST[:PORT],...` with IPs or DNS names; retried for as long as the node runs")
	flags.DurationVar(&config.Node.BootWait, "boot-wait", cluster.DefaultBootWait, "how long a starting node waits for those in --join and those that it remembers, before it decides without them")
	flags.StringVar(&config.Node.Cluster, "cluster", "", "`NAME` of the cluster; nodes with different names never merge (default: that of the nodes it joins)")
	flags.StringVar(&config.Node.Name, "name", "", "`NAME` that fixes the node's place on the ring (default: unique, and kept in the data directory)")
	flags.StringVar(&config.Node.Zone, "zone", "", "`NAME` of the rack or availability zone; a shard's copy is kept in another, if there is one")
	flags.StringVar(&config.Node.DataDir, "data-dir", "./weir-data", "`DIR` where counters are saved")
	flags.BoolVar(&o.noData, "no-data", false, "keep nothing on disk, whatever --data-dir says")
	flags.Var(&o.maxMemory, "max-memory", "cap on counters, a `SIZE` such as 512MiB or 2GB (default: half of the least of GOMEMLIMIT, the container's limit and the host's memory)")
	flags.IntVar(&config.Node.UsageDays, "usage-days", cluster.DefaultUsageDays, "keep `N` days of usage, 800 at most; with fewer than 62, last month is not always whole")
	flags.IntVar(&config.Node.Actors, "actors", 0, "`N` goroutines own the counters, 256 at most (default: one for each core)")
	flags.DurationVar(&o.leaveTimeout, "leave-timeout", 25*time.Second, "how long a stopping node may take to hand its shards over")
	flags.DurationVar(&config.MaxConnectionAge, "max-connection-age", 10*time.Minute, "when callers are asked to connect again, so that new nodes get traffic; 0 for never")
	flags.IntVar(&config.MaxConnections, "max-connections", 10_000, "`N` open at once on each of the gRPC, HTTP and admin listeners, where a further one takes the place of an idle one, or waits; 0 for no cap")
	o.security.add(flags)
	flags.StringVar(&config.Node.Region, "region", "", "`NAME` of this node's region, which is a cluster of its own")
	flags.StringArrayVar(&o.regionPeers, "region-peer", nil, "peer addresses of another region, as `REGION=HOST[:PORT],...`; repeatable")
	o.envoy.add(flags)
	flags.StringVar(&config.Traces.Endpoint, "trace-endpoint", "", "`URL` of an OpenTelemetry collector, for OTLP over HTTP (default: no traces)")
	flags.Float64Var(&config.Traces.Share, "trace-sample", 0.001, "`SHARE` of the checks to trace, of those that come without a trace")
	flags.TextVar(&o.logLevel, "log-level", slog.LevelInfo, "`LEVEL`: debug, info, warn or error")
	flags.StringVar(&o.logFormat, "log-format", "text", "`FORMAT`: text or json")
	flags.BoolVar(&o.asRatelimit, ratelimitenv.Flag, false, "take the ports, defaults and whole environment of envoyproxy/ratelimit, as the binary does when it is started under the name ratelimit")
	ratelimitenv.MentionIn(flags)
	return cmd
}

func (o *serveOptions) run(cmd *cobra.Command, _ []string) (err error) {
	// A closed terminal, a habitual reload or a dead reader of the log would
	// otherwise end the node with no hand-over.
	signal.Ignore(syscall.SIGHUP, syscall.SIGPIPE)
	warnings, err := o.envoy.files.inherit(cmd.Flags())
	if err != nil {
		return err
	}
	config, err := o.serverConfig(cmd)
	if err != nil {
		return err
	}
	var log *logqueue.Queue
	config.Node.Logger, log = logqueue.Wrap(config.Node.Logger)
	slog.SetDefault(config.Node.Logger) // Libraries write to the standard log, past the format and the queue.
	defer func() {
		if !log.Flush() && err != nil {
			err = errors.Join(err, errReported) // Printing it would block the exit.
		}
	}()
	if o.asRatelimit && len(config.Node.Join) == 0 {
		warnings = append(warnings, countsAlone)
	}
	if stray := strayVariables(cmd.Root()); len(stray) > 0 {
		warnings = append(warnings, "ignored "+strings.Join(stray, ", ")+": weir has no such flag")
	}
	warnAtAnyLevel(cmd.Context(), config.Node.Logger, warnings)
	if config.Node.MaxMemory, err = o.limitMemory(config.Node.Logger); err != nil {
		return err
	}
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	node, err := server.Start(config)
	if err != nil {
		return nameListenerFlag(err)
	}
	go garbage.Pace(ctx) // not sooner: the heap grows while counters load, but little of it is garbage
	if err := node.Run(ctx, o.leaveTimeout); err != nil {
		return failed(err)
	}
	return nil
}

func (o *serveOptions) serverConfig(cmd *cobra.Command) (config server.Config, err error) {
	config = o.config
	config.Node.Version = version()
	config.Replicated = o.asRatelimit && inKubernetes()
	if config.Security, err = o.security.security(cmd.Flags()); err != nil {
		return config, err
	}
	if config.Node.RegionPeers, err = parseRegionPeers(o.regionPeers); err != nil {
		return config, err
	}
	switch {
	case config.Node.Region == "" && len(config.Node.RegionPeers) > 0:
		return config, errors.New("--region-peer needs --region")
	case config.Node.Actors < 0:
		return config, errors.New("--actors must not be negative")
	case config.Node.UsageDays < 1:
		return config, errors.New("--usage-days must be 1 or more")
	case o.leaveTimeout <= 0:
		return config, errors.New("--leave-timeout must be positive")
	case config.MaxConnectionAge != 0 && config.MaxConnectionAge < time.Second:
		return config, errors.New("--max-connection-age must be 1s or more, or 0 for never")
	case config.MaxConnections < 0:
		return config, errors.New("--max-connections must not be negative")
	case !strings.HasPrefix(config.MetricsPath, "/"):
		return config, errors.New("--metrics-path must start with a slash")
	case o.noData:
		config.Node.DataDir = ""
	case config.Node.DataDir == "":
		return config, errors.New("--data-dir must not be empty; use --no-data to keep nothing on disk")
	}
	config.Node.Join = strings.Fields(strings.Join(config.Node.Join, " "))

	logs, level := cmd.ErrOrStderr(), &slog.HandlerOptions{Level: o.logLevel}
	switch strings.ToLower(o.logFormat) {
	case "text":
		config.Node.Logger = slog.New(slog.NewTextHandler(logs, level))
	case "json":
		config.Node.Logger = slog.New(slog.NewJSONHandler(logs, level))
	default:
		return config, fmt.Errorf("--log-format must be text or json, not %q", o.logFormat)
	}
	config.Envoy, err = o.envoy.resolve()
	return config, err
}

// limitMemory sets Go's memory limit, and returns the cap on counters.
func (o *serveOptions) limitMemory(logger *slog.Logger) (int64, error) {
	budget, err := memory.Apply(o.maxMemory)
	if err != nil {
		return 0, err
	}
	logger.Info("starting", "version", version(), "max_memory", budget.Counters.String(), "go_memory_limit", budget.GoLimit.String())
	if budget.Counters > budget.Available/4*3 {
		logger.Warn("--max-memory leaves the process too little room", "available", budget.Available.String())
	}
	return int64(budget.Counters), nil
}

// nameListenerFlag says which flag would mend a listener's error.
func nameListenerFlag(err error) error {
	failure, ok := errors.AsType[*listen.Error](err)
	switch {
	case !ok:
		return err
	case errors.Is(err, syscall.EADDRINUSE):
		return fmt.Errorf("%w; choose another port with --%s, or another address with --bind", failure.Err, failure.Listener)
	case errors.Is(err, syscall.EADDRNOTAVAIL):
		return fmt.Errorf("%w; --bind and --%s take an address of this host", failure.Err, failure.Listener)
	}
	return fmt.Errorf("--%s: %w", failure.Listener, failure.Err)
}

// parseRegionPeers also takes several regions in one value, as an environment variable has to give them.
func parseRegionPeers(values []string) (map[string][]string, error) {
	peers := map[string][]string{}
	for _, value := range values {
		region := ""
		for addr := range strings.FieldsSeq(strings.NewReplacer(",", " ", ";", " ").Replace(value)) {
			if name, rest, named := strings.Cut(addr, "="); named {
				region, addr = name, rest
			}
			if region == "" || addr == "" {
				return nil, fmt.Errorf("--region-peer must look like eu=10.1.0.5,10.1.0.6:%s, not %q", peerPort, value)
			}
			if _, _, err := net.SplitHostPort(addr); err != nil {
				addr = net.JoinHostPort(strings.Trim(addr, "[]"), peerPort)
			}
			peers[region] = append(peers[region], addr)
		}
	}
	return peers, nil
}

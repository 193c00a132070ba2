package loadtest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/weir-limiter/weir/internal/wait"
	"github.com/weir-limiter/weir/loadtest/internal/audit"
	"github.com/weir-limiter/weir/loadtest/internal/fleet"
	"github.com/weir-limiter/weir/loadtest/internal/load"
	"github.com/weir-limiter/weir/policy"
)

// ErrUnreachable means that a node did not answer before the load began.
var ErrUnreachable = errors.New("no answer")

// Harness makes one run.
type Harness struct {
	settings
	// policies is nil if what the nodes enforce is not known.
	policies *policy.Set
	// prefix starts every made-up client id, so that each run meets full quotas.
	prefix string
	dir    string
	fleet  *fleet.Fleet // nil with targets

	total  *load.Recorder
	result Result
	stage  atomic.Pointer[stage]
}

// New checks a configuration, and reads its policy file.
func New(config Config) (*Harness, error) {
	s, err := config.settings()
	if err != nil {
		return nil, err
	}
	h := &Harness{settings: s, prefix: fmt.Sprintf("loadtest-%06x-", rand.Uint32()>>8)}
	switch {
	case s.PolicyFile != "":
		h.policies, err = policy.Load(s.PolicyFile)
	case h.ownPolicies():
		h.policies, err = policy.Parse("the load test's policies", h.ownPolicyFile())
	case s.Spawn > 0 && s.Other == nil:
		h.policies = policy.Builtin()
	}
	if s.Domain != "" || s.overridesPolicies() {
		h.policies = nil
	}
	h.enter("starting", nil)
	return h, err
}

// Run sends the load, and ends every process that it started. A broken promise
// is no error: the result lists it. When ctx ends, the result holds what there
// was until then.
func (h *Harness) Run(ctx context.Context) (*Result, error) {
	h.result = Result{API: h.api.Name, Rate: h.Rate, DeadlineMs: milliseconds(h.Deadline), Audit: "denials"}
	if h.policies != nil {
		h.result.Audit = "policies"
	}
	if h.Spawn > 0 {
		defer h.cleanUp()
		if err := h.spawn(ctx); err != nil {
			return nil, err
		}
	}
	if err := h.load(ctx); err != nil {
		return nil, err
	}
	if h.fleet != nil {
		h.result.Nodes = h.sampleNodes(ctx)
		if err := h.fleet.Sound(); err != nil && len(h.result.Broken) == 0 {
			h.result.Broken = append(h.result.Broken, err.Error())
		}
	}
	h.result.Interrupted = ctx.Err() != nil
	h.result.summarize(h.total)
	return &h.result, nil
}

func (h *Harness) load(ctx context.Context) error {
	if h.Warmup > 0 {
		if _, err := h.steadyRound(ctx, "warming up", h.Rate, h.Warmup); err != nil {
			return err
		}
	}
	h.total = load.NewRecorder(nil)
	switch {
	case len(h.faults) > 0:
		return h.runFaults(ctx)
	case h.FindRate > 0:
		return h.findRate(ctx)
	}
	r, err := h.steadyRound(ctx, "sending", h.Rate, h.Duration)
	if err == nil {
		h.count(r)
		h.result.Broken = r.broken(steadyPromise)
	}
	return err
}

// count adds a finished round to the result.
func (h *Harness) count(r *round) {
	h.total.Merge(r.recorder)
	h.result.add(r)
}

func (h *Harness) spawn(ctx context.Context) (err error) {
	if h.dir, err = os.MkdirTemp("", "weir-loadtest-"); err != nil {
		return err
	}
	var lasting *fault
	if len(h.faults) > 0 {
		lasting = h.faults[0].lasting
	}
	return h.launch(ctx, lasting)
}

// launch replaces the fleet with a new one that suits a lasting fault, or none. The logs go on.
func (h *Harness) launch(ctx context.Context, lasting *fault) error {
	h.enter("starting", nil)
	h.disband()
	product, err := h.product(lasting)
	if err != nil {
		return err
	}
	config := fleet.Config{
		Product: product, Dir: h.dir, Size: h.Spawn, Regions: h.Regions, LinkDelay: h.LinkDelay,
		Relays:  h.LinkDelay > 0 || slices.ContainsFunc(h.faults, func(f *fault) bool { return f.cuts }),
		Timeout: 90*time.Second + time.Duration(h.Preload)*20*time.Microsecond,
	}
	if lasting == zoneLoss {
		config.Zones = zones
	}
	h.fleet, err = fleet.Launch(ctx, config)
	if err == nil && h.Preload > 0 {
		err = h.preload(ctx)
	}
	if err == nil {
		err = h.awaitRegions(ctx)
	}
	return err
}

// reservePolicies has so few places that even uniform traffic meets the limit.
const reservePolicies = `
default: places
policies:
  - name: places
    limits:
      - {name: running, algorithm: in_flight, max_requests: 2}
      - {name: calls, algorithm: sliding_counter, max_requests: 1000000, window: 1m}
`

// ownPolicies says that the run needs other policies than the built-in ones, and was given none.
func (h *Harness) ownPolicies() bool {
	return h.PolicyFile == "" && (len(h.faults) > 0 || h.Reserve > 0)
}

func (h *Harness) ownPolicyFile() []byte {
	if h.Reserve > 0 {
		return []byte(reservePolicies)
	}
	return h.faultPolicies()
}

func (h *Harness) product(lasting *fault) (fleet.Product, error) {
	if h.Other != nil {
		return h.Other.Product, nil
	}
	file := h.PolicyFile
	if h.ownPolicies() {
		file = filepath.Join(h.dir, "policies.yaml")
		if err := os.WriteFile(file, h.ownPolicyFile(), 0o600); err != nil {
			return nil, err
		}
	}
	args := h.ServeArgs
	if file != "" {
		args = append([]string{"--policies", file}, args...)
	}
	if lasting == fullMemory {
		args = append([]string{"--max-memory", strconv.Itoa(h.memoryCap())}, args...)
	}
	return fleet.Weir{Binary: h.Binary, Args: args, Impaired: lasting != nil}, nil
}

func (h *Harness) preload(ctx context.Context) error {
	h.enter("preloading", nil)
	err := h.withBatches(h.fleet.InRegion(h.fleet.Members[0].Region), func(conns []load.Conn) error {
		return load.NewRecorder(audit.NewDenials(0)).Spend(ctx, conns, load.NewClients("idle", h.Preload, shape("idle")), 1)
	})
	if err != nil {
		return fmt.Errorf("preloading: %w", err)
	}
	_, err = h.fleet.Settle(ctx)
	return err
}

// disband ends the nodes, and removes their data.
func (h *Harness) disband() {
	if h.fleet == nil {
		return
	}
	_ = h.fleet.Close() // Only the closing of a socket can fail.
	for _, node := range append([]*fleet.Node{h.fleet.Spare}, h.fleet.Members...) {
		_ = os.RemoveAll(node.Dir) // What stays behind is in the system's temporary directory.
	}
	h.fleet = nil
}

// cleanUp leaves nothing but the logs of a run that broke a promise.
func (h *Harness) cleanUp() {
	h.disband()
	if len(h.result.Broken) > 0 {
		h.result.Logs = h.dir
		return
	}
	_ = os.RemoveAll(h.dir) // What stays behind is in the system's temporary directory.
}

func (h *Harness) sampleNodes(ctx context.Context) (samples []NodeSample) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), load.Timeout)
	defer cancel()
	for _, node := range h.fleet.Running() {
		sample := NodeSample{Name: node.Name, ResidentBytes: node.ResidentBytes(), DiskBytes: node.DiskBytes()}
		if h.Other == nil {
			status, _ := fleet.Status(ctx, node) // A node that does not answer shows no counters.
			sample.Counters, sample.Goroutines = status.Counters, fleet.Goroutines(ctx, node)
		}
		samples = append(samples, sample)
	}
	return samples
}

// stage is what a run is doing.
type stage struct {
	name     string
	recorder *load.Recorder // nil without load
}

func (h *Harness) enter(name string, recorder *load.Recorder) { h.stage.Store(&stage{name, recorder}) }

// Progress describes the run in one line. Any goroutine may call it.
func (h *Harness) Progress() string {
	s := h.stage.Load()
	if s.recorder == nil {
		return s.name
	}
	counts, timeline := s.recorder.Counts(), s.recorder.Timeline()
	var rate float64
	if n := len(timeline.Moments); n > 1 {
		recent := timeline.Moments[max(0, n-6) : n-1]
		for _, moment := range recent {
			rate += float64(moment.Answered) / timeline.Step.Seconds() / float64(len(recent))
		}
	}
	return fmt.Sprintf("%s  %.0fs  %.0f/s  p99 %.2f ms  allowed %d  denied %d  errors %d", s.name,
		time.Since(s.recorder.Started()).Seconds(), rate, milliseconds(s.recorder.Latency(99)), counts.Allowed, counts.Denied, counts.Errors)
}

// pause waits, or returns ctx's error.
func pause(ctx context.Context, d time.Duration) error {
	wait.Sleep(ctx, d)
	return ctx.Err()
}

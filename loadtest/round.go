package loadtest

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/weir-limiter/weir/loadtest/internal/audit"
	"github.com/weir-limiter/weir/loadtest/internal/driver"
	"github.com/weir-limiter/weir/loadtest/internal/fleet"
	"github.com/weir-limiter/weir/loadtest/internal/load"
	"github.com/weir-limiter/weir/policy"
)

// How far a node's clock may be from the harness's: on this host by rounding,
// and elsewhere by the skew that weir allows.
const localSlackMs, remoteSlackMs = 2, 250

// round is one stretch of load, with an audit of its own.
type round struct {
	*Harness
	auditor   audit.Auditor
	ledger    *audit.Ledger // the auditor, if the policies are known
	recorder  *load.Recorder
	generator *load.Generator
	conns     []load.Conn
	lanes     map[string]*load.Lane // by address

	took     time.Duration
	used     fleet.Usage
	findings audit.Findings
}

func (h *Harness) newRound(ctx context.Context, source load.Source, rate float64, duration time.Duration) *round {
	r := &round{Harness: h, lanes: map[string]*load.Lane{}}
	slackMs := int64(remoteSlackMs)
	if h.fleet != nil {
		slackMs = localSlackMs
	}
	if h.policies == nil {
		r.auditor = audit.NewDenials(slackMs)
	} else {
		now := time.Now().UnixMilli()
		r.ledger = audit.NewLedger(func(q policy.Query) policy.Match { return resolve(h.policies, q, now) }, slackMs, load.LongestCall.Milliseconds())
		r.ledger.UseRules(h.policies)
		r.auditor = r.ledger
	}
	var reserving *load.Reserving
	if h.Reserve > 0 {
		r.ledger.AuditReserves()
		reserving = &load.Reserving{Hold: h.Reserve, Release: r.ledger.Release}
	}
	r.recorder = load.NewRecorder(r.auditor)
	r.generator = load.New(ctx, load.Config{
		Source: source, Recorder: r.recorder, Rate: rate, Duration: duration, Deadline: h.Deadline,
		Batch: h.Batch, Callers: h.callersPerNode(rate, len(h.addrs())), Reserving: reserving,
	})
	return r
}

// resolve gives each policy the limits that the client has under it.
func resolve(policies *policy.Set, q policy.Query, nowMs int64) policy.Match {
	tailor := func(m *policy.Match) {
		var own []policy.Limit
		if m.Policy != nil && len(policies.LimitsOf(m.Policy, q.ClientID, nowMs, &own)) == len(own) {
			m.Policy = new(*m.Policy)
			m.Policy.Limits = own
		}
	}
	match := policies.Resolve(q, nowMs)
	tailor(&match)
	for i := range match.Others {
		tailor(&match.Others[i])
	}
	return match
}

// addrs lists where load can go now.
func (h *Harness) addrs() []string {
	if h.fleet == nil {
		return h.Targets
	}
	var addrs []string
	for _, node := range h.fleet.Running() {
		addrs = append(addrs, h.addrOf(node))
	}
	return addrs
}

func (h *Harness) addrOf(node *fleet.Node) string {
	if h.api.HTTP {
		return node.HTTP().String()
	}
	return node.GRPC().String()
}

// dial lets the clients of a soak fall back on the other nodes, as a gateway's would.
func (h *Harness) dial(addr string) (load.Conn, error) {
	if h.Soak == 0 || h.api.DialAny == nil {
		return h.api.Dial(addr, h.TLS)
	}
	others := slices.DeleteFunc(h.addrs(), func(other string) bool { return other == addr })
	return h.api.DialAny(append([]string{addr}, others...))
}

// connect returns a lane to a node that has answered.
func (r *round) connect(ctx context.Context, addr string) (*load.Lane, error) {
	conn, err := r.dial(addr)
	if err != nil {
		return nil, err
	}
	r.conns = append(r.conns, conn)
	ctx, cancel := context.WithTimeout(ctx, load.Timeout)
	defer cancel()
	if err := driver.Probe(ctx, conn); err != nil {
		return nil, fmt.Errorf("%w from %s: %w", ErrUnreachable, addr, err)
	}
	r.lanes[addr] = load.NewLane(conn)
	return r.lanes[addr], nil
}

// send runs the load on all nodes. If there is a script, that runs beside it and ends it.
func (r *round) send(ctx context.Context, script func()) error {
	defer func() {
		for _, conn := range r.conns {
			_ = conn.Close() // Every call has ended.
		}
	}()
	var lanes []*load.Lane
	for _, addr := range r.addrs() {
		lane, err := r.connect(ctx, addr)
		if err != nil {
			return err
		}
		lanes = append(lanes, lane)
	}
	r.allowLag(math.MaxInt64)
	before := r.usage()
	var err error
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		r.took, err = r.generator.Run(lanes...)
	}()
	if script != nil {
		script()
		r.generator.Stop()
	}
	<-sent
	after := r.usage()
	r.used = fleet.Usage{CPU: after.CPU - before.CPU, LoopbackBytes: after.LoopbackBytes - before.LoopbackBytes}
	r.allowLag(r.recorder.UnixMs())
	return err
}

func (h *Harness) usage() fleet.Usage {
	if h.fleet == nil {
		return fleet.Usage{}
	}
	return h.fleet.Usage()
}

// steadyRound sends the trace, or generated checks, with no fault.
func (h *Harness) steadyRound(ctx context.Context, stage string, rate float64, duration time.Duration) (*round, error) {
	var recorded traceSource
	source := recorded.next
	if h.Trace == nil {
		source = load.Traffic(h.Seed, h.mix, load.NewClients(h.prefix, h.Clients, shape("")))
	} else if err := recorded.open(h.Trace, cmp.Or(h.policies, policy.Builtin()).Gateway()); err != nil {
		return nil, fmt.Errorf("--trace: %w", err)
	}
	r := h.newRound(ctx, source, rate, duration)
	h.enter(stage, r.recorder)
	if err := r.send(ctx, nil); err != nil {
		return nil, err
	}
	r.findings = r.auditor.Finish()
	h.result.SkippedLines, h.result.FirstSkipped = recorded.skipped, recorded.firstSkipped
	return r, recorded.failure()
}

// withBatches lends out a connection that takes batches to each of the nodes.
func (h *Harness) withBatches(nodes []*fleet.Node, use func([]load.Conn) error) error {
	api := driver.Batch
	if h.Other != nil {
		api = h.Other.API
	}
	var conns []load.Conn
	for _, node := range nodes {
		conn, err := api.Dial(node.GRPC().String(), nil)
		if err != nil {
			return err
		}
		defer conn.Close() //nolint:errcheck // Every call has ended by then.
		conns = append(conns, conn)
	}
	return use(conns)
}

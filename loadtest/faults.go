package loadtest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir-limiter/weir/loadtest/internal/fleet"
)

// How much of its last admissions a killed node may take with it, by the promises.
const (
	replicationLag = 50 * time.Millisecond
	savingLag      = time.Second
)

// fault is something that befalls a cluster, and what is promised for it.
type fault struct {
	// what says what happens, for the help.
	name, what           string
	minNodes, minRegions int
	// cuts says that it needs relays between the nodes.
	cuts bool
	// problem is the kind that the nodes must report while it lasts, if there is one.
	problem string
	// lasting is the entry of lastingFaults that it begins with, if any.
	lasting *fault
	promise promise
	// inject returns once the fleet has settled again.
	inject func(*trial, context.Context) error
}

var faults = []*fault{
	{name: "join", what: "one more node starts", promise: steadyPromise, inject: (*trial).join},
	{name: "leave", what: "a node gets SIGTERM, and must exit 0", minNodes: 2, promise: steadyPromise, inject: (*trial).leave},
	{name: "rolling", what: "each node in turn gets SIGTERM, and starts again", minNodes: 2, promise: steadyPromise, inject: (*trial).rolling},
	{name: "kill", what: "a node gets kill -9", minNodes: 2, inject: (*trial).kill,
		promise: promise{extra: "what the node admitted in its last 50 ms"}},
	{name: "freeze", what: "a node gets SIGSTOP for --fault-for", minNodes: 2, inject: (*trial).freeze,
		promise: promise{extra: "one more quota", longestWait: time.Second}},
	{name: "partition", what: "a node is cut off for --fault-for, under load", minNodes: 2, cuts: true, inject: (*trial).partition,
		promise: promise{extra: "one more quota", longestWait: time.Second, onFailure: true}},
	{name: "restart", what: "all get SIGTERM at once, and start again", inject: (*trial).restart,
		promise: promise{extra: "nothing", outage: true, onFailure: true}},
	{name: "crash", what: "all get kill -9, and start again", inject: (*trial).crash,
		promise: promise{extra: "what the nodes admitted in their last second", outage: true, onFailure: true}},
	{name: "region-loss", what: "all nodes of a region get kill -9", minRegions: 2, inject: (*trial).regionLoss,
		promise: promise{extra: "what the region admitted within the lag"}},
	{name: "link-cut", what: "a region is cut off for --fault-for", minRegions: 2, cuts: true, inject: (*trial).linkCut,
		promise: promise{extra: "one more quota"}},
}

// DescribeFaults is a table of what Config.Faults may hold, for a command's help.
func DescribeFaults() string {
	const row = "  %-12s %-49s %s\n"
	var table strings.Builder
	section := func(title string, faults []*fault) {
		fmt.Fprintf(&table, "\n"+row, title, "WHAT HAPPENS", "A CLIENT MAY GAIN")
		for _, f := range faults {
			fmt.Fprintf(&table, row, f.name, f.what, f.promise.extra)
		}
	}
	section("FAULT", faults)
	section("LASTING", lastingFaults)
	return table.String()
}

// faultsNamed returns the trials that one entry of Config.Faults stands for.
func faultsNamed(name string) ([]*fault, error) {
	alone, pairs := lastingTrials()
	singles := slices.Concat(faults, alone)
	plain := strings.ToLower(strings.ReplaceAll(name, " ", ""))
	if plain == allPairs {
		return pairs, nil
	}
	for _, f := range slices.Concat(singles, pairs) {
		if f.name == plain {
			return []*fault{f}, nil
		}
	}
	if strings.Contains(name, "+") {
		return nil, fmt.Errorf("--fault must have one of %s before a +, and one of %s after it; not %q", faultNames(alone), strings.Join(pairedEvents, ", "), name)
	}
	return nil, fmt.Errorf("--fault must be one of %s, a pair such as %s, or %s; not %q", faultNames(singles), pairs[0].name, allPairs, name)
}

func faultNames(faults []*fault) string {
	var names []string
	for _, f := range faults {
		names = append(names, f.name)
	}
	return strings.Join(names, ", ")
}

// soakFaults leaves the first node running throughout, so that a leak has time to show.
func soakFaults(c Config) []string {
	names := []string{"join"}
	if c.Spawn > 1 {
		names = append(names, "kill", "freeze", "leave", "partition")
	}
	if c.Regions > 1 {
		names = append(names, "link-cut", "region-loss")
	}
	return names
}

func (t *trial) victim() *fleet.Node {
	running := t.fleet.Running()
	return running[len(running)-1]
}

func (t *trial) join(ctx context.Context) error {
	t.logEvent(t.fleet.Spare.Name + " joins")
	return t.startAndSettle(ctx, t.fleet.Spare)
}

func (t *trial) leave(ctx context.Context) error {
	if err := t.retire(ctx, t.victim()); err != nil {
		return err
	}
	return t.settle(ctx)
}

func (t *trial) rolling(ctx context.Context) error {
	for _, node := range t.fleet.Members {
		if err := t.retire(ctx, node); err != nil {
			return err
		}
		t.logEvent(node.Name + " starts")
		if err := t.startAndSettle(ctx, node); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) kill(ctx context.Context) error {
	t.killNodes(t.victim().Name+" is killed", replicationLag, t.victim())
	return t.settle(ctx)
}

func (t *trial) freeze(ctx context.Context) error {
	// The calls that reach the node in this time are in its queue when it wakes.
	const noticed = 100 * time.Millisecond
	node := t.victim()
	t.doom(node)
	t.logEvent(node.Name + " freezes")
	defer t.excuse(replicationLag)()
	if err := node.Freeze(); err != nil {
		return err
	}
	err := pause(ctx, min(noticed, t.FaultFor))
	t.unroute(node)
	err = errors.Join(err, pause(ctx, t.FaultFor-noticed))
	t.logEvent(node.Name + " wakes")
	if err := errors.Join(err, node.Thaw()); err != nil {
		return err
	}
	return t.admit(ctx, node)
}

func (t *trial) partition(ctx context.Context) error {
	defer t.excuse(replicationLag)()
	return t.cutOff(ctx, t.victim().Name, t.victim())
}

func (t *trial) restart(ctx context.Context) error {
	nodes := t.fleet.Members
	t.doom(nodes...)
	t.logEvent("all stop")
	if err := t.fleet.Stop(ctx, nodes...); err != nil {
		return err
	}
	return t.revive(ctx)
}

func (t *trial) crash(ctx context.Context) error {
	nodes := t.fleet.Members
	t.doom(nodes...)
	t.logEvent("all are killed")
	end := t.excuse(savingLag)
	t.fleet.Kill(nodes...)
	end()
	return t.revive(ctx)
}

// revive starts all members. Until they are ready, the load goes on down the doomed lanes.
func (t *trial) revive(ctx context.Context) error {
	t.logEvent("all start")
	return t.startAndSettle(ctx, t.fleet.Members...)
}

func (t *trial) regionLoss(ctx context.Context) error {
	region := t.victim().Region
	t.killNodes("region "+region+" is killed", t.regionLag(), t.fleet.InRegion(region)...)
	return t.settle(ctx)
}

func (t *trial) linkCut(ctx context.Context) error {
	region := t.victim().Region
	defer t.excuse(t.regionLag())()
	return t.cutOff(ctx, "region "+region, t.fleet.InRegion(region)...)
}

// promise is what weir guarantees through an event.
type promise struct {
	// extra says what a client may get beyond its limit. The fault tells the audit when.
	extra string
	// longestWait, unless 0, bounds each call to a node that still runs.
	longestWait time.Duration
	// onFailure says that some checks may have no copy within reach, and outage that calls may fail.
	onFailure, outage bool
}

var steadyPromise = promise{extra: "nothing"}

// broken lists how a finished round fell short of a promise.
func (r *round) broken(p promise) (list []string) {
	counts := r.recorder.Counts()
	if r.findings.Unexcused > 0 {
		text := fmt.Sprintf("%d admitted beyond the limits and the promise", r.findings.Unexcused)
		if len(r.findings.Worst) > 0 {
			worst := r.findings.Worst[0]
			text += fmt.Sprintf("; most for %s on %s: %d too many, %d of them within the promise, the first at %s",
				worst.ClientID, worst.Scope, worst.OverAdmitted, worst.Excused, time.UnixMilli(worst.FirstAtMs).Format("15:04:05.000"))
		}
		list = append(list, text)
	}
	if counts.Errors > 0 && !p.outage {
		list = append(list, fmt.Sprintf("%d checks failed, the first with: %v", counts.Errors, counts.FirstError))
	}
	if counts.Missed > 0 && counts.Allowed+counts.Denied == 0 {
		list = append(list, "no check was answered within the deadline")
	}
	if counts.Unavailable > 0 && !p.onFailure {
		list = append(list, fmt.Sprintf("%d checks were left to on_failure", counts.Unavailable))
	}
	if p.longestWait > 0 && counts.LongestWait >= p.longestWait {
		list = append(list, fmt.Sprintf("a call waited %v, and the promise is under %v", counts.LongestWait.Round(time.Millisecond), p.longestWait))
	}
	return list
}

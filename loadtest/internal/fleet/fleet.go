// Package fleet runs the nodes of a rate limiter as local processes, and does
// to them what befalls servers. One goroutine drives a fleet.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/weir-limiter/weir/internal/wait"
	"github.com/weir-limiter/weir/loadtest/internal/relay"
)

const (
	pollInterval = 20 * time.Millisecond
	// steadyFor is how long a fleet must stay settled. A node that has just been
	// through a fault may not have noticed it yet.
	steadyFor = 200 * time.Millisecond
)

// Product is a rate limiter that can be run as a fleet.
type Product interface {
	// Command returns the process of a node. members are the nodes that the fleet starts with.
	Command(node *Node, members []*Node) *exec.Cmd
	// Ready returns nil once the node can decide.
	Ready(ctx context.Context, node *Node) error
	// Settled returns nil once the node is at rest in a cluster of the given size.
	Settled(ctx context.Context, node *Node, size int) error
}

// Config describes a fleet.
type Config struct {
	Product Product
	// Dir gets each node's log and data.
	Dir string
	// Size is the number of nodes in each region. With no Regions, there is one cluster.
	Size, Regions int
	// Zones, unless 0, is how many zones the nodes are dealt to.
	Zones int
	// Relays puts relays between the nodes, for cuts and LinkDelay.
	Relays bool
	// LinkDelay is added each way between regions or, without them, between nodes.
	LinkDelay time.Duration
	// Timeout bounds each wait.
	Timeout time.Duration
}

// Fleet is a set of nodes, which run or not.
type Fleet struct {
	Config
	// Members are the nodes that it starts with, region by region.
	Members []*Node
	// Spare is one more node, which may join the first region.
	Spare *Node

	all    []*Node
	relays *relay.Network
}

// Launch starts the members, and waits until they have settled.
func Launch(ctx context.Context, config Config) (*Fleet, error) {
	f := &Fleet{Config: config}
	members := config.Size * max(1, config.Regions)
	plan := newAddressPlan()
	for i := range members + 1 {
		node := plan.node(i, config.Relays)
		node.Name = fmt.Sprintf("n%d", i+1)
		node.Dir = filepath.Join(config.Dir, node.Name)
		if config.Regions > 0 {
			node.Region = fmt.Sprintf("r%d", i%members/config.Size+1)
		}
		if config.Zones > 0 {
			node.Zone = fmt.Sprintf("z%d", i%config.Zones+1)
		}
		f.all = append(f.all, node)
	}
	f.Members, f.Spare = f.all[:members], f.all[members]
	err := f.startRelays()
	if err == nil {
		err = f.Start(f.Members...)
	}
	if err == nil {
		err = f.AwaitReady(ctx, f.Members...)
	}
	if err == nil {
		_, err = f.Settle(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (f *Fleet) startRelays() (err error) {
	if !f.Relays {
		return nil
	}
	if !ownAddresses {
		return errors.New("partitions, cut links and link delays need Linux, where each node can have a loopback address of its own")
	}
	gossip, peer := f.Spare.Gossip().Port(), f.Spare.Peer().Port()
	config := relay.Config{TCPPorts: []uint16{gossip, peer}, UDPPort: gossip, Delay: f.LinkDelay}
	for _, node := range f.all {
		config.Nodes = append(config.Nodes, relay.Node{Bind: node.Bind, Front: node.Front, Site: node.Region})
	}
	f.relays, err = relay.Start(config)
	return err
}

// Start starts nodes all at once.
func (f *Fleet) Start(nodes ...*Node) error {
	for _, node := range nodes {
		if err := os.MkdirAll(node.Dir, 0o700); err != nil {
			return err
		}
		if err := node.start(f.Product.Command(node, f.Members)); err != nil {
			return err
		}
	}
	return nil
}

// AwaitReady waits until each of the nodes can decide.
func (f *Fleet) AwaitReady(ctx context.Context, nodes ...*Node) error {
	for _, node := range nodes {
		if err := f.Await(ctx, node.Name+" to be ready", func(ctx context.Context) error { return f.Product.Ready(ctx, node) }); err != nil {
			return err
		}
	}
	return nil
}

// Stop sends SIGTERM to nodes all at once, and waits until each has exited with status 0, or 1 if its disk is full.
func (f *Fleet) Stop(ctx context.Context, nodes ...*Node) error {
	ctx, cancel := context.WithTimeout(ctx, f.Timeout)
	defer cancel()
	var errs []error
	for _, node := range nodes {
		errs = append(errs, node.end(terminate))
	}
	for _, node := range nodes {
		select {
		case <-node.process.exited:
			if !node.process.exitedAsDue() {
				errs = append(errs, node.describeExit())
			}
		case <-ctx.Done():
			errs = append(errs, fmt.Errorf("%s did not exit after SIGTERM: %w", node.Name, ctx.Err()))
		}
	}
	return errors.Join(errs...)
}

// Kill ends nodes all at once, as kill -9 does.
func (f *Fleet) Kill(nodes ...*Node) {
	for _, node := range nodes {
		_ = node.end(os.Kill) // It fails only for a process that has ended.
	}
	for _, node := range nodes {
		if node.process != nil {
			<-node.process.exited
		}
	}
}

// Partition cuts nodes off from all others, until heal is called.
func (f *Fleet) Partition(nodes ...*Node) (heal func()) {
	var side []int
	for _, node := range nodes {
		side = append(side, slices.Index(f.all, node))
	}
	return f.relays.Partition(side...)
}

// CutLinks cuts the peer port between one node and others for good. Gossip still passes.
func (f *Fleet) CutLinks(one *Node, others ...*Node) {
	for _, other := range others {
		f.relays.Sever(slices.Index(f.all, one), slices.Index(f.all, other), one.Peer().Port())
	}
}

// Isolate cuts all links of a node, and waits until it has turned unready.
func (f *Fleet) Isolate(ctx context.Context, node *Node) error {
	f.CutLinks(node, f.all...)
	node.isolated = true
	return f.Await(ctx, node.Name+" to turn unready", func(ctx context.Context) error {
		if f.Product.Ready(ctx, node) == nil {
			return errors.New("it is ready")
		}
		return nil
	})
}

// Running lists the nodes that have been started, and not been made to end.
func (f *Fleet) Running() []*Node {
	return slices.DeleteFunc(slices.Clone(f.all), func(n *Node) bool { return !n.Running() })
}

// Serving lists the running nodes that are not isolated.
func (f *Fleet) Serving() []*Node {
	return slices.DeleteFunc(f.Running(), func(n *Node) bool { return n.isolated })
}

// InRegion lists the serving nodes of a region.
func (f *Fleet) InRegion(region string) []*Node {
	return slices.DeleteFunc(f.Serving(), func(n *Node) bool { return n.Region != region })
}

// Settle waits until every serving node has settled with the others of its
// region, and returns since when they have been.
func (f *Fleet) Settle(ctx context.Context) (since time.Time, err error) {
	err = f.Await(ctx, "the nodes to settle", func(ctx context.Context) error {
		for _, node := range f.Serving() {
			if err := f.Product.Settled(ctx, node, len(f.InRegion(node.Region))); err != nil {
				since = time.Time{}
				return fmt.Errorf("%s: %w", node.Name, err)
			}
		}
		if since.IsZero() {
			since = time.Now()
		}
		if time.Since(since) < steadyFor {
			return errors.New("they do not stay settled")
		}
		return nil
	})
	return since, err
}

// Await polls until check returns nil. It gives up when the fleet is no longer sound.
func (f *Fleet) Await(ctx context.Context, what string, check func(context.Context) error) error {
	return f.awaitWithin(ctx, f.Timeout, what, check)
}

func (f *Fleet) awaitWithin(ctx context.Context, timeout time.Duration, what string, check func(context.Context) error) error {
	for deadline := time.Now().Add(timeout); ; {
		if err := f.Sound(); err != nil {
			return err
		}
		attempt, cancel := context.WithTimeout(ctx, 5*time.Second)
		err := check(attempt)
		cancel()
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("waited %v for %s: %w", timeout, what, err)
		}
		if !wait.Sleep(ctx, pollInterval) {
			return ctx.Err()
		}
	}
}

// Sound returns an error if a node has ended by itself, or got round the relays.
func (f *Fleet) Sound() error {
	for _, node := range f.Running() {
		if node.process.ended() {
			return node.describeExit()
		}
	}
	if f.relays != nil && f.relays.Strangers() > 0 {
		return errors.New("a node sent from another address than the one it is bound to, so the relays cannot tell who it is")
	}
	return nil
}

// Usage is what has been used so far. A figure that is not known is 0.
type Usage struct {
	// CPU is that of all the fleet's processes.
	CPU time.Duration
	// LoopbackBytes have passed between any processes of the machine, with their packets' headers.
	LoopbackBytes int64
}

// Usage returns the present totals.
func (f *Fleet) Usage() Usage {
	total := Usage{LoopbackBytes: loopbackBytes()}
	for _, node := range f.all {
		total.CPU += node.cpu()
	}
	return total
}

// Close kills what still runs. It leaves the files.
func (f *Fleet) Close() error {
	f.Kill(f.all...)
	if f.relays != nil {
		return f.relays.Close()
	}
	return nil
}

// Package host runs the protocol: it gives package protocol's state machines their
// goroutines, clock, gossip and links. The other parts of a node reach the
// shards and the other members through it.
package host

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/weir-limiter/weir/actor"
	"github.com/weir-limiter/weir/cluster/internal/gossip"
	"github.com/weir-limiter/weir/cluster/internal/link"
	"github.com/weir-limiter/weir/cluster/internal/protocol"
	"github.com/weir-limiter/weir/cluster/internal/rpc"
	"github.com/weir-limiter/weir/internal/datadir"
	"github.com/weir-limiter/weir/internal/wait"
	"github.com/weir-limiter/weir/internal/wire"
)

// ErrClosed is returned by a host that has been closed.
var ErrClosed = rpc.ErrClosed

// closeTimeout is how long a closing node waits for the others to let it go.
const closeTimeout = 2 * time.Second

// Config describes a host.
type Config struct {
	// Name is the one in DataDir, or a new one, if it is empty.
	Name, Region string
	Logger       *slog.Logger
	Actors       int
	MaxMemory    int64
	UsageDays    int
	BootWait     time.Duration
	// Zone and Version are as in protocol.Identity.
	Zone, Version string
	// DataDir is empty on a node that keeps nothing. The keys are as in cluster.Config.
	DataDir        string
	DataKey        []byte
	FormerDataKeys [][]byte
	// Network is nil on a node of its own.
	Network link.Network
	// Gossip needs only its addresses, keys and cluster name.
	Gossip gossip.Config
}

// Host is one run of one node. Any goroutine may call its methods, and none may
// change its fields.
type Host struct {
	Self   protocol.Identity
	Logger *slog.Logger
	// UsageDays is how many days of usage are kept.
	UsageDays int
	// Disk is nil on a node that keeps nothing.
	Disk *datadir.Store
	// RPC makes and answers the calls between nodes.
	RPC *rpc.Endpoint
	// Life ends as the node closes.
	Life context.Context
	Clock
	Actors

	port link.Port
	// gossip is nil on a node of its own.
	gossip       *gossip.Gossip
	coordination coordination
	// state is the coordinator's last. changed follows it, and unready.
	state   atomic.Pointer[protocol.State]
	changed wait.Change
	// unready counts the parts of the node that still hold its readiness back.
	unready atomic.Int32

	leftOutFrom int64

	pauses, linkOverflows atomic.Int64
	// dialFailure keeps a node that stays away from filling the log.
	dialFailure rate.Sometimes

	end        context.CancelFunc
	background sync.WaitGroup
}

// Open opens the disk, starts to gossip and loads the counters. Run must
// follow at once, since the protocol takes a wait for a pause: slow work belongs
// in load, which is called once the others know to wait for this node.
func Open(config Config, load func(*Host) error) (*Host, error) {
	h := &Host{
		Self:   protocol.Identity{Boot: protocol.Boot(rand.Uint64() | 1), Workers: config.Actors, Format: wire.NewestFormat, Features: protocol.OwnFeatures},
		Logger: config.Logger,
		port:   link.Port{Network: config.Network, Region: config.Region, Logger: config.Logger},
	}
	h.Self.Zone, h.Self.Version, h.UsageDays = config.Zone, config.Version, config.UsageDays
	h.Life, h.end = context.WithCancel(context.Background())
	h.RPC, h.dialFailure.Interval = rpc.New(h.port.DialCalls), 10*time.Second
	h.Actors = Actors{clock: &h.Clock, life: h.Life}
	h.Clock.start()
	h.state.Store(&protocol.State{View: &protocol.View{}, Booting: true})
	if err := h.open(config, load); err != nil {
		h.end()
		return nil, errors.Join(err, h.release())
	}
	return h, nil
}

func (h *Host) open(config Config, load func(*Host) error) error {
	if err := h.openDisk(config); err != nil {
		return err
	}
	remembered, err := h.recall(config.Name)
	if err != nil {
		return err
	}
	if h.Alone() {
		remembered = nil
	} else if err := h.startGossip(config.Gossip, remembered); err != nil {
		return err
	}
	h.port.Self, h.port.Members = h.Self, h.Members
	if err := load(h); err != nil {
		return err
	}
	last, err := h.recallLeap()
	if err != nil {
		return err
	}
	horizon := last.horizon(h.readClocks().Wall)
	latest, leftOut, err := h.Actors.start(actor.Config{
		Actors: config.Actors, MaxBytes: config.MaxMemory, Disk: h.Disk, Shared: config.Region != "", Logger: h.Logger,
		IsCopy: h.wasCopy(remembered), Horizon: horizon, UsageDays: config.UsageDays,
	}, h.Self.Boot)
	if err != nil {
		return err
	}
	if leftOut > 0 {
		h.leftOutFrom = horizon
		h.Logger.Warn("an earlier start had a clock far ahead; what was counted under it is left out", "its_time", time.UnixMilli(last.To).UTC(), "records", leftOut)
	}
	h.prepareCoordination(remembered, latest, config.BootWait)
	if horizon == 0 { // Otherwise the leap stays, as its records may still be on the disk.
		h.Go(func() { h.followLeap(last, latest) })
	}
	return nil
}

func (h *Host) openDisk(config Config) error {
	if config.DataDir == "" {
		return nil
	}
	dir, err := filepath.Abs(config.DataDir)
	if err != nil {
		return err
	}
	if h.Disk, err = datadir.Open(dir, config.DataKey, h.Logger, config.FormerDataKeys...); err != nil {
		return err
	}
	h.Logger.Info("data directory opened", "path", dir, "new", h.Disk.IsNew())
	return nil
}

// Run starts the protocol, and takes other nodes' streams.
func (h *Host) Run() {
	h.Go(h.coordinate)
	if !h.Alone() {
		h.Go(func() {
			h.port.Serve(h.Life, h.RPC.Serve, func(s link.Stream, from protocol.Identity) { h.runLink(s, from, protocol.Accepted) })
		})
	}
}

// Alone says that the node has no network.
func (h *Host) Alone() bool { return h.port.Network == nil }

// Go runs a goroutine that must end with Life. Close waits for it.
func (h *Host) Go(f func()) { h.background.Go(f) }

// Leave hands the node's shards to the others, and waits until they have them.
// The node goes on answering checks until Close. It cannot be undone.
func (h *Host) Leave(ctx context.Context) error {
	before := h.stranded()
	h.tell(func(c *protocol.Coordinator) { c.Leave() })
	err := h.Await(ctx, func(s protocol.State) bool { return s.Left || s.Leaving && s.Booting })
	if h.stranded() > before {
		return errors.Join(err, h.noRoomError())
	}
	return err
}

// Close stops the node and saves its counters. flush is called once the node
// decides no more, while it can still reach the others.
func (h *Host) Close(flush func(context.Context)) error {
	waiting, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	h.awaitOwedCharges(waiting)
	h.tell(func(c *protocol.Coordinator) { c.Closing() })
	_ = h.Await(waiting, func(s protocol.State) bool { return s.MayClose }) // It goes either way.
	if h.gossip != nil && h.State().Leaving {
		_ = h.gossip.Leave(closeTimeout / 2) // Otherwise the others find out by themselves.
	}
	flushing, stop := context.WithTimeout(context.Background(), closeTimeout) // The wait above may have used up its own.
	defer stop()
	h.flushReplicas(flushing)
	flush(flushing)
	h.end()
	h.RPC.Close()
	var err error
	if !h.Alone() {
		err = h.port.Network.Close()
	}
	h.background.Wait()
	return errors.Join(err, h.pool.Close(), h.release())
}

func (h *Host) release() (err error) {
	if h.gossip != nil {
		err = h.gossip.Close()
	}
	if h.Disk != nil {
		err = errors.Join(err, h.Disk.Close())
	}
	return err
}

package sim

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/weir-limiter/weir/cluster/internal/journal"
	"github.com/weir-limiter/weir/cluster/internal/protocol"
	"github.com/weir-limiter/weir/cluster/internal/region"
	"github.com/weir-limiter/weir/shard"
	"github.com/weir-limiter/weir/shard/ring"
)

// saveEvery is as in package actor.
const saveEvery = 500

// machine is what outlasts a node: its name, its disk and its wall clock.
type machine struct {
	name, region string
	node         *node
	// zone is where it stands. A node of the first release does not know of it.
	zone string
	// skew is how far its wall clock is ahead.
	skew       int64
	disk       []savedRecords
	remembered []protocol.Identity
	journal    []byte
	// damaged says that the disk lacks what it should have, and diskFull that it takes no more.
	damaged, diskFull bool
	// diskStalled says that no saving ends.
	diskStalled bool
}

type savedRecords struct {
	shard   shard.ID
	records []byte
}

// node is one run of weir. It is the coordinator's protocol.Effects.
type node struct {
	world   *world
	machine *machine
	id      protocol.Identity
	// seeded says that it was told to join another node.
	seeded            bool
	startedAt, wokeAt int64
	frozen, dead      bool
	// pauses are when it was frozen. While it is, the last one has no end yet.
	pauses []span
	// draining says that it takes no new checks, and unanswered counts those that it has.
	draining   bool
	unanswered int

	coordinator *protocol.Coordinator
	mailbox     mailbox
	afterStep   []func()
	lease       *protocol.Lease
	state       protocol.State
	workers     []*worker

	// outboxes are by region.
	outboxes map[string]*region.Outbox
	journal  *journal.Journal

	gossiped      []*gossipEntry
	knows         map[*machine]*node
	gossipTimeout int64
	leftGossip    bool
}

type worker struct {
	*protocol.Worker
	table   *shard.Table
	mailbox mailbox
	wakeAt  int64
	saves   uint64
}

func (w *world) addMachine(region string) *machine {
	m := &machine{name: fmt.Sprint(region, "n", len(w.machines)), region: region, skew: w.between(-maxSkew, maxSkew)}
	m.zone = w.nextZone()
	w.machines = append(w.machines, m)
	return m
}

func (w *world) start(m *machine, seeded bool) *node {
	w.log("start " + m.name)
	n := &node{
		world: w, machine: m, seeded: seeded, startedAt: w.now,
		id:    protocol.Identity{Name: m.name, Addr: m.name, Boot: protocol.Boot(w.random.Uint64() | 1), Workers: 1 + w.random.IntN(3)},
		knows: map[*machine]*node{}, gossipTimeout: w.between(1500, 3500),
	}
	n.pickRelease()
	m.node, n.mailbox = n, mailbox{node: n, then: n.step}
	var latest int64
	for i := range n.id.Workers {
		n.workers = append(n.workers, n.newWorker(i))
		latest = max(latest, n.workers[i].table.Stats().Latest)
	}
	n.coordinator = protocol.NewCoordinator(protocol.CoordinatorConfig{Self: n.id, Remembered: m.remembered, Latest: latest, Effects: n}, n.clock())
	n.coordinator.Gossiped(nil, seeded)
	if w.journals {
		n.startJournal()
	}
	n.step()
	n.every(protocol.TickEvery, func() { n.mailbox.post(func() {}) })
	n.every(saveEvery, n.maintain)
	w.after(w.between(0, 50), n.gossip)
	if m.region != "" {
		n.startExchange()
	}
	return n
}

func (n *node) newWorker(index int) *worker {
	w := n.world
	table := shard.NewTable(shard.TableConfig{Stripe: shard.Stripe{Index: index, Of: n.id.Workers, Shards: w.shards}, MaxBytes: w.maxBytes, Saved: true, Shared: n.machine.region != "", Seed: w.random.Uint64()})
	for _, saved := range n.machine.disk {
		if int(saved.shard)%n.id.Workers != index {
			continue
		}
		if _, err := table.Absorb(saved.shard, saved.records, shard.Restore, 0, n.clock().Wall); err != nil {
			w.fail(err.Error())
		}
	}
	report := func(r protocol.Report) { n.toCoordinator(func(c *protocol.Coordinator) { c.Reported(index, r) }) }
	k := &worker{table: table}
	saves := func() (begun, ended uint64) { return k.saves, k.saves }
	k.Worker = protocol.NewWorker(protocol.WorkerConfig{Self: n.id.Boot, Table: table, Seed: w.random.Uint64(), Saves: saves, Report: report, OnBug: w.fail})
	k.mailbox = mailbox{node: n, then: k.work}
	return k
}

func (n *node) every(period int64, f func()) {
	var tick func()
	tick = func() {
		if !n.dead {
			f()
			n.world.after(period, tick)
		}
	}
	n.world.after(n.world.between(1, period), tick)
}

func (n *node) clock() protocol.Now {
	return protocol.Now{Mono: n.world.now - n.startedAt, Wall: epochMs + n.world.now + n.machine.skew}
}

func (n *node) workerOf(s shard.ID) *worker { return n.workers[int(s)%len(n.workers)] }

func (n *node) toCoordinator(input func(*protocol.Coordinator)) {
	n.mailbox.post(func() { input(n.coordinator) })
}

func (n *node) step() {
	n.coordinator.Step(n.clock())
	if view := n.coordinator.State().View; n.journal != nil && view != n.state.View {
		n.journal.Observe(view, n.time())
	}
	n.state = n.coordinator.State()
	if n.journal != nil && n.state.Left {
		n.journal.HandedOver(n.id.Boot, n.time())
	}
	for _, f := range n.afterStep {
		f()
	}
	n.afterStep = nil
}

func (k *worker) post(input func()) {
	k.mailbox.post(func() {
		k.Advance(k.mailbox.node.clock().Mono, k.mailbox.node.lease)
		input()
	})
}

func (k *worker) work() {
	w := k.mailbox.node.world
	if wait := k.Work(); wait != protocol.Idle && (k.wakeAt <= w.now || w.now+wait < k.wakeAt) {
		k.wakeAt = w.now + wait
		w.after(wait, func() { k.post(func() {}) })
	}
}

// maintain does what an actor does between messages: saving and expiry.
func (n *node) maintain() {
	for _, k := range n.workers {
		k.post(func() {
			k.save()
			if !n.lease.Booting {
				k.table.Sweep(k.Now(), min(k.table.Steps(), 256))
			}
		})
	}
}

func (k *worker) save() {
	m := k.mailbox.node.machine
	if m.diskStalled {
		return
	}
	k.saves++
	k.table.Drain(shard.Disk, func(change shard.Change) bool {
		if m.diskFull {
			m.damaged = true
		} else {
			m.disk = append(m.disk, savedRecords{change.Shard, change.Append(nil)})
		}
		return true
	})
}

func (n *node) RenewLease(lease *protocol.Lease) { n.lease = lease }

func (n *node) Order(order protocol.Order) {
	for _, k := range n.workers {
		k.post(func() {
			k.Obey(order)
			if order.Take {
				n.world.checkExclusive()
			}
		})
	}
}

func (n *node) Remember(members []protocol.Identity) { n.machine.remembered = members }

// rings saves building the same ring for every node and seed.
var rings sync.Map

func (n *node) BuildRing(names []string, zones ring.Zones) {
	key := fmt.Sprint(n.world.shards, " ", strings.Join(names, " "), zones)
	build, _ := rings.LoadOrStore(key, sync.OnceValue(func() *ring.Ring { return ring.New(names, zones, n.world.shards) }))
	n.world.after(n.world.between(1, 40), func() {
		n.toCoordinator(func(c *protocol.Coordinator) { c.RingBuilt(build.(func() *ring.Ring)()) })
	})
}

func (n *node) kill() {
	n.world.log("end of " + n.id.Name)
	n.dead, n.machine.node = true, nil
	for _, e := range n.world.openLinks() {
		if e.node == n || e.relay == n {
			e.Close()
		}
	}
}

func (n *node) freeze() {
	n.world.log("freeze " + n.id.Name)
	n.frozen, n.pauses = true, append(n.pauses, span{from: n.world.now})
}

func (n *node) thaw() {
	n.world.log("thaw " + n.id.Name)
	n.frozen, n.wokeAt = false, n.world.now
	n.pauses[len(n.pauses)-1].to = n.wokeAt
	mailboxes := []*mailbox{&n.mailbox}
	for _, k := range n.workers {
		mailboxes = append(mailboxes, &k.mailbox)
	}
	for _, e := range n.world.openLinks() {
		if e.node == n && e.known {
			mailboxes = append(mailboxes, &e.reader)
		}
	}
	for _, i := range n.world.random.Perm(len(mailboxes)) {
		mailboxes[i].schedule()
	}
	n.world.deliverAll()
}

// stop is SIGTERM: the steps of Node.Leave and Node.Close.
func (n *node) stop() {
	n.world.log("stop " + n.id.Name)
	n.toCoordinator((*protocol.Coordinator).Leave)
	n.once(func() bool { return n.state.Left || n.state.Leaving && n.state.Booting }, 30_000, func() {
		n.draining = true
		n.once(func() bool { return n.unanswered == 0 && !slices.ContainsFunc(n.workers, (*worker).OwesCharges) }, 5000, func() {
			n.toCoordinator((*protocol.Coordinator).Closing)
			n.once(func() bool { return n.state.MayClose }, 2000, n.close)
		})
	})
}

func (n *node) close() {
	n.leftGossip = true
	waiting := len(n.workers)
	for _, k := range n.workers {
		k.post(func() { k.OnceAllCopied(func() { waiting-- }) })
	}
	n.once(func() bool { return waiting == 0 }, 5000, func() {
		for _, k := range n.workers {
			k.save()
		}
		n.kill()
	})
}

// once calls then when a condition holds or the time-out ends, unless the node dies first.
func (n *node) once(met func() bool, timeout int64, then func()) {
	switch {
	case n.dead:
	case !n.frozen && (met() || timeout <= 0):
		then()
	default:
		n.world.after(5, func() { n.once(met, timeout-5, then) })
	}
}

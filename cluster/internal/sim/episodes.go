package sim

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weir-limiter/weir/cluster/internal/protocol"
)

// An episode is an event in a settled cluster under traffic, and excuses what its promise allows.
type episode struct {
	name string
	play func(*world)
	// graceful episodes promise that no shard has two holders and no answer is degraded.
	graceful bool
	// available episodes promise that every check is decided.
	available bool
}

var episodes = []episode{
	{"join", (*world).join, true, true},
	{"leave", (*world).leave, true, true},
	{"join and leave", (*world).joinAndLeave, true, true},
	{"rolling restart", (*world).rollingRestart, true, true},
	{"clock step", (*world).clockStep, true, true},
	{"false deaths", (*world).falseDeaths, true, true},
	{"stop all", (*world).stopAll, false, true},
	{"kill", (*world).killOne, false, true},
	{"kill during a join", (*world).killDuringJoin, false, false},
	{"kill all", (*world).killAll, false, true},
	{"reset and old disk", (*world).resetWithOldDisk, true, true},
	{"one bad link", (*world).badLink, true, true},
	{"freeze", (*world).freezeOne, false, false},
	{"partition", (*world).partition, false, false},
	{"gain zones", (*world).gainZones, true, true},
	{"zone loss", (*world).zoneLoss, false, true},
	{"chaos", (*world).chaos, false, false},
}

func episodeNamed(name string) episode {
	return episodes[slices.IndexFunc(episodes, func(e episode) bool { return e.name == name })]
}

// anyEvent returns one of the episodes that keep their promise on top of a lasting fault.
func (w *world) anyEvent() episode {
	return episodeNamed([]string{"join", "leave", "kill", "freeze"}[w.random.IntN(4)])
}

// simShards is few, so that every shard sees traffic during every move.
const simShards = 12

// regionalSeeds is the share of the seeds, as a divisor, that have several regions.
const regionalSeeds = 8

// Run plays the episodes that a seed picks, and returns the first broken promise.
func Run(seed uint64) error {
	w := newWorld(seed, simShards)
	return w.run(func() {
		if seed%regionalSeeds == 0 {
			w.playRegions()
			return
		}
		w.playAny()
	})
}

func (w *world) playAny() {
	w.foundAny()
	w.startTraffic()
	for range w.between(1, 3) {
		w.play(episodes[w.random.IntN(len(episodes))])
	}
}

// foundAny starts a single cluster, with or without zones and old nodes.
func (w *world) foundAny() {
	w.pickZones()
	w.upgraded = w.upgraded || w.zones == 0 && w.chance(0.5)
	w.found("", int(w.between(3, 5))+w.zones/3)
}

// found starts a region's first nodes, all at once.
func (w *world) found(region string, size int) {
	for i := range size {
		w.start(w.addMachine(region), i > 0)
		w.pass(w.between(0, 30))
	}
	w.settle()
}

func (w *world) play(e episode) {
	for len(w.shuffled()) < 3 {
		w.start(w.addMachine(w.faultRegion), true)
		w.settle()
	}
	w.log("== " + e.name)
	w.episode, w.firstEpochs = e.name, w.probe()
	t := &w.traffic
	w.exclusive, t.running, t.unavailable, t.degraded = e.graceful, true, 0, 0
	w.burst(100)
	w.pass(w.between(100, 700))
	w.burst(4 * w.maxDelay)
	w.pass(2 * w.maxDelay)
	e.play(w)
	w.audit()
	if e.available && t.unavailable > 0 || e.graceful && t.degraded > 0 {
		w.fail(fmt.Sprintf("%d checks were not decided, and %d were degraded", t.unavailable, t.degraded))
	}
}

// shuffled returns the running nodes of faultRegion in a random order.
func (w *world) shuffled() []*node {
	nodes := w.nodesOf(w.faultRegion)
	w.random.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	return nodes
}

func (w *world) join() {
	for range w.between(1, 3) {
		w.start(w.addMachine(w.faultRegion), true)
		w.burst(500)
		w.pass(w.between(0, 300))
	}
	w.settle()
}

func (w *world) awaitEnd(nodes ...*node) {
	w.await("stopping", settleLimit, func() bool { return !slices.ContainsFunc(nodes, func(n *node) bool { return !n.dead }) })
}

func (w *world) leave() {
	leavers := w.shuffled()[:w.between(1, 2)]
	for _, n := range leavers {
		n.stop()
		w.burst(100)
		w.pass(w.between(0, 60))
	}
	w.awaitEnd(leavers...)
	w.settle()
}

func (w *world) joinAndLeave() {
	leaver := w.shuffled()[0]
	joiner := w.start(w.addMachine(w.faultRegion), true)
	w.burst(500)
	w.pass(w.between(0, 400))
	leaver.stop()
	if w.chance(0.3) { // the view goes back to one that it has been
		w.pass(w.between(0, 100))
		w.await("booting", settleLimit, func() bool { return !joiner.state.Booting })
		joiner.stop()
		w.awaitEnd(joiner)
	}
	w.awaitEnd(leaver)
	w.settle()
}

// rollingRestart waits only for readiness, as Kubernetes does.
func (w *world) rollingRestart() {
	for _, n := range w.shuffled() {
		n.stop()
		w.burst(100)
		w.awaitEnd(n)
		if w.chance(0.2) {
			n.machine.disk, n.machine.damaged = nil, true
		}
		next := w.start(n.machine, true)
		w.burst(400)
		w.await("readiness", settleLimit, func() bool { return next.state.Ready })
	}
	w.settle()
}

func (w *world) clockStep() {
	n := w.shuffled()[0]
	step := []int64{-3_600_000, 3_600_000}[w.random.IntN(2)]
	w.log(fmt.Sprint("step of ", step, " on ", n.id.Name))
	n.machine.skew += step
	w.pass(w.between(300, 1500))
	if w.chance(0.5) {
		n.stop()
		w.awaitEnd(n)
		w.start(n.machine, true)
	}
	w.settle()
	for _, n := range w.nodes() {
		if off := n.clock().Mono + n.lease.Offset - epochMs - w.now; max(off, -off) > 250 {
			w.fail(fmt.Sprintf("the clock of %s is off by %d ms", n.id.Name, off))
		}
	}
	n.machine.skew -= step
}

// falseDeaths has gossip declare live nodes dead.
func (w *world) falseDeaths() {
	for range 4 {
		n := w.shuffled()[0]
		n.gossiped = n.gossiped[:w.random.IntN(len(n.gossiped)+1)]
		n.reportMembers()
		w.pass(w.between(0, 200))
	}
	w.pass(400)
}

func (w *world) stopAll() {
	nodes, together := w.shuffled(), w.chance(0.5)
	for _, n := range nodes {
		n.stop()
		if together {
			w.pass(w.between(0, 2*w.maxDelay))
		} else {
			w.awaitEnd(n)
		}
	}
	w.awaitEnd(nodes...)
	w.startAll(nodes)
}

// startAll starts the nodes' machines in the given order, within the boot time-out.
func (w *world) startAll(nodes []*node) {
	for i, n := range nodes {
		w.start(n.machine, i > 0 || w.chance(0.5))
		w.pass(w.between(0, (protocol.BootTimeout-2000)/int64(len(nodes))))
	}
	w.settle()
}

// crash kills a node, and returns what excuses its last admissions once their answers are in.
// loss is of the time in which it ran, since a frozen node neither saves nor copies.
func (w *world) crash(n *node, loss int64) (excuse func()) {
	last := span{w.now - loss, w.now}
	for _, pause := range slices.Backward(n.pauses) {
		if end := cmp.Or(pause.to, w.now); end > last.from {
			last.from -= end - pause.from
		}
	}
	n.kill()
	return func() { w.excuse(last, decidedBy(n)) }
}

func (w *world) killOne() {
	n := w.shuffled()[0]
	excuse := w.crash(n, killLoss)
	w.burst(100)
	if w.chance(0.6) {
		w.pass(w.between(0, 4000))
		w.start(n.machine, true)
		w.burst(400)
	}
	w.pass(2 * killLoss)
	w.settle()
	excuse()
}

func (w *world) killDuringJoin() {
	n := w.shuffled()[0]
	excuse := w.crash(n, killLoss)
	w.pass(w.between(0, 500))
	w.start(w.addMachine(w.faultRegion), true)
	w.burst(3000)
	w.settle()
	excuse()
}

func (w *world) killAll() {
	nodes, at := w.shuffled(), w.now
	for _, n := range nodes {
		n.kill()
	}
	w.pass(100)
	w.excuse(span{at - powerLoss, at}, anyAdmission)
	w.startAll(nodes)
}

func (w *world) resetWithOldDisk() {
	n := w.shuffled()[0]
	n.stop()
	w.awaitEnd(n)
	w.quiesce()
	w.awaitRegions()
	w.pass(250) // a reset is only as exact as the clocks
	for _, a := range w.traffic.accounts {
		if w.chance(0.5) {
			w.reset(w.shuffled()[0], a)
		}
	}
	w.awaitRegions()
	if len(w.regions) > 0 {
		w.pass(5000) // for so long, a region that first hears of a reset applies it to all that it has
	}
	w.traffic.running = true
	w.burst(500)
	w.start(n.machine, true)
	w.settle()
}

func (w *world) badLink() {
	nodes := w.shuffled()
	a, b := nodes[0], nodes[1]
	w.log("cut " + a.id.Name + " from " + b.id.Name)
	if w.chance(0.5) {
		w.cut(a.machine, b.machine)
		w.pass(w.between(100, 4000))
		w.heal()
	}
	w.breakLink(a, b)
	w.burst(300)
	w.pass(100)
	w.settle()
}

// endOutage waits until the cluster has settled again, and returns the outage's
// span. That starts a little early, because copies lag.
func (w *world) endOutage(began int64) span {
	w.pass(1000) // so that everybody has noticed
	w.settle()
	w.quiesce()
	return span{began - killLoss, w.now}
}

// freezeOne makes the frozen node the extra side, since the others have a copy of all.
func (w *world) freezeOne() {
	n, began := w.shuffled()[0], w.now
	n.freeze()
	w.burst(200)
	w.pass([]int64{w.between(100, 1000), w.between(1000, 5000)}[w.random.IntN(2)])
	n.thaw()
	w.burst(200)
	w.excuseSides(w.endOutage(began), 1, decidedBy(n))
}

func (w *world) split(minority, majority []*node) {
	for _, a := range minority {
		w.log("cut off " + a.id.Name)
		for _, b := range majority {
			w.cut(a.machine, b.machine)
		}
	}
}

// partition makes, for each shard, the side without its holder the extra one.
func (w *world) partition() {
	nodes, began := w.shuffled(), w.now
	size := w.between(1, int64(len(nodes)/2))
	w.split(nodes[:size], nodes[size:])
	w.burst(6000)
	w.pass(w.between(300, 6000))
	w.heal()
	w.burst(500)
	w.excuseSides(w.endOutage(began), 1, w.underLaterHold)
}

// chaosState is what chaos has done so far.
type chaosState struct {
	down []*machine
	// faults counts the events that can part a shard's holder from other nodes.
	faults int64
	losses []func()
}

// chaos piles faults up. The promises are for one at a time, so their bounds are
// added: each fault may make one extra side, and a killed node, whose copies may
// die too, keeps only what is on its disk.
func (w *world) chaos() {
	began := w.now
	var t chaosState
	for range w.between(3, 10) {
		w.burst(100)
		w.addFault(&t)
		w.pass([]int64{w.between(0, 50), w.between(0, 1500)}[w.random.IntN(2)])
	}
	w.heal()
	for _, n := range w.nodes() {
		if n.frozen {
			n.thaw()
		}
	}
	for _, m := range t.down {
		w.await("stopping", 4*settleLimit, func() bool { return m.node == nil })
		w.start(m, true)
	}
	outage := w.endOutage(began)
	for _, excuse := range t.losses {
		excuse()
	}
	if t.faults > 0 {
		// A first hold may die, and leave its side to a later one. So all sides are counted together.
		w.requireSides(span{0, outage.to}, 1+t.faults, anyAdmission)
		w.excuseMerge(outage, w.underLaterHold)
	}
}

func (w *world) addFault(t *chaosState) {
	nodes := slices.DeleteFunc(w.shuffled(), func(n *node) bool { return slices.Contains(t.down, n.machine) })
	if len(nodes) < 2 {
		return
	}
	switch n := nodes[0]; w.random.IntN(8) {
	case 0:
		t.down, t.losses = append(t.down, n.machine), append(t.losses, w.crash(n, powerLoss))
		t.faults++
	case 1:
		n.stop()
		t.down = append(t.down, n.machine)
	case 2:
		w.start(w.addMachine(w.faultRegion), true)
	case 3:
		if n.frozen {
			n.thaw()
			return
		}
		n.freeze()
		t.faults++
	case 4:
		w.split(nodes[:1], nodes[1:w.between(2, int64(len(nodes)))])
		t.faults++
	case 5:
		w.heal()
	default:
		w.log("break links")
		for _, e := range w.openLinks() {
			if e.known && w.chance(0.2) && e.node.machine.region == w.faultRegion {
				e.Close()
			}
		}
		t.faults++
	}
}

package protocol

import (
	"math"
	"math/rand/v2"

	"github.com/weir-limiter/weir/internal/race"
	"github.com/weir-limiter/weir/internal/wire"
	"github.com/weir-limiter/weir/shard"
)

// Idle is the wait of a worker that has nothing to do until its next input.
const Idle = math.MaxInt64

// WorkerConfig sets up a Worker.
type WorkerConfig struct {
	Self  Boot
	Table *shard.Table
	// Seed should be random.
	Seed uint64
	// Saves counts the savings of the table that have begun and ended. It is nil if there are none.
	Saves func() (begun, ended uint64)
	// Report is called when the worker's report changes. It must not block.
	Report func(Report)
	// OnBug is told of each illegal state of a shard. If it is nil, a build with
	// the race detector panics, and others do not look.
	OnBug func(problem string)
}

// Worker is one stripe's part in the protocol. One goroutine may use it: call
// Advance before each input, and Work after any number of them.
type Worker struct {
	table  *shard.Table
	stripe shard.Stripe
	random *rand.Rand
	// now is the cluster's Unix time and mono the node's monotonic time, in milliseconds.
	now, mono int64

	view *View
	// readsTags says that every member has FeatureTags.
	readsTags bool
	// leaseExpired says that the lease of the view's term has run out.
	leaseExpired bool
	self         *peer
	// peers are the other members, in the view's order.
	peers          []*peer
	byBoot         map[Boot]*peer
	byLink         map[Link]*peer
	ring, earlier  placement
	unsent         []*peer
	shards         []replica
	scan           scan
	forwards       forwards
	receipts       receipts
	replicateAfter int64
	// transferAfter ends the pause after a slice of copying, and busyUntil keeps the slices small.
	transferAfter, busyUntil int64
	// awaitsCopies says that somebody waits for a follower to confirm the latest changes.
	awaitsCopies bool
	// lacking counts the copies that are, and refillAt is when they may next be asked for.
	lacking  int
	refillAt int64
	// asked is the operation of another node that is being decided.
	asked shard.Op
	// targets and warmed are scratch space for warming the cache.
	targets []shard.Target
	warmed  uint64

	// newHolds and tookCold are for NewHolds.
	newHolds []shard.ID
	tookCold bool

	saves func() (begun, ended uint64)
	// awaitedSave is the saving that will cover the shards that have arrived, or 0.
	awaitedSave uint64

	poll     uint64
	reported Report
	report   func(Report)
	onBug    func(problem string)
	stats    Stats
}

// Stats are a worker's sizes, and totals since it was made.
type Stats struct {
	// Held counts shards; Provisional and Unprotected count those of them that
	// stand in, and that have no whole copy on another node.
	Held, Provisional, Unprotected int
	// Forwards are the operations that wait for another node.
	Forwards int
	// ReplicationLagMs is the age of the oldest data that a peer has not confirmed.
	ReplicationLagMs int64
	// Forwarded counts questions sent, Resent those of them that followed one
	// with no answer, and Duplicates the questions that a receipt answered.
	Forwarded, Resent, Duplicates int64
	// Shed counts operations refused because too many were waiting, and Failed
	// those for which no holder was found in time.
	Shed, Failed int64
	// Resyncs counts the copies begun again because their follower fell behind.
	Resyncs int64
	// Stranded grows when a shard is handed to a node that had no room for all of it.
	Stranded int64
	// ReceiptsEvicted counts the receipts forgotten early.
	ReceiptsEvicted int64
	// Malformed counts the links closed over a frame that made no sense.
	Malformed int64
	// Unreadable counts the questions and answers that ended as unavailable, as those of a later release do.
	Unreadable int64
}

// NewWorker returns a worker that holds nothing. What the table has is a copy.
func NewWorker(config WorkerConfig) *Worker {
	if config.OnBug == nil && race.Enabled {
		config.OnBug = func(problem string) { panic(problem) }
	}
	stripe := config.Table.Stripe()
	w := &Worker{
		table: config.Table, stripe: stripe, report: config.Report, saves: config.Saves, onBug: config.OnBug,
		random: rand.New(rand.NewPCG(config.Seed, uint64(config.Self))),
		now:    math.MinInt64,
		view:   &View{},
		self:   &peer{Member: Member{Identity: Identity{Boot: config.Self}}},
		byBoot: map[Boot]*peer{}, byLink: map[Link]*peer{},
		shards: make([]replica, stripe.Len()),
	}
	w.table.SetKeeper(w.isCopy, w.noteLoss)
	return w
}

// Advance sets the time. A worker that finds its lease run out may have been
// replaced while it was paused, so it drops its holds and links first.
func (w *Worker) Advance(mono int64, lease *Lease) {
	w.mono = mono
	if now := mono + lease.Offset; lease.Booting || now > w.now || now < w.now-maxSkew {
		w.now = now // slewing never takes it back, but a step does
	}
	if !w.leaseExpired && (mono > lease.Until || lease.Term != w.view.Term) {
		w.dropHolds()
	}
}

// Now is the cluster's time as of the last Advance, in Unix milliseconds.
func (w *Worker) Now() int64 { return w.now }

// Holds says whether this worker decides on a shard of its stripe.
func (w *Worker) Holds(s shard.ID) bool { return w.replicaOf(s).holds() }

// HoldsFully is Holds, but not for a stand-in.
func (w *Worker) HoldsFully(s shard.ID) bool { return w.replicaOf(s).state == held }

// ViewNumbers stay the same unless a shard may have left and come back.
func (w *Worker) ViewNumbers() (term, version uint64) { return w.view.Term, w.view.Version }

// NewHolds returns the shards that a worker with a shared table has come to hold
// since the last call, and whether it took any that may lack what an earlier holder had confirmed.
func (w *Worker) NewHolds() (shards []shard.ID, cold bool) {
	shards, cold = w.newHolds, w.tookCold
	w.newHolds, w.tookCold = nil, false
	return shards, cold
}

// Obey takes in an order.
func (w *Worker) Obey(order Order) {
	if order.View != w.view {
		w.leaseExpired = w.leaseExpired && order.View.Term == w.view.Term
		w.adopt(order.View)
	}
	if order.Take && !w.leaseExpired {
		w.take()
	}
	w.poll, w.scan.dirty = order.Poll, true
}

// Receive takes in this worker's part of a frame, and keeps none of it.
func (w *Worker) Receive(link Link, frame []byte) {
	from := w.byLink[link]
	if from == nil {
		return
	}
	for warm := 0; len(frame) > 0; warm-- {
		if warm == 0 {
			warm = w.warmItems(frame)
		}
		it, rest, err := nextItem(frame)
		if err == nil {
			err = w.receive(from, it)
		}
		if err != nil {
			w.stats.Malformed++
			delete(w.byLink, link)
			link.Close()
			return
		}
		frame = rest
	}
}

func (w *Worker) receive(from *peer, it item) error {
	if int(it.shard) >= w.stripe.Shards {
		return wire.ErrMalformed
	}
	r := wire.NewReader(it.payload)
	switch it.kind {
	case kindQuestion, kindTaggedQuestion, kindAnswer, kindRedirect:
		return w.receiveForwarding(path{next: from, end: from.Boot}, it)
	case kindRelay:
		return w.receiveRelay(from, it)
	case kindConsult:
		w.receiveConsult(from, it.shard, r.Uint64(), r.Uint64(), r.Take(r.Len()))
	case kindCopyAnswer:
		w.receiveCopyAnswer(from.Boot, r.Uint64(), r.Take(r.Len()))
	case kindRecords:
		return w.receiveRecords(from, it)
	case kindFollow:
		w.receiveFollow(from, it.shard, r.Bool())
	case kindWhole:
		w.receiveWhole(from, it.shard)
	case kindUnfollow:
		w.receiveUnfollow(from, it.shard)
	case kindRefuse:
		w.receiveRefuse(from, it.shard)
	case kindLacking:
		w.receiveLacking(from, it.shard)
	case kindRefill:
		w.receiveRefill(from, it.shard)
	case kindMarker:
		if epoch, asOf := shard.Epoch(r.Uint32()), r.Varint(); r.Err() == nil {
			w.receiveMarker(from, it.shard, epoch, asOf)
		}
	case kindReceipt:
		w.keepReceipt(it.shard, readReceipt(&r, from.Boot))
	case kindConfirm:
		w.send(from, kindAck, it.shard, it.payload)
	case kindAck:
		w.receiveAck(from, r.Uint64())
	}
	return r.Err()
}

// Work sends what the inputs have caused, and does a slice of the background
// work. It returns the milliseconds after which it wants to be called again.
func (w *Worker) Work() (wait int64) {
	wait = w.retryForwards()
	wait = min(wait, w.replicateIfDue(), w.expireReceipts())
	wait = min(wait, w.pollSaves(), w.refillIfDue(), w.transferIfDue())
	w.flush()
	return wait
}

// Stats returns the current figures. It looks at every shard.
func (w *Worker) Stats() Stats {
	stats := w.stats
	stats.Forwards, stats.ReceiptsEvicted = w.forwards.active, w.receipts.evicted
	for i := range w.shards {
		rep := &w.shards[i]
		if !rep.holds() {
			continue
		}
		stats.Held++
		if rep.state == standingIn {
			stats.Provisional++
		}
		if !rep.followerSynced {
			stats.Unprotected++
		}
	}
	stats.ReplicationLagMs = w.ReplicationLagMs()
	return stats
}

// ReplicationLagMs is the age of the oldest data that a peer has not confirmed.
func (w *Worker) ReplicationLagMs() (lag int64) {
	for _, p := range w.peers {
		if len(p.unconfirmed) > 0 {
			lag = max(lag, w.mono-p.unconfirmed[0].sentAt)
		}
	}
	return lag
}

// Stop ends the waiting forwards as unavailable.
func (w *Worker) Stop() {
	w.dropHolds()
	for slot := range w.forwards.slots {
		if f := &w.forwards.slots[slot]; f.op != nil {
			w.fail(f)
		}
	}
}

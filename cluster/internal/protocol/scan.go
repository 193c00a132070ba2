package protocol

import "github.com/weir-limiter/weir/shard"

const (
	// reviewSlice is how many shards are looked at between two runs of the mailbox.
	reviewSlice = 4096
	// slicePause is the time from one slice to the next, in milliseconds.
	slicePause = 2
)

// transferKind is the copying that a shard needs.
type transferKind uint8

const (
	noTransfer transferKind = iota
	// handOver gives a hold to the owner.
	handOver
	// offer gives the owner a copy that it may lack.
	offer
	// sync gives the secondary a copy.
	sync
)

// scan is the walk over the shards that queues their transfers. The queues are
// in the peers. They hold a shard once at most, which bounds them.
type scan struct {
	generation uint32
	// reviewed counts the shards that were looked at since the members or links last changed.
	reviewed int
	// toCleanUp counts those that are still to be looked at, for copies to drop, since the cluster settled.
	toCleanUp int
	// needsTake is as in Report.
	needsTake bool
	// dirty says that there may be something to do, or to report.
	dirty bool
}

func (w *Worker) transferDue(s shard.ID, rep *replica) (transferKind, *peer) {
	switch owner := w.ring.owner(s); {
	case owner == nil || !w.view.Firm:
	case owner != w.self && rep.holds():
		return handOver, owner
	case owner != w.self && !rep.backed && w.table.Len(s) > 0:
		return offer, owner
	case rep.holds():
		if secondary := w.ring.secondary(s); secondary != nil && (rep.follower != secondary || !rep.followerSynced) {
			return sync, secondary
		}
	}
	return noTransfer, nil
}

// review queues whatever a shard needs. Call it whenever its replica has changed.
func (w *Worker) review(s shard.ID, rep *replica) {
	w.assertConsistent(s, rep)
	w.scan.dirty = true
	if rep.state == orphaned && rep.source.gone && w.standIn(s, rep) {
		return // so that the hold can pass to the owner, who would otherwise wait for a take
	}
	if w.view.Firm && w.ring.owner(s) == w.self && rep.state != held {
		w.scan.needsTake = true
	}
	switch due, to := w.transferDue(s, rep); {
	case due == noTransfer:
		if w.view.Settled && !rep.holds() && !rep.following() && rep.backed && rep.offers == 0 {
			w.table.Drop(s)
			w.forgetSource(s, rep)
		}
	case rep.queuedIn == w.scan.generation:
	case due == sync:
		rep.queuedIn = w.scan.generation
		to.toSecondary = append(to.toSecondary, s)
	default:
		rep.queuedIn = w.scan.generation
		to.toOwner = append(to.toOwner, s)
	}
}

// restartScan starts a review of every shard.
func (w *Worker) restartScan() {
	w.scan = scan{generation: w.scan.generation + 1, dirty: true}
	for _, p := range w.peers {
		p.toOwner, p.toSecondary = nil, nil
	}
}

// transferIfDue pauses between two slices. Busy actors would take every core, and Go
// then looks at the network, where the checks wait, only every 10 ms.
func (w *Worker) transferIfDue() (wait int64) {
	if w.scan.dirty && w.mono >= w.transferAfter && w.advanceTransfers() {
		w.transferAfter = w.mono + slicePause
	}
	if w.scan.dirty {
		return w.transferAfter - w.mono
	}
	return Idle
}

// advanceTransfers does a slice of the work, and reports whether there is more.
func (w *Worker) advanceTransfers() (more bool) {
	for end := min(w.scan.reviewed+reviewSlice, len(w.shards)); w.scan.reviewed < end; w.scan.reviewed++ {
		w.review(w.stripe.Shard(w.scan.reviewed), &w.shards[w.scan.reviewed])
	}
	for end := max(w.scan.toCleanUp-reviewSlice, 0); w.scan.toCleanUp > end; w.scan.toCleanUp-- {
		w.review(w.stripe.Shard(w.scan.toCleanUp-1), &w.shards[w.scan.toCleanUp-1])
	}
	reviewing := w.scan.reviewed < len(w.shards)
	more = w.copySome() || reviewing || w.scan.toCleanUp > 0
	w.scan.dirty = more

	report := Report{Term: w.view.Term, Version: w.view.Version, Poll: w.poll, LeaseExpired: w.leaseExpired, NeedsTake: w.scan.needsTake}
	report.Drained = w.view.Firm && !w.leaseExpired && !reviewing
	synced := true
	for _, p := range w.peers {
		forOwner, forSecondary := p.outstanding()
		report.Drained = report.Drained && !forOwner
		synced = synced && !forSecondary
	}
	report.CaughtUp = report.Drained && synced && !report.NeedsTake && w.awaitedSave == 0
	report.Lacking = w.lacking > 0
	if report != w.reported {
		w.reported = report
		w.report(report)
	}
	return more
}

// outstanding says which kinds of copying are queued, under way or unconfirmed.
func (p *peer) outstanding() (forOwner, forSecondary bool) {
	forOwner = len(p.toOwner) > 0 || p.copying.kind == handOver || p.copying.kind == offer
	forSecondary = len(p.toSecondary) > 0 || p.copying.kind == sync
	for i := range p.unconfirmed {
		forOwner = forOwner || p.unconfirmed[i].coversOwnerTransfers()
		forSecondary = forSecondary || p.unconfirmed[i].synced
	}
	return forOwner, forSecondary
}

// savePoll is how often a worker looks whether the saving that it awaits has ended, in milliseconds.
const savePoll = 20

// arrived notes that a shard has come. Until it is on disk here the cluster is
// not settled, because its sender may leave or forget it.
func (w *Worker) arrived(s shard.ID) {
	if w.saves != nil && w.table.Len(s) > 0 {
		begun, _ := w.saves()
		w.awaitedSave, w.scan.dirty = begun+1, true
	}
}

func (w *Worker) pollSaves() (wait int64) {
	if w.awaitedSave == 0 {
		return Idle
	}
	if _, ended := w.saves(); ended < w.awaitedSave {
		return savePoll
	}
	w.awaitedSave, w.scan.dirty = 0, true
	return Idle
}

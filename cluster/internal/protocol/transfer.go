package protocol

import (
	"encoding/binary"

	"github.com/weir-limiter/weir/internal/wire"
	"github.com/weir-limiter/weir/shard"
)

const (
	// sliceBytes is the most that is copied between two pauses, and minSliceBytes the least.
	sliceBytes, minSliceBytes = 64 << 10, 4 << 10
	// slicesPerTable sizes the slices by a table's memory, so that a large one moves in seconds too.
	slicesPerTable = 2000
	// quietAfter is how long after its last decision a worker takes itself to be in nobody's way, in milliseconds.
	quietAfter = 1000
	// windowBytes is how much a peer may leave unconfirmed before copying waits.
	// It bounds what a forward can queue behind.
	windowBytes = 128 << 10
)

// transfer is a shard that is being copied to a peer.
type transfer struct {
	kind   transferKind
	shard  shard.ID
	cursor shard.Cursor
}

// sliceSize leaves the checks as much time as it can, without drawing out the move of a large table.
func (w *Worker) sliceSize() int {
	if w.mono >= w.busyUntil {
		return sliceBytes
	}
	return min(max(int(w.table.Stats().Bytes/slicesPerTable), minSliceBytes), sliceBytes)
}

// copySome copies one slice, and reports whether there may be more to copy now.
// Many shards share a frame and a confirmation, so round trips follow bytes.
func (w *Worker) copySome() (more bool) {
	if len(w.peers) == 0 {
		return false
	}
	left, first := w.sliceSize(), w.random.IntN(len(w.peers))
	for i := range w.peers {
		p := w.peers[(first+i)%len(w.peers)]
		if !p.Agrees || p.inFlight >= windowBytes || p.copying.kind == noTransfer && len(p.toOwner)+len(p.toSecondary) == 0 {
			continue
		}
		w.replicate() // a marker must follow the last change
		before := len(p.out)
		for end, found := before+left, true; found && len(p.out) < end; {
			found = w.copyNext(p, end)
		}
		w.confirm(p)
		left -= len(p.out) - before
		if left <= 0 {
			return true
		}
	}
	return false
}

// copyNext goes on with a shard until p.out reaches end, and reports whether there was one.
func (w *Worker) copyNext(p *peer, end int) bool {
	t := &p.copying
	if t.kind != noTransfer && !w.stillDue(p) {
		w.abortCopy(p)
	}
	if t.kind == noTransfer && !w.startNext(p) {
		return false
	}
	rep := w.replicaOf(t.shard)
	if t.kind == handOver && rep.followerSynced || w.copyRecords(p, end) {
		w.finishCopy(p, rep)
	}
	return true
}

func (w *Worker) stillDue(p *peer) bool {
	t := &p.copying
	rep := w.replicaOf(t.shard)
	if t.kind == offer { // whose copy counts as backed from its start
		return !rep.holds() && w.ring.owner(t.shard) == p
	}
	due, to := w.transferDue(t.shard, rep)
	return due == t.kind && to == p && rep.follower == p
}

func (w *Worker) abortCopy(p *peer) {
	t := p.copying
	p.copying = transfer{}
	if t.kind == noTransfer {
		return
	}
	rep := w.replicaOf(t.shard)
	if t.kind == offer {
		rep.backed = false
		rep.offers--
	}
	w.review(t.shard, rep)
}

func (w *Worker) startNext(p *peer) bool {
	for len(p.toOwner)+len(p.toSecondary) > 0 {
		queue := &p.toOwner
		if len(p.toOwner) == 0 {
			queue = &p.toSecondary
		}
		s := (*queue)[0]
		*queue = (*queue)[1:]
		rep := w.replicaOf(s)
		rep.queuedIn = 0
		if due, to := w.transferDue(s, rep); to == p {
			w.startCopy(p, due, s, rep)
			return true
		}
		w.review(s, rep)
	}
	p.toOwner, p.toSecondary = nil, nil
	return false
}

func (w *Worker) startCopy(p *peer, due transferKind, s shard.ID, rep *replica) {
	if rep.followerLacks {
		rep.followerSynced, rep.followerLacks = false, false
	}
	switch {
	case due == offer:
		w.setSource(s, rep, p) // it keeps its age, and so can stand in if the owner dies before its take
		rep.backed = true      // so that records which arrive meanwhile make it due again
		rep.offers++
		w.sendReceipts(p, s, rep)
	case rep.follower != p || !rep.followerSynced:
		if rep.follower != p {
			w.dropFollower(s, rep)
		}
		rep.follower = p
		start := w.begin(p, kindFollow, s)
		p.out = wire.AppendBool(p.out, due == handOver)
		closeItem(p.out, start)
		p.count(start)
		w.sendReceipts(p, s, rep)
	}
	p.copying = transfer{kind: due, shard: s}
}

func (w *Worker) copyRecords(p *peer, end int) (ended bool) {
	t := &p.copying
	if w.table.Len(t.shard) == 0 {
		return true
	}
	start := w.begin(p, kindRecords, t.shard)
	ended = w.table.CopyShard(t.shard, &t.cursor, func(change shard.Change) bool {
		p.appendChange(change)
		return len(p.out) < end
	})
	closeItem(p.out, start)
	p.count(start)
	return ended
}

func (w *Worker) finishCopy(p *peer, rep *replica) {
	t := p.copying
	p.copying = transfer{}
	switch t.kind {
	case offer:
		p.open.offers = append(p.open.offers, t.shard)
	case sync:
		w.send(p, kindWhole, t.shard, nil)
		rep.followerSynced, p.open.synced = true, true
	case handOver:
		start := w.begin(p, kindMarker, t.shard)
		p.out = binary.AppendVarint(binary.LittleEndian.AppendUint32(p.out, uint32(rep.epoch)), rep.asOf)
		closeItem(p.out, start)
		p.open.markers = append(p.open.markers, t.shard)
		rep.source, rep.route, rep.backed = p, p, true
		w.endHold(t.shard, rep, current)
	}
}

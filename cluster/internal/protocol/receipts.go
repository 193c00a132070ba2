package protocol

import (
	"encoding/binary"

	"github.com/weir-limiter/weir/internal/wire"
	"github.com/weir-limiter/weir/shard"
)

const (
	// receiptLife is in milliseconds. It outlasts a caller's move past two silent nodes,
	// and the deadline of a tagged check with the forward that may start just before it.
	receiptLife = 5000
	// maxReceipts bounds a worker's receipts. Past it the oldest go.
	maxReceipts = 1 << 18
)

// receipt says that a forwarded or tagged operation has spent or was denied, so that it does not
// spend when it is sent again. Receipts travel ahead of a shard's records, but see peer.lateReceipts.
type receipt struct {
	receiptKey
	// fitted is what shard.Op.Fitted returned.
	fitted uint64
	// resent says that an earlier copy of the question may still arrive.
	resent bool
	// back is the distance to the shard's previous receipt, or 0.
	back   uint32
	keptAt int64
	// from is the node that it was copied from, or 0.
	from Boot
}

// receiptKey is a forward's boot and ticket, or what taggedKey returns.
type receiptKey struct{ origin, ticket uint64 }

func keyOfReceipt(op *shard.Op, asker Boot, ticket uint64) receiptKey {
	if op.Sending.Tag != 0 {
		return taggedKey(op, op.Action)
	}
	return receiptKey{uint64(asker), ticket}
}

// receipts is a queue by age, with a chain through each shard's entries. It is
// written for most charges and hardly ever searched, so a shard is
// indexed only once a question is sent to it again.
type receipts struct {
	// ring has the receipts numbered above oldest, up to newest. Its length is a power of two.
	ring           []receipt
	oldest, newest uint64
	evicted        int64
	// lookAt is the number from which confirmReceipts is due.
	lookAt uint64

	index map[receiptKey]uint64
	// indexed is the number up to which a shard's receipts are in the index.
	indexed    map[shard.ID]uint64
	indexUntil int64
}

func (q *receipts) at(number uint64) *receipt { return &q.ring[number&uint64(len(q.ring)-1)] }

func (q *receipts) push(r receipt) {
	if q.newest-q.oldest == maxReceipts {
		q.oldest++
		q.evicted++
	} else if q.newest-q.oldest == uint64(len(q.ring)) {
		old := *q
		q.ring = make([]receipt, max(16, 2*len(q.ring)))
		for number := q.oldest + 1; number <= q.newest; number++ {
			*q.at(number) = *old.at(number)
		}
	}
	q.newest++
	*q.at(q.newest) = r
}

// chain calls visit for a shard's receipts, from the one numbered last back to those after since.
func (q *receipts) chain(last, since uint64, visit func(*receipt)) {
	for number := last; number > max(q.oldest, since); {
		r := q.at(number)
		visit(r)
		if r.back == 0 {
			return
		}
		number -= uint64(r.back)
	}
}

func (w *Worker) keepReceipt(s shard.ID, r receipt) {
	q, rep := &w.receipts, w.replicaOf(s)
	r.keptAt = w.mono
	if rep.lastReceipt > q.oldest {
		r.back = uint32(q.newest + 1 - rep.lastReceipt)
	}
	q.push(r)
	rep.lastReceipt = q.newest
	if r.resent {
		w.indexReceipts(s, rep)
	}
}

func (w *Worker) indexReceipts(s shard.ID, rep *replica) {
	q := &w.receipts
	if q.index == nil || len(q.index) > 2*maxReceipts {
		q.index, q.indexed = map[receiptKey]uint64{}, map[shard.ID]uint64{}
	}
	q.chain(rep.lastReceipt, q.indexed[s], func(r *receipt) { q.index[r.receiptKey] = r.fitted })
	q.indexed[s], q.indexUntil = rep.lastReceipt, w.mono+receiptLife
}

// findReceipt looks for an earlier application. A first sending can only have
// been overtaken by a second one, and those are always in the index.
func (w *Worker) findReceipt(s shard.ID, rep *replica, key receiptKey, resent bool) (fitted uint64, found bool) {
	if resent {
		w.indexReceipts(s, rep)
	} else if w.receipts.index == nil {
		return 0, false
	}
	fitted, found = w.receipts.index[key]
	return fitted, found
}

func (w *Worker) expireReceipts() (wait int64) {
	q := &w.receipts
	for q.oldest < q.newest && w.mono >= q.at(q.oldest+1).keptAt+receiptLife {
		q.oldest++
	}
	if w.mono >= q.indexUntil {
		q.index, q.indexed = nil, nil
	}
	if q.oldest == q.newest && q.index == nil {
		q.ring = nil
		return Idle
	}
	return receiptLife
}

// sendReceipts sends none back, or they would double each time that a shard goes to and fro.
func (w *Worker) sendReceipts(p *peer, s shard.ID, rep *replica) {
	w.receipts.chain(rep.lastReceipt, 0, func(r *receipt) {
		if r.from != p.Boot {
			p.sendReceipt(s, r)
		}
	})
}

func (p *peer) sendReceipt(s shard.ID, r *receipt) {
	start := len(p.out)
	p.out = r.appendItem(p.out, s)
	p.count(start)
}

// sendLateReceipts follows the changes. A follower that is behind has not been sent all of them.
func (p *peer) sendLateReceipts() {
	if start := len(p.out); p.inFlight < behindBytes {
		p.out = append(p.out, p.lateReceipts...)
		p.count(start)
	}
	p.lateReceipts = p.lateReceipts[:0]
}

func (r *receipt) appendItem(b []byte, s shard.ID) []byte {
	start := len(b)
	b = appendUint64s(openItem(b, kindReceipt, s), r.origin, r.ticket)
	b = wire.AppendBool(binary.AppendUvarint(b, r.fitted), r.resent)
	closeItem(b, start)
	return b
}

func readReceipt(r *wire.Reader, from Boot) receipt {
	return receipt{receiptKey: receiptKey{r.Uint64(), r.Uint64()}, fitted: r.Uvarint(), resent: r.Bool(), from: from}
}

package cluster

import (
	"context"
	"sync/atomic"

	"github.com/weir-limiter/weir/cluster/internal/protocol"
	"github.com/weir-limiter/weir/shard"
)

// keptPlans is the most plans that a workspace keeps for its next use.
const keptPlans = MaxBatch

// workspace is the memory of one caller. Workspaces are reused, so that a check allocates nothing.
type workspace struct {
	node  *Node
	plans []plan
	ops   []*shard.Op
	// batches has one for each actor, and touched lists those that are in use.
	batches []protocol.Batch
	touched []int
	// waiting counts the batches that are not done. The last sends on done.
	waiting atomic.Int32
	done    chan struct{}
	// finishOne is the method value of batchDone, made once.
	finishOne func()
	// shedding ends every operation as unavailable.
	shedding bool
}

func (n *Node) workspaceFor(size int) *workspace {
	if w := n.workspaces.Get(size); w != nil {
		return w
	}
	w := &workspace{node: n, batches: make([]protocol.Batch, n.pool.Len()), done: make(chan struct{}, 1)}
	w.finishOne = w.batchDone
	return w
}

func (w *workspace) batchDone() {
	if w.waiting.Add(-1) == 0 {
		w.done <- struct{}{}
	}
}

// run sends operations to their actors, one message each, and waits for their
// outcomes. After an error the actors may still write to the workspace and the
// operations, so neither may be used again.
func (w *workspace) run(ctx context.Context, ops []*shard.Op) error {
	pool := w.node.pool
	for _, op := range ops {
		i := pool.Of(op.Shard)
		b := &w.batches[i]
		if len(b.Ops) == 0 {
			w.touched, b.Done = append(w.touched, i), w.finishOne
		}
		b.Ops = append(b.Ops, op)
	}
	if len(w.touched) == 0 {
		return nil
	}
	w.waiting.Store(int32(len(w.touched)))
	for _, i := range w.touched {
		w.submit(i)
	}
	if cancelled := ctx.Done(); cancelled == nil {
		<-w.done
	} else {
		select {
		case <-w.done:
		case <-cancelled:
			return ctx.Err()
		}
	}
	w.endRound()
	return nil
}

func (w *workspace) endRound() {
	for _, i := range w.touched {
		w.batches[i].Ops = w.batches[i].Ops[:0]
	}
	w.touched = w.touched[:0]
}

func (w *workspace) submit(actor int) {
	b := &w.batches[actor]
	if !w.shedding && w.node.pool.Offer(actor, input{batch: b}, len(b.Ops)) {
		return
	}
	for _, op := range b.Ops {
		op.Outcome = shard.Unavailable
	}
	w.batchDone()
}

// do runs operations wherever their shards are held. One that found no holder
// ends as shard.Unavailable. After an error they must not be read.
func (n *Node) do(ctx context.Context, ops ...*shard.Op) error {
	if n.life.Err() != nil {
		return ErrClosed
	}
	w := n.workspaceFor(len(ops))
	if err := w.run(ctx, ops); err != nil {
		return err
	}
	n.workspaces.Put(len(ops), w)
	return nil
}

package host

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir-limiter/weir/actor"
	"github.com/weir-limiter/weir/cluster/internal/protocol"
	"github.com/weir-limiter/weir/internal/wait"
	"github.com/weir-limiter/weir/shard"
)

// Actors are the goroutines that own the shards. Each runs a protocol.Worker.
type Actors struct {
	clock   *Clock
	life    context.Context
	pool    *actor.Pool[input]
	workers []*worker
	// reported says that a worker has a new report.
	reported chan struct{}
	// frames are *[]byte, on their way from a link to a worker.
	frames sync.Pool
}

// input is a message to an actor: a batch, an order, or a frame with its link.
type input struct {
	batch *protocol.Batch
	order *protocol.Order
	link  protocol.Link
	frame *[]byte
}

// worker gives a protocol.Worker the time and its actor's messages.
type worker struct {
	*protocol.Worker
	actors *Actors
	report atomic.Pointer[protocol.Report]
}

// start loads the saved counters, and returns the greatest time in them and how many lay past the horizon.
func (a *Actors) start(config actor.Config, self protocol.Boot) (latest, leftOut int64, err error) {
	if a.pool, err = actor.Open[input](config); err != nil {
		return 0, 0, err
	}
	a.reported = make(chan struct{}, 1)
	a.frames.New = func() any { return new([]byte) }
	a.pool.Start(func(table *shard.Table) actor.Machine[input] {
		w := &worker{actors: a}
		settings := protocol.WorkerConfig{Self: self, Table: table, Seed: rand.Uint64(), Report: w.post}
		if config.Disk != nil {
			settings.Saves = a.pool.Saves
		}
		w.Worker = protocol.NewWorker(settings)
		a.workers, latest = append(a.workers, w), max(latest, table.Stats().Latest)
		leftOut += table.Stats().LeftOut
		return w
	})
	return latest, leftOut, nil
}

func (w *worker) post(report protocol.Report) {
	w.report.Store(&report)
	wait.Signal(w.actors.reported)
}

func (w *worker) advance() { w.Advance(w.actors.clock.Mono(), w.actors.clock.lease.Load()) }

func (w *worker) Handle(in input) {
	w.advance()
	switch {
	case in.batch != nil:
		w.Submit(in.batch)
	case in.order != nil:
		w.Obey(*in.order)
	default:
		w.Receive(in.link, *in.frame)
		w.actors.frames.Put(in.frame)
	}
}

func (w *worker) Work() int64 {
	w.advance()
	return w.Worker.Work()
}

func (w *worker) Now() (int64, bool) { return w.Worker.Now(), !w.actors.clock.lease.Load().Booting }

// EachWorker runs a short function on each actor in turn.
func (a *Actors) EachWorker(ctx context.Context, f func(*protocol.Worker, *shard.Table)) error {
	for i, w := range a.workers {
		if err := ctx.Err(); err != nil {
			return err
		}
		if !a.pool.Do(i, func(t *shard.Table) { w.advance(); f(w.Worker, t) }) {
			return ErrClosed
		}
	}
	return nil
}

// EachTable is EachWorker for those who need only the records, and which shards are held here.
func (a *Actors) EachTable(ctx context.Context, f func(t *shard.Table, holds func(shard.ID) bool)) error {
	return a.EachWorker(ctx, func(w *protocol.Worker, t *shard.Table) { f(t, w.Holds) })
}

// awaitOwedCharges waits until the holders have what copies have allowed, or ctx ends.
func (a *Actors) awaitOwedCharges(ctx context.Context) {
	for {
		owed := false
		_ = a.EachWorker(ctx, func(w *protocol.Worker, _ *shard.Table) { owed = owed || w.OwesCharges() }) // The wait is over then.
		if !owed || !wait.Sleep(ctx, 5*time.Millisecond) {
			return
		}
	}
}

// flushReplicas waits until the followers have every change so far, or ctx ends.
func (a *Actors) flushReplicas(ctx context.Context) {
	copied := make(chan struct{}, len(a.workers))
	if a.EachWorker(ctx, func(w *protocol.Worker, _ *shard.Table) { w.OnceAllCopied(func() { wait.Signal(copied) }) }) != nil {
		return
	}
	for range a.workers {
		wait.For(ctx, copied)
	}
}

// CountersDamaged says that files of the saved counters were damaged or missing at the start.
func (a *Actors) CountersDamaged() bool { return a.pool.Damaged() }

// Save waits until the changes so far are on the disk, if there is one. It fails if the disk does, or ctx ends.
func (a *Actors) Save(ctx context.Context) (saved bool) {
	a.pool.Save(ctx)
	return ctx.Err() == nil && !a.pool.Stats().DiskFailing
}

package actor

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/weir-limiter/weir/shard"
)

const (
	// maxQueued is how many offered operations may wait for an actor: some tens
	// of milliseconds of work. Past it new checks are shed.
	maxQueued = 1 << 16
	// poolEnvelopes is how many messages all mailboxes hold together. Past it senders wait.
	poolEnvelopes = 1 << 14
	// runWeight is how many operations an actor takes in before it sends what they caused.
	runWeight = 512
	// closedMark is added to the count of a closed mailbox.
	closedMark = 1 << 50

	// Expiry looks at every record once in sweepSlices × sweepEvery.
	sweepEvery  = 50 * time.Millisecond
	sweepSlices = 200
)

// envelope is a message, a task, or with no weight a mere call to wake up.
type envelope[M any] struct {
	message M
	task    func(*shard.Table)
	weight  int64
	// sent says that the weight is also in the actor's sent.
	sent bool
}

type actor[M any] struct {
	mailbox chan envelope[M]
	// queued is the weight of the envelopes that were admitted and are not handled yet.
	queued, shed atomic.Int64
	// sent is the part of queued that came by Send, and sentOpened the part of that in the current run.
	sent       atomic.Int64
	sentOpened int64

	table   *shard.Table
	machine Machine[M]
	// The times are measured from started.
	started          time.Time
	alarm            *time.Timer
	alarmAt, sweepAt time.Duration
}

func newActor[M any](table *shard.Table, actors int) *actor[M] {
	return &actor[M]{table: table, mailbox: make(chan envelope[M], max(8, poolEnvelopes/actors))}
}

func (a *actor[M]) post(e envelope[M], limit int64) bool {
	e.weight = max(1, e.weight)
	if before := a.queued.Add(e.weight) - e.weight; before >= limit {
		if a.queued.Add(-e.weight) >= closedMark {
			a.wake() // it may be waiting for this weight to go
		} else {
			a.shed.Add(e.weight)
		}
		return false
	}
	a.mailbox <- e
	return true
}

func (a *actor[M]) wake() {
	select {
	case a.mailbox <- envelope[M]{}:
	default: // it has envelopes, so it is awake
	}
}

func (a *actor[M]) close() {
	a.queued.Add(closedMark)
	a.wake()
}

func (a *actor[M]) run() {
	a.started, a.alarm = time.Now(), time.AfterFunc(math.MaxInt64, a.wake)
	defer a.alarm.Stop()
	for ; a.queued.Load() != closedMark; a.work() {
		weight := a.open(<-a.mailbox)
		for weight < runWeight && len(a.mailbox) > 0 {
			weight += a.open(<-a.mailbox)
		}
		a.queued.Add(-weight)
		if a.sentOpened > 0 {
			a.sent.Add(-a.sentOpened)
			a.sentOpened = 0
		}
	}
	a.machine.Stop()
}

func (a *actor[M]) open(e envelope[M]) (weight int64) {
	if e.sent {
		a.sentOpened += e.weight
	}
	if e.task != nil {
		e.task(a.table)
	} else if e.weight > 0 {
		a.machine.Handle(e.message)
	}
	return e.weight
}

// work follows a run of messages, and sets the alarm.
func (a *actor[M]) work() {
	wait := a.machine.Work()
	elapsed := time.Since(a.started)
	wakeAt := elapsed + time.Duration(min(wait, int64(time.Hour/time.Millisecond)))*time.Millisecond
	if a.table.Stats().Records > 0 {
		a.sweep(elapsed)
		wakeAt = min(wakeAt, a.sweepAt)
	}
	if a.alarmAt <= elapsed || wakeAt < a.alarmAt-time.Millisecond {
		a.alarmAt = wakeAt
		a.alarm.Reset(wakeAt - elapsed)
	}
}

func (a *actor[M]) sweep(elapsed time.Duration) {
	if elapsed < a.sweepAt {
		return
	}
	a.sweepAt = elapsed + sweepEvery
	if now, trusted := a.machine.Now(); trusted {
		a.table.Sweep(now, 1+a.table.Steps()/sweepSlices)
	}
}

package sim

import (
	"fmt"
	"slices"

	"github.com/weir-limiter/weir/algorithms"
	"github.com/weir-limiter/weir/cluster/internal/protocol"
	"github.com/weir-limiter/weir/cluster/internal/txn"
	"github.com/weir-limiter/weir/shard"
)

const (
	year = 365 * 24 * 60 * 60 * 1000
	// hugeLimit is never reached, so that its counter shows every lost or doubled charge.
	hugeLimit = 1_000_000
)

// account is one client's counter, and what the world knows that it should hold.
type account struct {
	name   string
	shard  shard.ID
	client shard.Client
	charge shard.Charge

	admitted []admission
	// doubtful is how many more checks may have been charged without an answer.
	doubtful int
	// denied and mayHaveSpent are kept only for a limit that refills.
	denied, mayHaveSpent []span
}

// refills says that the limit's windows turn within a run, so that its counter does not equal what was admitted.
func (a *account) refills() bool { return a.charge.Limit.Window < year }

func (a *account) String() string {
	l := a.charge.Limit
	return fmt.Sprintf("%s (%s, %d in %d ms, shard %d)", a.name, l.Algorithm, l.Max, l.Window, a.shard)
}

// traffic is the checks that clients send all the while.
type traffic struct {
	accounts []*account
	// scripted accounts get no random checks and no audit, but faults excuse their admissions too.
	scripted []*account
	opened   int
	running  bool
	// deadline, unless 0, is how long the caller of a random check waits.
	deadline int64
	pending  []*request
	// unavailable and degraded count answers. slowest is the longest wait of a check on one shard.
	unavailable, degraded int
	slowest               int64
	// turnedAway counts the checks that were not decided, and ended in an error.
	turnedAway int
}

type request struct {
	txn.Txn
	through  *node
	accounts []*account
	sentAt   int64
	// restated says that a charge was sent twice, and answered from its receipt.
	restated bool
	// undid says that it lost a race, and had a charge taken back.
	undid bool
	// inPausedNode says that the check was under way as its node stopped.
	inPausedNode bool
	// then gets the finished request, in place of the accounts.
	then func(*request)
}

func (w *world) newAccount(algorithm algorithms.Algorithm, limit int64, window algorithms.Window) *account {
	a := &account{name: fmt.Sprint("client-", w.traffic.opened), shard: shard.ID(w.traffic.opened % w.shards)}
	rule := algorithms.Limit{Algorithm: algorithm, Max: limit, Window: window}
	if algorithm == algorithms.TokenBucket {
		rule.Refill = 1
	}
	if algorithm == algorithms.TokenBucket && window < year {
		rule.Refill = limit
	}
	w.traffic.opened++
	a.client = shard.ClientOf(a.name)
	a.charge = shard.Charge{Key: a.client.Counter(shard.CounterName{}, rule), Limit: rule, Cost: 1}
	return a
}

var allAlgorithms = []algorithms.Algorithm{algorithms.FixedWindow, algorithms.SlidingLog, algorithms.SlidingCounter, algorithms.TokenBucket}

// startTraffic gives each shard an account with a huge limit, some one with a small limit, and some one that refills.
func (w *world) startTraffic() {
	open := func(limit int64, window algorithms.Window) {
		w.traffic.accounts = append(w.traffic.accounts, w.newAccount(allAlgorithms[w.random.IntN(len(allAlgorithms))], limit, window))
	}
	for range w.shards {
		open(hugeLimit, year)
	}
	for range w.shards / 3 {
		open(w.between(3, 25), year)
	}
	for range w.shards / 2 {
		open(w.between(1, 3), algorithms.Window(w.between(700, 4000)))
	}
	w.traffic.running = true
	var next func()
	next = func() {
		if w.traffic.running {
			w.sendRandom()
		}
		w.after(w.between(0, 60), next)
	}
	next()
}

// burst sends many checks within a span, to meet whatever happens next.
func (w *world) burst(span int64) {
	for range 3 * w.shards {
		w.after(w.between(0, span), func() {
			if w.traffic.running {
				w.sendRandom()
			}
		})
	}
}

// outOfService says that a load balancer would send the node no checks.
func (n *node) outOfService() bool { return !n.state.Ready || n.draining }

func (w *world) sendRandom() {
	open := slices.DeleteFunc(w.nodes(), (*node).outOfService)
	if len(open) == 0 {
		return
	}
	all := w.traffic.accounts
	accounts := []*account{all[w.random.IntN(len(all))]}
	if other := all[w.random.IntN(len(all))]; w.chance(0.1) && other.shard > accounts[0].shard {
		accounts = append(accounts, other)
	}
	w.launch(w.newRequest(open[w.random.IntN(len(open))], algorithms.Charge, 1, nil, accounts...).within(w.traffic.deadline))
}

// within gives a request a deadline, unless that is 0.
func (r *request) within(deadline int64) *request {
	if deadline > 0 {
		r.ConsultAt = r.through.clock().Mono + deadline/2
	}
	return r
}

func (r *request) byCopy() bool {
	return slices.ContainsFunc(r.Parts, func(p txn.Part) bool { return p.ByCopy })
}

func (w *world) send(through *node, mode algorithms.Mode, cost int64, then func(*request), accounts ...*account) {
	w.launch(w.newRequest(through, mode, cost, then, accounts...))
}

func (w *world) newRequest(through *node, mode algorithms.Mode, cost int64, then func(*request), accounts ...*account) *request {
	r := &request{through: through, accounts: accounts, sentAt: w.now, then: then}
	r.Mode = mode
	for _, a := range accounts {
		charge := a.charge
		charge.Cost = cost
		r.Parts = append(r.Parts, txn.Part{Op: shard.Op{Shard: a.shard, Charges: []shard.Charge{charge}}, Required: true})
	}
	return r
}

func (w *world) launch(r *request) {
	r.through.unanswered++
	w.traffic.pending = append(w.traffic.pending, r)
	r.Begin()
	w.nextRound(r)
}

func (w *world) nextRound(r *request) {
	ops := r.Next(nil)
	r.undid = r.undid || slices.ContainsFunc(ops, func(op *shard.Op) bool { return op.Action == shard.Undo })
	r.restated = r.restated || slices.ContainsFunc(ops, func(op *shard.Op) bool { return op.Action == shard.Undo && op.Epoch == 0 })
	switch {
	case r.Finished():
		w.finish(r)
	case len(ops) == 0:
		w.nextRound(r)
	case r.Waiting():
		r.through.submit(ops, func() { w.after(2, func() { w.nextRound(r) }) })
	default:
		r.through.submit(ops, func() { w.after(0, func() { w.nextRound(r) }) })
	}
}

func (n *node) submit(ops []*shard.Op, then func()) {
	waiting := len(ops)
	for _, op := range ops {
		k := n.workerOf(op.Shard)
		k.post(func() {
			k.Submit(&protocol.Batch{Ops: []*shard.Op{op}, Done: func() {
				waiting--
				if waiting == 0 {
					then()
				}
			}})
		})
	}
}

func (w *world) finish(r *request) {
	t := &w.traffic
	i := slices.Index(t.pending, r)
	if i < 0 {
		return
	}
	t.pending = slices.Delete(t.pending, i, i+1)
	r.through.unanswered--
	if len(r.Parts) == 1 {
		t.slowest = max(t.slowest, w.now-max(r.sentAt, r.through.wokeAt))
	}
	unavailable := r.Repeat() == nil && slices.ContainsFunc(r.Parts, func(p txn.Part) bool { return p.Outcome != shard.Done })
	degraded := slices.ContainsFunc(r.Parts, func(p txn.Part) bool { return p.AsOf != 0 })
	switch {
	case r.inPausedNode:
	case unavailable && r.through.state.Stranded:
		t.turnedAway++
	case unavailable:
		t.unavailable++
	case degraded && !r.byCopy():
		t.degraded++
	}
	if r.then != nil {
		r.then(r)
		return
	}
	for i, a := range r.accounts {
		part, took := &r.Parts[i], span{r.sentAt, w.now}
		if r.Allowed() {
			a.admitted = append(a.admitted, admission{
				span: took, shard: a.shard, region: r.through.machine.region, decider: protocol.Boot(part.AnsweredBy), epoch: part.Epoch,
				excused: r.byCopy(), forgettable: r.byCopy() && !w.exclusive,
			})
		} else if a.refills() && part.Outcome == shard.Done && !part.Allowed() {
			a.denied = append(a.denied, took)
		}
		if a.refills() && (r.Allowed() || len(r.Parts) > 1 || !w.exclusive || r.byCopy()) {
			a.mayHaveSpent = append(a.mayHaveSpent, took)
		}
		switch {
		case len(w.regions) > 0 && !w.exclusive && (degraded || w.now-r.sentAt > 500), // both holders may have told the other regions of it
			!r.Allowed() && (unavailable || r.byCopy() || len(r.Parts) > 1 && (!w.exclusive || r.restated)), // an undo needs its charge's epoch
			r.undid && w.mayForgetUndo(r, a):
			a.doubtful++
		}
	}
}

// mayForgetUndo says that a charge may stay though it was taken back: its holder has
// failed since, or it is in a region's log, whose copies are united when they meet.
func (w *world) mayForgetUndo(r *request, a *account) bool {
	return !w.exclusive || r.restated || len(w.regions) > 0 && a.charge.Limit.Algorithm == algorithms.SlidingLog
}

// quiesce stops the traffic, and waits for its answers and their copies.
func (w *world) quiesce() {
	t := &w.traffic
	t.running = false
	w.await("answering", 5000, func() bool {
		return !slices.ContainsFunc(t.pending, func(r *request) bool { return !r.through.dead })
	})
	for _, r := range t.pending {
		for _, a := range r.accounts {
			a.doubtful++
			a.mayHaveSpent = append(a.mayHaveSpent, span{r.sentAt, w.now})
		}
	}
	t.pending = nil
	w.pass(20 + 3*w.maxDelay)
}

// ask runs one check to its end, and enters it in no account.
func (w *world) ask(through *node, mode algorithms.Mode, cost int64, a *account) *txn.Part {
	var answered *request
	w.send(through, mode, cost, func(r *request) { answered = r }, a)
	w.await("one check", 1000, func() bool { return answered != nil })
	return &answered.Parts[0]
}

// probe requires a full answer about each shard in faultRegion, and returns the epochs of their holds.
func (w *world) probe() map[shard.ID]shard.Epoch {
	epochs, nodes, waiting := map[shard.ID]shard.Epoch{}, w.nodesOf(w.faultRegion), len(w.traffic.accounts)
	for i, a := range w.traffic.accounts {
		w.send(nodes[i%len(nodes)], algorithms.Peek, 1, func(r *request) {
			if part := &r.Parts[0]; part.Outcome != shard.Done || part.AsOf != 0 {
				w.fail(fmt.Sprint("answers did not resume for ", a))
			}
			epochs[a.shard] = r.Parts[0].Epoch
			waiting--
		}, a)
	}
	w.await("a probe", 1000, func() bool { return waiting == 0 })
	return epochs
}

func (w *world) reset(through *node, a *account) {
	w.auditVerdicts(a)
	w.log("reset " + a.name)
	op, done := &shard.Op{Shard: a.shard, Action: shard.Reset, Client: &shard.ClientOp{Key: a.client.Self()}}, false
	through.submit([]*shard.Op{op}, func() { done = true })
	w.await("a reset", 1000, func() bool { return done })
	if op.Outcome != shard.Done {
		w.fail("a reset failed")
	}
	a.admitted, a.doubtful = nil, 0
}

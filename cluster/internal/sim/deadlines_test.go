package sim

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-limiter/weir/algorithms"
)

const envoyDeadline = 20

// A holder freezes, for less or more than it takes to be given up. Every other node is asked meanwhile.
func TestACopyAnswersWithinTheDeadlineAndNoMoreThanIsLeft(t *testing.T) {
	const quota, left = 20, 5
	forSeeds(t, max(1, *seeds/8), func(seed uint64) error {
		w := newWorld(seed, simShards)
		w.upgraded, w.maxDelay = true, 1
		return w.run(func() {
			w.found("", int(w.between(2, 5)))
			a := w.newAccount(allAlgorithms[seed%4], quota, year)
			w.ask(w.nodes()[0], algorithms.Charge, quota-left, a)
			w.pass(killLoss)
			holder, _ := w.nodes()[0].placed(a.shard)
			others := slices.DeleteFunc(w.nodes(), func(n *node) bool { return n == holder })
			w.exclusive = false
			holder.freeze()

			allowed := int64(0)
			judge := func(r *request) {
				switch {
				case w.now-r.sentAt > envoyDeadline:
					w.fail(fmt.Sprintf("a check took %d ms", w.now-r.sentAt))
				case r.Parts[0].AsOf == 0:
					w.fail("a copy's answer is not marked")
				case r.Allowed():
					allowed++
				}
			}
			asked := w.between(1, 3*left)
			for i := range asked {
				w.launch(w.newRequest(others[int(i)%len(others)], algorithms.Charge, 1, judge, a).within(envoyDeadline))
				w.pass(w.between(0, 20))
			}
			w.pass([]int64{envoyDeadline, 2000}[w.random.IntN(2)])
			holder.thaw()
			w.endOutage(w.now)
			if allowed != min(asked, left) {
				w.fail(fmt.Sprintf("the copy allowed %d of %d, where %d were left", allowed, asked, left))
			}
			if used := quota - w.ask(holder, algorithms.Peek, 0, a).Charges[0].Verdict.Remaining; used != quota-left+allowed {
				w.fail(fmt.Sprintf("what the copy allowed was not counted once: %d are used", used))
			}
		})
	})
}

// The refund waits for the holder, which then has room for the checks that the copy has denied.
func TestWhatACopyDeniesSpendsNothing(t *testing.T) {
	const quota = 5
	forSeeds(t, max(1, *seeds/16), func(seed uint64) error {
		w := newWorld(seed, simShards)
		w.upgraded, w.maxDelay = true, 1
		return w.run(func() {
			w.found("", 3)
			a := w.newAccount(allAlgorithms[seed%4], quota, year)
			holder, _ := w.nodes()[0].placed(a.shard)
			asker := slices.DeleteFunc(w.shuffled(), func(n *node) bool { return n == holder })[0]
			w.ask(asker, algorithms.Charge, quota, a)
			w.pass(killLoss)
			holder.freeze()
			w.send(asker, algorithms.Refund, quota, func(*request) {}, a)
			for range quota {
				w.launch(w.newRequest(asker, algorithms.Charge, 1, func(r *request) {
					if r.Allowed() {
						w.fail("the copy allowed a client at its limit")
					}
				}, a).within(envoyDeadline))
			}
			w.pass(10 * envoyDeadline)
			holder.thaw()
			w.pass(killLoss)
			if w.ask(asker, algorithms.Peek, 0, a).Charges[0].Verdict.Remaining != quota {
				w.fail("a denied check has spent")
			}
		})
	})
}

func TestACheckOnSeveralShardsWaitsForASilentHolderOnce(t *testing.T) {
	w := newWorld(1, simShards)
	w.upgraded, w.maxDelay = true, 0
	require.NoError(t, w.run(func() {
		w.found("", 2)
		a, b := w.newAccount(algorithms.FixedWindow, 5, year), w.newAccount(algorithms.FixedWindow, 5, year)
		holder, secondary := w.nodes()[0].placed(a.shard)
		holder.freeze()
		took := int64(-1)
		w.launch(w.newRequest(secondary, algorithms.Charge, 1, func(r *request) { took = w.now - r.sentAt }, a, b).within(envoyDeadline))
		w.pass(envoyDeadline)
		assert.InDelta(t, envoyDeadline/2, took, 3) // the time is virtual
	}))
}

func TestPromisesHoldForCallersWithADeadline(t *testing.T) {
	forSeeds(t, max(1, *seeds/4), runWithDeadlines)
}

func runWithDeadlines(seed uint64) error {
	w := newWorld(seed, simShards)
	w.traffic.deadline = envoyDeadline
	return w.run(w.playAny)
}

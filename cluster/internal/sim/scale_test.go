package sim

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-limiter/weir/algorithms"
)

var largeCluster = flag.Int("nodes", 12, "the size of the cluster that TestAJoinOfALargeCluster joins")

type joinCost struct{ readyMs, settledMs, frames, bytes, idleFrames int64 }

// measureJoin adds a node to a settled cluster under traffic, with the given one-way delay.
func measureJoin(t *testing.T, nodes, shards int, delay int64) (cost joinCost) {
	t.Helper()
	w := newWorld(1, shards)
	w.minDelay, w.maxDelay = delay, delay
	require.NoError(t, w.run(func() {
		for i := range nodes {
			w.start(w.addMachine(""), i > 0)
		}
		w.settle()
		for range min(shards, 2000) {
			w.traffic.accounts = append(w.traffic.accounts, w.newAccount(algorithms.FixedWindow, hugeLimit, year))
			w.send(w.shuffled()[0], algorithms.Charge, 1, nil, w.traffic.accounts[len(w.traffic.accounts)-1])
		}
		w.pass(1000)
		idle := w.frames
		w.pass(1000)
		started, frames, bytes := w.now, w.frames, w.bytes
		cost.idleFrames, w.traffic.running = frames-idle, true
		for range 2000 {
			w.after(w.between(0, 1500), w.sendRandom)
		}
		n := w.start(w.addMachine(""), true)
		w.await("readiness", settleLimit, func() bool { return n.state.Ready })
		cost.readyMs = w.now - started
		w.settle()
		cost.settledMs, cost.frames, cost.bytes = w.now-started, w.frames-frames, w.bytes-bytes
		w.pass(1500)
		w.audit()
	}))
	assert.Zero(t, w.traffic.unavailable+w.traffic.degraded)
	return cost
}

func TestAJoinOfALargeCluster(t *testing.T) {
	t.Logf("%+v", measureJoin(t, *largeCluster, 20**largeCluster, 1))
}

func TestAJoinCostsRoundTripsPerPeerAndNotPerShard(t *testing.T) {
	const delay = 25
	few, many := measureJoin(t, 3, 100, delay), measureJoin(t, 3, 100_000, delay)
	t.Logf("100 shards: %+v; 100,000 shards: %+v", few, many)
	assert.Less(t, many.settledMs, few.settledMs+10*2*delay+saveEvery) // the time is virtual
}

// BenchmarkGrowth gives the protocol's cost on clusters of several sizes, without gossip and sockets.
// An operation is a second in which each node is asked 1,000 times, 10 at a time.
func BenchmarkGrowth(b *testing.B) {
	const shards, perNode, together = 2000, 1000, 10
	for _, size := range []int{3, 12, 100} {
		b.Run(fmt.Sprint(size, "-nodes"), func(b *testing.B) {
			w := newWorld(1, shards)
			w.upgraded, w.minDelay, w.maxDelay = true, 1, 1
			require.NoError(b, w.run(func() {
				w.found("", size)
				nodes, accounts := w.nodes(), make([]*account, 10*shards)
				for i := range accounts {
					accounts[i] = w.newAccount(algorithms.FixedWindow, hugeLimit, year)
				}
				w.pass(1000)
				bytes := w.bytes
				w.pass(1000)
				idleBytes, bytes, frames := w.bytes-bytes, w.bytes, w.frames
				for b.Loop() {
					for turn := range perNode / together * size {
						w.after(w.between(0, 999), func() {
							for range together {
								w.send(nodes[turn%size], algorithms.Charge, 1, func(*request) {}, accounts[w.random.IntN(len(accounts))])
							}
						})
					}
					w.pass(1000)
				}
				decisions := float64(b.N * size * perNode)
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/decisions, "ns/decision")
				b.ReportMetric(float64(w.frames-frames)/decisions, "frames/decision")
				b.ReportMetric(float64(w.bytes-bytes)/decisions, "B/decision")
				b.ReportMetric(float64(idleBytes)/float64(size), "idle-B/s/node")
			}))
			assert.Zero(b, w.traffic.unavailable)
		})
	}
}

func TestAFloodOfDenialsDoesNotHoldUpALeave(t *testing.T) {
	w := newWorld(1, simShards)
	require.NoError(t, w.run(func() {
		w.found("", 3)
		a := w.newAccount(algorithms.FixedWindow, 100, year)
		w.traffic.accounts = append(w.traffic.accounts, a)
		w.spendAll(100)
		owner, secondary := w.nodes()[0].placed(a.shard)
		third := slices.DeleteFunc(w.nodes(), func(n *node) bool { return n == owner || n == secondary })[0]
		for range 1200 {
			for range 50 {
				w.send(third, algorithms.Charge, 1, nil, a)
			}
			w.pass(10)
		}
		w.quiesce()
		owner.stop()
		w.await("the leave", 1000, func() bool { return owner.dead })
		w.audit()
	}))
}

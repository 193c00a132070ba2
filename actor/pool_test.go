package actor

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-limiter/weir/algorithms"
	"github.com/weir-limiter/weir/internal/datadir"
	"github.com/weir-limiter/weir/shard"
)

// batch is a message that is decided on the spot.
type batch struct {
	ops  []shard.Op
	done *sync.WaitGroup
}

type decider struct {
	table *shard.Table
	now   *atomic.Int64
}

func (d decider) Handle(b batch) {
	now := d.now.Load()
	for i := range b.ops {
		d.table.Apply(&b.ops[i], shard.Hold{Epoch: 1}, now)
	}
	b.done.Done()
}
func (decider) Work() int64          { return math.MaxInt64 }
func (d decider) Now() (int64, bool) { return d.now.Load(), true }
func (decider) Stop()                {}

type fixture struct {
	*Pool[batch]
	now  atomic.Int64
	disk *datadir.Store
}

const minute = 60_000

func open(t testing.TB, actors int, dir string) *fixture {
	t.Helper()
	f, logger := &fixture{}, slog.New(slog.DiscardHandler)
	f.now.Store(time.Now().UnixMilli())
	var err error
	if dir != "" {
		f.disk, err = datadir.Open(dir, nil, logger)
		require.NoError(t, err)
	}
	f.Pool, err = Open[batch](Config{Actors: actors, Disk: f.disk, Logger: logger})
	require.NoError(t, err)
	f.Start(func(table *shard.Table) Machine[batch] { return decider{table, &f.now} })
	return f
}

func (f *fixture) close(t testing.TB) {
	t.Helper()
	require.NoError(t, f.Close())
	if f.disk != nil {
		require.NoError(t, f.disk.Close())
	}
}

func chargeOf(client int) shard.Op {
	limit, id := algorithms.Limit{Algorithm: algorithms.FixedWindow, Max: algorithms.MaxAmount, Window: 365 * 24 * 60 * minute}, fmt.Sprint(client)
	return shard.Op{Shard: shard.Of(id), Charges: []shard.Charge{{Key: shard.ClientOf(id).Counter(shard.CounterName{}, limit), Limit: limit, Cost: 1}}}
}

// charge spends once for each client, and returns what they have used together.
func (f *fixture) charge(clients int) (used int64) {
	ops := make([][]shard.Op, f.Len())
	for client := range clients {
		op := chargeOf(client)
		ops[f.Of(op.Shard)] = append(ops[f.Of(op.Shard)], op)
	}
	var done sync.WaitGroup
	for i := range ops {
		done.Add(1)
		f.Send(i, batch{ops[i], &done}, len(ops[i]))
		done.Wait()
		for _, op := range ops[i] {
			used += algorithms.MaxAmount - op.Charges[0].Verdict.Remaining
		}
	}
	return used
}

func (f *fixture) counters() (counters int64) {
	for i := range f.Len() {
		f.Do(i, func(t *shard.Table) { counters += t.Stats().Counters })
	}
	return counters
}

func TestAFullMailboxShedsAndRecovers(t *testing.T) {
	f := open(t, 1, "")
	blocked, release := make(chan struct{}), make(chan struct{})
	go f.Do(0, func(*shard.Table) { close(blocked); <-release })
	<-blocked
	var done sync.WaitGroup
	done.Add(2)
	require.True(t, f.Offer(0, batch{done: &done}, maxQueued))
	assert.False(t, f.Offer(0, batch{done: &done}, 7))
	assert.True(t, f.Send(0, batch{done: &done}, 1), "peers' messages are never shed")
	assert.EqualValues(t, 7, f.Stats().Shed)

	close(release)
	done.Wait()
	require.Eventually(t, func() bool { return f.Stats().Queued == 0 }, time.Minute, time.Millisecond)
	done.Add(1)
	assert.True(t, f.Offer(0, batch{done: &done}, 1))
	f.close(t)
	done.Wait() // what was admitted is handled before the end
	assert.False(t, f.Send(0, batch{}, 1))
}

func TestABulkCopyShedsNoCheck(t *testing.T) {
	f := open(t, 1, "")
	for range 2 { // the second time shows that the first left no allowance behind
		blocked, release := make(chan struct{}), make(chan struct{})
		go f.Do(0, func(*shard.Table) { close(blocked); <-release })
		<-blocked
		var done sync.WaitGroup
		done.Add(2)
		require.True(t, f.Send(0, batch{done: &done}, 3*maxQueued))
		require.True(t, f.Offer(0, batch{done: &done}, maxQueued))
		require.False(t, f.Offer(0, batch{done: &done}, 1))
		close(release)
		done.Wait()
		require.Eventually(t, func() bool { return f.Stats().Queued == 0 }, time.Minute, time.Millisecond)
	}
	f.close(t)
}

func TestIdleCountersExpireWithNoTraffic(t *testing.T) {
	t.Parallel()
	f := open(t, 2, "")
	defer f.close(t)
	f.charge(1000)
	f.now.Add(2 * 365 * 24 * 60 * minute)
	require.Eventually(t, func() bool { return f.counters() < 900 }, time.Minute, 10*time.Millisecond)
}

func TestCountersAreWrittenBehind(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	f := open(t, 2, dir)
	defer f.close(t)
	f.charge(1000)
	require.Eventually(t, func() bool { // what a kill -9 would leave
		copied := t.TempDir()
		require.NoError(t, os.CopyFS(copied, os.DirFS(dir)))
		survivor := open(t, 3, copied)
		defer survivor.close(t)
		return survivor.counters() == 1000
	}, time.Minute, 100*time.Millisecond)
}

// byHand stops the saver's timer, for the test to call it.
func (f *fixture) byHand() *saver {
	f.saver.stop()
	f.saver.stopping = make(chan struct{})
	return f.saver
}

func TestDiskUseFollowsLiveCountersAndNotTraffic(t *testing.T) {
	t.Parallel()
	const clients, rounds = 20_000, 15
	dir := t.TempDir()
	f := open(t, 2, dir)
	s := f.byHand()
	for range rounds {
		f.charge(clients)
		s.tend()
		require.Less(t, f.Stats().DiskBytes, int64(slackBytes+3*clients*64))
	}
	f.close(t)

	f = open(t, 1, dir)
	defer f.close(t)
	assert.EqualValues(t, clients*(rounds+1), f.charge(clients))
}

func TestAFailingDiskIsReportedAndMendedByARewrite(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "data")
	f := open(t, 2, dir)
	s := f.byHand()
	require.NoError(t, os.Rename(dir, dir+".away"))
	require.NoError(t, os.WriteFile(dir, nil, 0o600))
	assert.EqualValues(t, 100, f.charge(100))
	s.tend()
	assert.True(t, f.Stats().DiskFailing)
	assert.Positive(t, f.Stats().DiskErrors)
	assert.Regexp(t, "has not saved for .*not a directory.*"+dir, f.DiskTrouble())

	require.NoError(t, os.Remove(dir))
	require.NoError(t, os.Rename(dir+".away", dir))
	s.retryAt = time.Time{}
	s.tend()
	assert.False(t, f.Stats().DiskFailing)
	f.close(t)

	f = open(t, 2, dir)
	defer f.close(t)
	assert.EqualValues(t, 200, f.charge(100))
}

func TestAFailedRewriteLeavesOnlyTheChangesThatWereSavedMeanwhile(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	segment := func(number int) string { return filepath.Join(dir, fmt.Sprintf("counters.%012d.log", number)) }
	f := open(t, 2, dir)
	defer f.close(t)
	s := f.byHand()
	f.charge(1000)
	s.tend()
	f.charge(1000)
	s.savedAt = time.Time{} // The first block of the copy is followed by a saving, and the second fails.
	require.NoError(t, os.Mkdir(segment(4), 0o700))
	require.Error(t, s.rewrite())
	require.NoError(t, os.Remove(segment(4)))
	left, err := filepath.Glob(filepath.Join(dir, "counters.*"))
	require.NoError(t, err)
	assert.Equal(t, []string{segment(1), segment(3)}, left)

	copied := t.TempDir()
	require.NoError(t, os.CopyFS(copied, os.DirFS(dir)))
	survivor := open(t, 1, copied)
	defer survivor.close(t)
	assert.False(t, survivor.Damaged())
	assert.EqualValues(t, 3000, survivor.charge(1000))
}

func TestChangesThatCouldNotBeSavedAreDamageAtTheNextStart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	f := open(t, 1, dir)
	obstacle := filepath.Join(dir, "counters.000000000001.log")
	require.NoError(t, os.Mkdir(obstacle, 0o700))
	f.charge(10)
	require.ErrorContains(t, f.Close(), "could not be saved")
	require.NoError(t, errors.Join(f.disk.Close(), os.Remove(obstacle)))
	for _, damaged := range []bool{true, false} {
		f = open(t, 1, dir)
		assert.Equal(t, damaged, f.Damaged())
		f.close(t)
	}
}

// BenchmarkActors decides on 100,000 keys, in batches of 256. One iteration is one decision.
func BenchmarkActors(b *testing.B) {
	const clients, size = 100_000, 256
	f := open(b, runtime.GOMAXPROCS(0), "")
	defer f.close(b)
	f.charge(clients)
	type charge struct {
		shard shard.ID
		key   shard.Key
	}
	byActor := make([][]charge, f.Len())
	for client := range clients {
		op := chargeOf(client)
		byActor[f.Of(op.Shard)] = append(byActor[f.Of(op.Shard)], charge{op.Shard, op.Charges[0].Key})
	}
	b.SetParallelism(2)
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		m := batch{ops: make([]shard.Op, size), done: new(sync.WaitGroup)}
		for i := range m.ops {
			m.ops[i] = chargeOf(i)
		}
		for n, actor := 0, 0; pb.Next(); {
			c := byActor[actor][rand.IntN(len(byActor[actor]))]
			m.ops[n].Shard, m.ops[n].Charges[0].Key = c.shard, c.key
			n++
			if n == size {
				m.done.Add(1)
				f.Send(actor, m, size)
				m.done.Wait()
				n, actor = 0, (actor+1)%f.Len()
			}
		}
	})
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "decisions/s")
}

func BenchmarkRestore(b *testing.B) {
	const clients = 4_000_000
	dir := b.TempDir()
	f := open(b, 2, dir)
	f.charge(clients)
	f.saver.failing.Store(true) // so that the log is rewritten, with both tables in each file
	f.close(b)
	for b.Loop() {
		f = open(b, 2, dir)
		require.EqualValues(b, clients, f.counters())
		f.close(b)
	}
}

package shard

import (
	"encoding/hex"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-limiter/weir/algorithms"
)

var update = flag.Bool("update", false, "rewrite testdata, which changes the disk and peer formats")

// everyKind applies one operation of each kind, and returns them with their results.
func everyKind(t testing.TB) (*fixture, []*Op) {
	f := newFixture(t, 0x01020304, 0)
	var charges []Charge
	for a := algorithms.FixedWindow; a <= algorithms.TokenBucket; a++ {
		charges = append(charges, charge("ann", "/", perMinute(a, 10), 2))
	}
	charges[1].Shadow = true
	ops := []*Op{f.do(Op{Charges: charges})}
	f.now += 1500
	once := Op{Charges: charges[:2], Request: requestKey, Memo: []byte("memo")}
	ops = append(ops, f.do(once), f.do(once), f.do(*watched("bob", ten)))
	undo, tally := *ops[0], *ops[3]
	undo.Action, undo.Charges, tally.Action, tally.Passed = Undo, undo.Charges[:1], Tally, true
	return f, append(ops, f.do(undo), f.do(tally),
		f.do(Op{Action: Claim, Request: RequestKey(nil), Claimant: 9}),
		f.do(Op{Action: Settle, Request: RequestKey(nil), Claimant: 9, Memo: []byte("answer")}),
		f.resetClient("cat"), f.unblock("bob"), f.block("bob", 1000), f.do(*watched("bob", ten)),
		f.do(Op{Action: Inspect, Request: ClientOf("bob").Self()}),
	)
}

func TestTheFormatsAndDigestsDoNotChange(t *testing.T) {
	const path = "testdata/format1.txt"
	f, ops := everyKind(t)
	var got strings.Builder
	fmt.Fprintln(&got, "shard", Of("ann"), "owners", NewRing(names(3), 12).places)
	for _, op := range ops {
		fmt.Fprintf(&got, "question %x\nresult %x\n", op.AppendQuestion(nil), op.AppendResult(nil))
	}
	for _, r := range f.partition(0).all() {
		fmt.Fprintf(&got, "record %x\n", f.appendRecord(nil, r, wholeLog))
		if r.kind == kindCounter && r.attached {
			fmt.Fprintf(&got, "end of log %x\n", f.appendRecord(nil, r, r.at+1))
		}
	}
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(got.String()), 0o600))
	}
	want, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, strings.ReplaceAll(string(want), "\r", ""), got.String())

	for line := range strings.Lines(string(want)) {
		if text, isRecord := strings.CutPrefix(strings.TrimSpace(line), "record "); isRecord {
			stored, err := hex.DecodeString(text)
			require.NoError(t, err)
			restored := newFixture(t, 1, 0)
			restored.absorb(stored, Restore)
			assert.Equal(t, stored, restored.whole())
			for cut := 1; cut < len(stored); cut++ {
				_, err := restored.Absorb(0, stored[:cut], Merge, 0, start)
				require.Error(t, err)
			}
		}
	}
}

func TestSizesThatTheMemoryFiguresRestOn(t *testing.T) {
	assert.LessOrEqual(t, unsafe.Sizeof(record{}), uintptr(56))
	assert.LessOrEqual(t, unsafe.Sizeof(partition{}), uintptr(88))
}

func TestDistinctNamesHaveDistinctKeys(t *testing.T) {
	keys := map[Key]bool{}
	counters := []CounterName{
		{Dimension: "ab", Scope: "c"}, {Dimension: "a", Scope: "bc"}, {Dimension: "a", Scope: "b", LimitName: "c"},
		{Dimension: "ab", Scope: "c", ScopeKind: ScopePattern}, {Scope: strings.Repeat("x", 2*digestScratch)},
	}
	week, days := algorithms.Limit{Algorithm: algorithms.FixedWindow, Window: algorithms.Week}, algorithms.Limit{Algorithm: algorithms.FixedWindow, Window: 7 * dayMs}
	for _, name := range counters {
		keys[ClientOf("ann").Counter(name, week)], keys[ClientOf("ann").Counter(name, days)], keys[ClientOf("bob").Counter(name, days)] = true, true, true
	}
	assert.Len(t, keys, 3*len(counters))
	slow, fast := perMinute(algorithms.TokenBucket, 1), algorithms.Limit{Algorithm: algorithms.TokenBucket, Max: 9, Window: 1, Refill: 1}
	assert.Equal(t, charge("ann", "/", slow, 1).Key, charge("ann", "/", fast, 1).Key)
}

// checkSound uses a table that has taken in arbitrary bytes.
func (f *fixture) checkSound() {
	for _, r := range f.partition(0).all() {
		if r.kind == kindCounter {
			c := Charge{Key: r.key, Limit: f.limitOf(r), Cost: 1}
			v := f.decide(algorithms.Record, c).Charges[0].Verdict
			require.True(f.t, 0 <= v.Remaining && v.Remaining <= c.Limit.Max)
		}
	}
	f.fork(7).absorb(f.whole(), Merge)
	f.now += answerLife
	f.sweepAll()
	f.Drop(0)
	f.trimRequests(2 * maxTime)
	f.requireEmpty()
}

func FuzzAbsorb(fuzz *testing.F) {
	seed, _ := everyKind(fuzz)
	for _, r := range seed.partition(0).all() {
		fuzz.Add(seed.appendRecord(nil, r, wholeLog), byte(Merge))
		fuzz.Add(seed.appendRecord(nil, r, start+1), byte(Follow))
	}
	fuzz.Fuzz(func(t *testing.T, records []byte, trust byte) {
		f, _ := everyKind(t)
		_, _ = f.Absorb(0, records, Trust(trust%3), Replica, f.now)
		f.checkSound()
	})
}

func FuzzQuestion(fuzz *testing.F) {
	_, ops := everyKind(fuzz)
	for _, op := range ops {
		fuzz.Add(op.AppendQuestion(nil))
	}
	fuzz.Fuzz(func(t *testing.T, question []byte) {
		var op Op
		if _ = op.ReadResult(question); op.ReadQuestion(question) != nil {
			return
		}
		f, _ := everyKind(t)
		_, _ = f.do(op).Report()
		f.checkSound()
	})
}

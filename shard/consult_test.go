package shard

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-limiter/weir/algorithms"
)

// consult returns nil if the copy has no answer.
func (f *fixture) consult(mode algorithms.Mode, charges ...Charge) *Op {
	if op := (&Op{Mode: mode, Charges: charges}); f.Consult(op, f.now) {
		return op
	}
	return nil
}

func TestACopyAnswersAsItsHolderWouldAndChangesNoRecord(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, algorithm algorithms.Algorithm) {
		holder, secondary := newFixture(t, 1, 0), newFixture(t, 2, 0)
		limit, small := perMinute(algorithm, 10), perMinute(algorithm, 4)
		holder.spend("ann", limit, 5)
		secondary.absorb(holder.whole(), Follow)
		before := secondary.whole()
		for step, cost := range []int64{1, 3, 2, 0, 1, 1} {
			holder.now, secondary.now = start+int64(step), start+int64(step)
			charges := func() []Charge { return []Charge{charge("ann", "/", limit, cost), charge("ann", "/new", small, cost)} }
			assert.Equal(t, holder.decide(algorithms.Charge, charges()...).Charges, secondary.consult(algorithms.Charge, charges()...).Charges, "step %d", step)
		}
		assert.Equal(t, before, secondary.whole())
	})
}

func TestACopyKeepsTheDebtOfARecord(t *testing.T) {
	holder, secondary := newFixture(t, 1, 0), newFixture(t, 2, 0)
	for _, mode := range []algorithms.Mode{algorithms.Record, algorithms.Charge, algorithms.Record} {
		assert.Equal(t, holder.decide(mode, charge("ann", "/", ten, 50)).Charges, secondary.consult(mode, charge("ann", "/", ten, 50)).Charges)
	}
	assert.False(t, secondary.consult(algorithms.Charge, charge("ann", "/", ten, 1)).Allowed())
}

func TestACopyCountsOnceWhatItsHolderHasCountedToo(t *testing.T) {
	f := newFixture(t, 1, 0)
	require.True(t, f.consult(algorithms.Charge, charge("ann", "/", ten, 4)).Allowed())
	f.spend("ann", ten, 4)
	assert.EqualValues(t, 5, f.consult(algorithms.Charge, charge("ann", "/", ten, 1)).Charges[0].Verdict.Remaining)
	f.spend("ann", ten, 6)
	assert.False(t, f.consult(algorithms.Charge, charge("ann", "/", ten, 1)).Allowed(), "what others have spent counts")

	f.resetClient("ann")
	f.now += tallyLife
	assert.True(t, f.consult(algorithms.Charge, charge("ann", "/", ten, 10)).Allowed())
}

func TestACopyDeniesABlockedClientAndLeavesRepeatsAndRefundsToTheHolder(t *testing.T) {
	f := newFixture(t, 1, 0)
	f.do(Op{Action: Block, Client: &ClientOp{Key: ClientOf("eve").Self(), ID: "eve", Until: start + 1000}})
	assert.EqualValues(t, start+1000, f.consult(algorithms.Charge, charge("eve", "/", ten, 1)).BlockedUntil)
	assert.Nil(t, f.consult(algorithms.Refund, charge("ann", "/", ten, 1)))
	assert.Nil(t, f.consult(algorithms.Reserve, charge("ann", "/", ten, 1)))

	request := Op{Charges: []Charge{charge("ann", "/", ten, 10)}, Request: Request{Key: RequestKey([]byte("r"))}}
	assert.True(t, f.Consult(&request, f.now))
	assert.False(t, f.Consult(&request, f.now), "the copy has answered it")
	f.now += tallyLife
	f.do(request)
	assert.False(t, f.Consult(&request, f.now), "the holder has")
	assert.False(t, f.Consult(&Op{Charges: request.Charges, Sending: Sending{Tag: 1, Resent: true}}, f.now))
}

func TestACopyWithoutRoomForATallyOnlyDenies(t *testing.T) {
	f := newFixture(t, 1, 0)
	f.spend("spent", ten, 10)
	for i := range maxTallyBytes / tallyBytes {
		require.NotNil(t, f.consult(algorithms.Charge, charge(strconv.Itoa(i), "/", ten, 1)))
	}
	assert.Nil(t, f.consult(algorithms.Charge, charge("new", "/", ten, 1)))
	assert.True(t, f.consult(algorithms.Charge, charge("0", "/", ten, 1)).Allowed())
	assert.False(t, f.consult(algorithms.Charge, charge("spent", "/", ten, 1)).Allowed())

	assert.False(t, f.consult(algorithms.Record, charge("spent", "/", ten, 1)).Allowed())
	assert.EqualValues(t, 2, f.Stats().NoTally)

	f.Sweep(f.now+tallyLife, 1)
	assert.Empty(t, f.tallies)
	assert.Zero(t, f.tallyBytes)
}

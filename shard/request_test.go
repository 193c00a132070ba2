package shard

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

var requestKey = RequestKey([]byte("r1"))

func TestARequestIsDecidedOnceAlsoAfterAFailover(t *testing.T) {
	f := newFixture(t, 1, 0)
	op := Op{Request: requestKey, Memo: []byte("labels"), Charges: []Charge{charge("ann", "/", ten, 3)}}
	first := f.do(op)
	f = f.fork(2)
	f.now += answerLife - 1
	repeat := f.do(op)
	assert.Equal(t, Repeated, repeat.Outcome)
	assert.Equal(t, first.AppendResult([]byte("labels")), repeat.Memo)
	assert.EqualValues(t, 7, f.remaining("ann", ten))
	f.now++
	assert.Equal(t, Done, f.do(op).Outcome)
	assert.EqualValues(t, 4, f.remaining("ann", ten))
}

func TestAClaimHoldsOthersOffUntilItIsSettledGivenUpOrStale(t *testing.T) {
	for name, test := range map[string]struct {
		end  func(f *fixture)
		want Outcome
	}{
		"held":     {func(f *fixture) { f.now += claimLife - 1 }, Pending},
		"stale":    {func(f *fixture) { f.now += claimLife }, Done},
		"settled":  {func(f *fixture) { f.do(Op{Action: Settle, Request: requestKey, Claimant: 1, Memo: []byte("a")}) }, Repeated},
		"given up": {func(f *fixture) { f.do(Op{Action: Settle, Request: requestKey, Claimant: 1}) }, Done},
		"usurped":  {func(f *fixture) { f.do(Op{Action: Settle, Request: requestKey, Claimant: 3, Memo: []byte("a")}) }, Pending},
	} {
		f := newFixture(t, 1, 0)
		for range 2 {
			assert.Equal(t, Done, f.do(Op{Action: Claim, Request: requestKey, Claimant: 1}).Outcome, name)
		}
		pending := f.whole()
		test.end(f)
		f.absorb(pending, Merge)
		assert.Equal(t, test.want, f.do(Op{Action: Claim, Request: requestKey, Claimant: 2}).Outcome, name)
	}
}

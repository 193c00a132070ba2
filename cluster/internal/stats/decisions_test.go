package stats

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/weir-limiter/weir/cluster/internal/admit"
	"github.com/weir-limiter/weir/internal/adminapi"
)

func TestOnlyAnAnswerFromACopyCountsAsStale(t *testing.T) {
	var r Recorder
	r.decisions.Store(&decisionCounts{})
	r.Count([]admit.Answer{
		{Reason: admit.ReasonOK, Allowed: true, Degraded: true, AsOfUnixMs: 17},
		{Reason: admit.ReasonOverLimit, Degraded: true}, // another of its keys was out of reach
		{Reason: admit.ReasonUnavailable, Degraded: true},
	}, time.Millisecond)
	var s adminapi.Stats
	r.ReadStats(&s)
	assert.EqualValues(t, 1, s.Stale)
	assert.EqualValues(t, 2, s.Unavailable)
}

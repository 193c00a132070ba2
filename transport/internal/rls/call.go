package rls

import (
	"cmp"
	"context"
	"slices"

	"github.com/weir-limiter/weir/algorithms"
	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/internal/envoyrules"
)

// call is the working memory of one request. It is reused, so that a request
// allocates the same few times however many descriptors it has.
type call struct {
	request
	// outcomes has one element for each descriptor.
	outcomes []outcome
	// denied is the verdict on the whole request.
	denied bool
	// refusal says why the request is denied without a limit's verdict.
	refusal string
	// degraded says why the verdict may be inexact, if it may.
	degraded string
	// withoutClient says that the domain "weir" has left out every descriptor.
	withoutClient bool

	counterNames, response []byte
	keys                   []cluster.Key
	checks                 []cluster.Check
	answers                []cluster.Answer
}

// outcome is what becomes of one descriptor.
type outcome struct {
	// rule is nil if none matched, if it was replaced, and in the domain "weir".
	rule *envoyrules.Rule
	// counterEnd is where the name of the rule's counter ends in counterNames.
	counterEnd int
	quota      bool

	// The question. A descriptor that is not counted asks none.
	counted bool
	key     cluster.Key
	cost    int64
	mode    algorithms.Mode
	// These are for the domain "weir". With costLeftOut the key has no Cost, and with joins it is another outcome's.
	requestID, unit string
	ttlMs           int64
	costLeftOut     bool
	joins           *outcome
	// joined says that a later outcome joins this one.
	joined bool
	// Where the answer is: the index of the check, and of the key within it.
	checkIndex, keyIndex int

	// The answer.
	over, unlimited, charged bool
	// hasLimit says that the figures below are set.
	hasLimit                     bool
	name                         string
	period                       envoyrules.Period
	limit, remaining, resetAfter int64
}

func (c *call) reset() {
	c.request = request{descriptors: c.descriptors[:0], entries: c.entries[:0]}
	c.outcomes, c.counterNames = c.outcomes[:0], c.counterNames[:0]
	c.denied, c.refusal, c.degraded, c.withoutClient = false, "", "", false
}

// refuse denies a request that cannot be counted. Envoy's client may have made
// it so with a header, and an error would let it pass.
func (c *call) refuse(cause string) { c.denied, c.refusal = true, cause }

// prepare gives each descriptor an outcome that holds its cost and mode.
func (c *call) prepare(mode algorithms.Mode) {
	c.outcomes = slices.Grow(c.outcomes[:0], len(c.descriptors))[:len(c.descriptors)]
	for i := range c.descriptors {
		d, o := &c.descriptors[i], &c.outcomes[i]
		*o = outcome{cost: c.cost(d), mode: mode}
		if d.refund {
			o.mode = algorithms.Refund
		}
	}
}

// unasked is the checkIndex of an outcome that is in no check yet.
const unasked = -1

// ask puts the counted descriptors to the limiter. Those that are charged, and those
// of one reservation, are one check, so that all of them pass or none is charged.
// The others, and those in quota mode, are a check each. The checks that admit come last.
func (c *call) ask(ctx context.Context, limiter Limiter) error {
	// Checks point into keys, which therefore must not grow.
	c.keys = slices.Grow(c.keys[:0], len(c.outcomes))
	c.checks = c.checks[:0]
	for i := range c.outcomes {
		c.outcomes[i].checkIndex = unasked
	}
	c.addChecks(false)
	others := len(c.checks)
	c.addChecks(true)
	c.answers = slices.Grow(c.answers[:0], len(c.checks))[:len(c.checks)]
	if len(c.checks)-others <= 1 {
		return c.askBatch(ctx, limiter, c.checks, c.answers)
	}
	if err := c.askBatch(ctx, limiter, c.checks[:others], c.answers[:others]); err != nil {
		return err
	}
	return c.askInTurn(ctx, limiter, c.checks[others:], c.answers[others:])
}

func (c *call) addChecks(admitting bool) {
	for i := range c.outcomes {
		lead := &c.outcomes[i]
		if !lead.counted || lead.checkIndex != unasked || (lead.mode.Admits() && !lead.quota) != admitting {
			continue
		}
		check, first := cluster.Check{Mode: lead.mode, RequestID: lead.requestID}, len(c.keys)
		gathers, end := admitting || lead.mode.Settles(), i+1
		if gathers || lead.joined {
			end = len(c.outcomes)
		}
		for j := i; j < end; j++ {
			o := &c.outcomes[j]
			together := o == lead || o.joins == lead || gathers
			if o.counted && together && o.mode == lead.mode && o.requestID == lead.requestID {
				c.addKey(o, first)
				check.TTLMs = cmp.Or(check.TTLMs, o.ttlMs)
			}
		}
		check.Keys = c.keys[first:]
		c.checks = append(c.checks, check)
	}
}

// addKey is for the next check, whose keys start at first.
func (c *call) addKey(o *outcome, first int) {
	if o.checkIndex = len(c.checks); o.joins != nil {
		o.keyIndex = o.joins.keyIndex
		return
	}
	if o.keyIndex = len(c.keys) - first; !o.costLeftOut {
		o.key.Cost = &o.cost
	}
	c.keys = append(c.keys, o.key)
}

func (c *call) askBatch(ctx context.Context, limiter Limiter, checks []cluster.Check, answers []cluster.Answer) error {
	if len(checks) == 0 {
		return nil
	}
	if err := limiter.CheckBatch(ctx, checks, answers); err != nil {
		return err
	}
	for i := range answers {
		if err := answers[i].Err; err != nil {
			return err
		}
		if c.degraded != string(cluster.ReasonUnavailable) { // That is the gravest.
			c.degraded = cmp.Or(answers[i].Degradation(), c.degraded)
		}
	}
	return nil
}

// askInTurn is for checks that cannot be one, such as a charge and a reserve. It peeks, and then asks
// until one is denied, starting with those that would be. So only a race leaves a denied request charged.
func (c *call) askInTurn(ctx context.Context, limiter Limiter, checks []cluster.Check, answers []cluster.Answer) error {
	peeks := make([]cluster.Check, len(checks))
	for i := range checks {
		peeks[i] = cluster.Check{Keys: checks[i].Keys, Mode: algorithms.Peek}
	}
	if err := c.askBatch(ctx, limiter, peeks, answers); err != nil {
		return err
	}
	var doubtful, likely []int
	for i := range answers {
		if answers[i].Allowed {
			likely = append(likely, i)
		} else {
			doubtful = append(doubtful, i)
		}
	}
	for _, i := range slices.Concat(doubtful, likely) {
		if err := c.askBatch(ctx, limiter, checks[i:i+1], answers[i:i+1]); err != nil || !answers[i].Allowed {
			return err
		}
	}
	return nil
}

// limitsOf returns the answers of a descriptor's own limits. One that no node
// could decide is left out.
func (c *call) limitsOf(o *outcome) []cluster.LimitAnswer {
	answer := &c.answers[o.checkIndex]
	if len(c.checks[o.checkIndex].Keys) == 1 {
		return answer.Limits
	}
	firstOf := func(key int) int {
		i, _ := slices.BinarySearchFunc(answer.Limits, key, func(l cluster.LimitAnswer, key int) int { return answer.Origin(&l) - key })
		return i
	}
	return answer.Limits[firstOf(o.keyIndex):firstOf(o.keyIndex+1)]
}

// setFigures takes what is left and, as the reset, the wait of a limit that
// denies or else the time until its whole quota is back.
func (o *outcome) setFigures(limit *cluster.LimitAnswer) {
	o.hasLimit, o.remaining, o.resetAfter = true, limit.Remaining, limit.ResetAfterMs
	switch {
	case limit.RetryAfterMs > 0:
		o.resetAfter = limit.RetryAfterMs
	case limit.RetryAfterMs == algorithms.Never && o.resetAfter == 0:
		// No wait is long enough, and "now" would invite a retry at once.
		o.resetAfter = limit.WindowMs
	}
}

package rls

import (
	"context"
	"fmt"
	"math"

	"github.com/weir-limiter/weir/algorithms"
	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/internal/envoyrules"
	"github.com/weir-limiter/weir/policy"
)

// decideByRules decides a request as envoyproxy/ratelimit does. A nil domain has no limits.
func (c *call) decideByRules(ctx context.Context, limiter Limiter, domain *envoyrules.Domain, allQuota bool) error {
	mode := algorithms.Record
	if domain != nil && domain.SparesDenied() {
		mode = algorithms.Charge
	}
	c.prepare(mode)
	if domain == nil {
		return nil
	}
	if err := c.match(domain); err != nil {
		return err
	}
	c.dropReplaced()
	c.buildKeys(allQuota)
	if mode == algorithms.Charge {
		return c.chargeSparingDenied(ctx, limiter)
	}
	err := c.askRules(ctx, limiter)
	c.denied = c.isOver()
	return err
}

func (c *call) match(domain *envoyrules.Domain) error {
	for i := range c.descriptors {
		d, o := &c.descriptors[i], &c.outcomes[i]
		if d.override.present {
			period, err := d.override.period()
			if err != nil {
				return &cluster.InputError{Field: fmt.Sprintf("descriptors[%d]", i), Problem: err.Error()}
			}
			o.rule, c.counterNames = domain.Override(d.override.requests, period), domain.AppendCounter(c.counterNames, d.entries)
		} else {
			o.rule, c.counterNames = domain.Match(c.counterNames, d.entries)
		}
		o.counterEnd = len(c.counterNames)
	}
	return nil
}

// dropReplaced switches off the rules that another matched rule replaces. A
// rule that is itself replaced, or in shadow mode, still replaces others.
func (c *call) dropReplaced() {
	var replaced map[string]bool
	for i := range c.outcomes {
		if rule := c.outcomes[i].rule; rule != nil {
			for _, name := range rule.Replaces {
				if replaced == nil {
					replaced = map[string]bool{}
				}
				replaced[name] = true
			}
		}
	}
	if replaced == nil {
		return
	}
	for i := range c.outcomes {
		if o := &c.outcomes[i]; o.rule != nil && !o.rule.Unlimited() && replaced[o.rule.Name] {
			o.rule = nil
		}
	}
}

func (c *call) buildKeys(allQuota bool) {
	names := string(c.counterNames)
	start := 0
	for i := range c.outcomes {
		o := &c.outcomes[i]
		name := names[start:o.counterEnd]
		start = o.counterEnd
		switch {
		case o.rule == nil:
			o.quota = allQuota
		case o.rule.Unlimited():
			o.unlimited = true
		default:
			o.counted, o.quota = true, allQuota || o.rule.Quota
			o.key = cluster.Key{ClientID: name, Policy: &o.rule.Policy}
			if o.cost == 0 && o.mode == algorithms.Charge {
				// The cost comes later, and is charged only if anything remains.
				o.cost, o.mode = 1, algorithms.Peek
			}
		}
	}
}

func (o *outcome) readRuleAnswer(limits []cluster.LimitAnswer) {
	configured := &o.rule.Policy.Limits[0]
	if len(limits) == 0 {
		o.over = o.rule.Policy.DenyOnFailure && !configured.Shadow && o.mode != algorithms.Refund
		return
	}
	o.setFigures(&limits[0])
	o.over = !limits[0].Allowed && !configured.Shadow
	o.name, o.period, o.limit = o.rule.Name, o.rule.Period, requestsPerUnit(configured, &limits[0])
}

// requestsPerUnit is a bucket's rate, or else the limit. If an override has changed a
// bucket, only the time that it takes to fill tells its rate.
func requestsPerUnit(configured *policy.Limit, answer *cluster.LimitAnswer) int64 {
	switch {
	case configured.Algorithm != algorithms.TokenBucket:
		return answer.Limit
	case answer.Limit == configured.Max && answer.WindowMs == configured.Span(0):
		return configured.Refill
	}
	return int64(min(math.Round(float64(answer.Limit)*float64(configured.Window)/float64(answer.WindowMs)), algorithms.MaxAmount))
}

// isOver reports whether any ordinary descriptor is over, or there are quota
// descriptors and all of them are.
func (c *call) isOver() bool {
	var ordinaryOver, quotasOver, quotaLeft bool
	for i := range c.outcomes {
		switch o := &c.outcomes[i]; {
		case !o.quota:
			ordinaryOver = ordinaryOver || o.over
		case o.over:
			quotasOver = true
		default:
			quotaLeft = true
		}
	}
	return ordinaryOver || quotasOver && !quotaLeft
}

func (c *call) askRules(ctx context.Context, limiter Limiter) error {
	if err := c.ask(ctx, limiter); err != nil {
		return err
	}
	for i := range c.outcomes {
		if o := &c.outcomes[i]; o.counted {
			limits := c.limitsOf(o)
			o.readRuleAnswer(limits)
			o.charged = o.mode == algorithms.Charge && c.answers[o.checkIndex].Allowed && len(limits) > 0 && limits[0].Allowed
		}
	}
	return nil
}

package rls

import (
	"cmp"
	"context"
	"fmt"

	"github.com/weir-limiter/weir/algorithms"
	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/policy"
	"github.com/weir-limiter/weir/policy/envoy"
)

// decideByRules decides a request as envoyproxy/ratelimit does. A nil domain has no limits.
func (c *call) decideByRules(ctx context.Context, limiter Limiter, domain *envoy.Domain, allQuota bool) error {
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
	if err := c.ask(ctx, limiter); err != nil {
		return err
	}
	for i := range c.outcomes {
		if o := &c.outcomes[i]; o.counted {
			o.readRuleAnswer(c.limitsOf(o))
		}
	}
	ordinaryOver, quotasOver := c.tally()
	c.denied = ordinaryOver || quotasOver
	if mode == algorithms.Charge && quotasOver && !ordinaryOver {
		return c.giveBack(ctx, limiter)
	}
	return nil
}

func (c *call) match(domain *envoy.Domain) error {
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
			if o.quota && o.mode == algorithms.Charge {
				o.key.Policy = withoutVeto(o.key.Policy)
			}
		}
	}
}

// withoutVeto makes a rule's limit a shadow one: charged when it fits, and no
// hindrance to the other keys of its check when it does not.
func withoutVeto(rule *policy.Policy) *policy.Policy {
	limit := rule.Limits[0]
	limit.Shadow = true
	return &policy.Policy{Name: rule.Name, Limits: []policy.Limit{limit}}
}

func (o *outcome) readRuleAnswer(limits []cluster.LimitAnswer) {
	configured := &o.rule.Policy.Limits[0]
	if len(limits) == 0 {
		o.over = o.rule.Policy.DenyOnFailure && !configured.Shadow && o.mode != algorithms.Refund
		return
	}
	o.setFigures(&limits[0])
	o.over = !limits[0].Allowed && !configured.Shadow
	// A bucket's rate is what fits "requests per unit".
	o.name, o.period, o.limit = o.rule.Name, o.rule.Period, cmp.Or(configured.Refill, configured.Max)
}

// tally reports whether any ordinary descriptor is over, and whether there are
// quota descriptors and all of them are.
func (c *call) tally() (ordinaryOver, quotasOver bool) {
	quotaLeft := false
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
	return ordinaryOver, quotasOver && !quotaLeft
}

// giveBack refunds what the ordinary descriptors were charged for a request
// that its quotas then denied. The engine cannot know of that verdict.
func (c *call) giveBack(ctx context.Context, limiter Limiter) error {
	for i := range c.outcomes {
		if o := &c.outcomes[i]; o.counted {
			limits := c.limitsOf(o)
			o.counted = o.mode == algorithms.Charge && len(limits) > 0 && limits[0].Allowed
			o.mode = algorithms.Refund
		}
	}
	if err := c.ask(context.WithoutCancel(ctx), limiter); err != nil {
		return err
	}
	for i := range c.outcomes {
		if o := &c.outcomes[i]; o.counted {
			o.readRuleAnswer(c.limitsOf(o))
		}
	}
	return nil
}

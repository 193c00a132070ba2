package rls

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/weir-limiter/weir/algorithms"
)

// chargeSparingDenied decides a request in a domain where a denied one charges nothing. The ordinary
// descriptors pass together or not at all. After them, each quota descriptor stands alone.
func (c *call) chargeSparingDenied(ctx context.Context, limiter Limiter) error {
	if c.pick(func(o *outcome, _ *descriptor) bool { return !o.quota }) {
		if err := c.askRules(ctx, limiter); err != nil {
			return err
		}
	}
	if c.pick(func(o *outcome, _ *descriptor) bool { return o.quota }) {
		if err := c.askQuotas(ctx, limiter); err != nil {
			return err
		}
	}
	c.denied = c.isOver()
	if !c.pick(c.correct) {
		return nil
	}
	correcting, cancel := halfway(ctx)
	defer cancel()
	// The verdict must not wait for a silent node. A correction that has been sent goes on without it.
	if err := c.askRules(correcting, limiter); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return nil
}

// pick sets which of the descriptors with a limit are asked next, and reports whether any is.
func (c *call) pick(choose func(*outcome, *descriptor) bool) (picked bool) {
	for i := range c.outcomes {
		o := &c.outcomes[i]
		o.counted = o.key.Policy != nil && choose(o, &c.descriptors[i])
		picked = picked || o.counted
	}
	return picked
}

// askQuotas only peeks if an ordinary descriptor has denied the request.
func (c *call) askQuotas(ctx context.Context, limiter Limiter) error {
	vetoed := slices.ContainsFunc(c.outcomes, func(o outcome) bool { return o.over })
	for i := range c.outcomes {
		if o := &c.outcomes[i]; vetoed && o.counted && o.mode == algorithms.Charge {
			o.mode = algorithms.Peek
		}
	}
	return c.askRules(ctx, limiter)
}

// halfway returns a context that outlives a caller who hangs up, and ends halfway to its deadline.
func halfway(caller context.Context) (context.Context, context.CancelFunc) {
	ctx := context.WithoutCancel(caller)
	if deadline, set := caller.Deadline(); set && caller.Err() == nil {
		return context.WithTimeout(ctx, max(time.Until(deadline)/2, time.Millisecond))
	}
	return ctx, func() {}
}

// correct sets the mode that mends what a descriptor was charged, and reports whether it needs any.
//
// A descriptor's own addend may be the cost of a response that has been sent,
// so it is charged as long as anything remains. Any other cost is given back if
// the request is denied for a reason that the engine could not know.
func (c *call) correct(o *outcome, d *descriptor) (needed bool) {
	switch {
	case !o.hasLimit || d.refund || c.cost(d) == 0:
		return false
	case d.hasAddend:
		o.mode = algorithms.Record
		return !o.charged && o.remaining > 0
	}
	o.mode = algorithms.Refund
	return o.charged && c.denied
}

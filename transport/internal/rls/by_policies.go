package rls

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/weir-limiter/weir/algorithms"
	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/internal/envoyrules"
	httpreq "github.com/weir-limiter/weir/internal/request"
)

// decideByPolicies decides a request of the domain "weir": each descriptor that
// names a client is a key, and those that are charged must all allow.
func (c *call) decideByPolicies(ctx context.Context, limiter Limiter) error {
	c.prepare(algorithms.Charge)
	for i := range c.descriptors {
		o := &c.outcomes[i]
		if problem := o.readKey(c.descriptors[i].entries); problem != "" {
			o.over = true
			c.refuse(fmt.Sprintf("descriptors[%d]: %s", i, problem))
		}
	}
	if c.denied {
		return nil
	}
	c.withoutClient = !slices.ContainsFunc(c.outcomes, func(o outcome) bool { return o.counted })
	c.placeHits()
	err := c.ask(ctx, limiter)
	if bad, ok := errors.AsType[*cluster.InputError](err); ok {
		for i := range c.outcomes {
			c.outcomes[i].over = c.outcomes[i].counted
		}
		c.refuse(bad.Error())
		return nil
	} else if err != nil {
		return err
	}
	for i := range c.outcomes {
		if o := &c.outcomes[i]; o.counted {
			answer := &c.answers[o.checkIndex]
			o.readPolicyAnswer(answer, c.limitsOf(o))
			c.denied = c.denied || !answer.Allowed
		}
	}
	return nil
}

var entryModes = map[string]algorithms.Mode{
	"charge": algorithms.Charge, "record": algorithms.Record, "reserve": algorithms.Reserve, "commit": algorithms.Commit, "renew": algorithms.Renew,
}

// readKey leaves a descriptor uncounted if it has no entry for a client, which
// is what skip_if_absent makes of a missing header. It ignores entries that it
// does not know: Envoy adds one for each condition of a rule, such as header_match.
func (o *outcome) readKey(entries []envoyrules.Entry) (problem string) {
	key := &o.key
	address, mode, ttl := "", "charge", "0"
	if slices.ContainsFunc(entries, isRulesEntry) {
		key.Request, o.counted = readRequest(entries), true
	}
	for _, entry := range entries {
		switch entry.Key {
		case "client_id":
			key.ClientID, o.counted = cmp.Or(entry.Value, key.ClientID), true
		case "remote_address":
			address, o.counted = entry.Value, true
		case "resource":
			key.Resource, key.IsPath = entry.Value, false
		case "path":
			key.Resource, key.IsPath = entry.Value, true
		case "dimension":
			key.Dimension = entry.Value
		case "tier":
			key.Tier = entry.Value
		case "mode":
			mode = entry.Value
		case "request_id":
			o.requestID = entry.Value
		case "unit":
			o.unit = entry.Value
		case "ttl_ms":
			ttl = entry.Value
		}
	}
	switch {
	case key.ClientID != "":
		key.Dimension = cmp.Or(key.Dimension, "user")
	case key.Dimension == "" || key.Dimension == httpreq.AddressDimension:
		key.ClientID, key.Dimension = address, httpreq.AddressDimension
	default:
		// In another dimension, the node cannot know that the id is an address.
		key.ClientID = httpreq.ClientID(address)
	}
	key.Resource = cmp.Or(key.Resource, "/")
	named, knownMode := entryModes[mode]
	if o.mode != algorithms.Refund {
		o.mode = named
	}
	ttlMs, err := strconv.ParseInt(ttl, 10, 64)
	if o.mode.Reserves() {
		o.ttlMs = ttlMs
	}
	switch {
	case !o.counted:
		return ""
	case !knownMode:
		return "the entry mode must be charge, record, reserve, commit or renew"
	case o.mode.Reserves() && o.requestID == "":
		return "the entry request_id must not be empty in a reserve, a commit or a renew"
	case err != nil:
		return "the entry ttl_ms must be a whole number"
	case key.Request != nil:
		return ""
	case key.ClientID == "":
		return "the client must not be empty"
	case len(key.ClientID) > cluster.MaxFieldBytes:
		return fmt.Sprintf("the client must not be longer than %d bytes", cluster.MaxFieldBytes)
	}
	return ""
}

// isRulesEntry marks a descriptor that holds a request, for the gateway's rules to take keys from.
func isRulesEntry(entry envoyrules.Entry) bool { return entry.Key == "rules" }

// headerEntry starts the key of an entry that holds one of that request's headers.
const headerEntry = "header:"

func readRequest(entries []envoyrules.Entry) *cluster.Request {
	r := new(cluster.Request)
	for _, entry := range entries {
		switch name, isHeader := strings.CutPrefix(entry.Key, headerEntry); {
		case isHeader:
			r.Headers = append(r.Headers, cluster.Header{Name: name, Value: entry.Value})
		case name == "method":
			r.Method = entry.Value
		case name == "host":
			r.Host = entry.Value
		case name == "path":
			r.Path = entry.Value
		case name == "remote_address":
			r.Address = entry.Value
		}
	}
	return r
}

func (o *outcome) readPolicyAnswer(answer *cluster.Answer, limits []cluster.LimitAnswer) {
	limit := tightest(limits)
	if limit == nil {
		// A block or a failure denies without a limit's verdict.
		o.over = !answer.Allowed && (answer.Reason == cluster.ReasonBlocked || answer.Reason == cluster.ReasonUnavailable)
		o.unlimited = !o.over && answer.Reason != cluster.ReasonNoPolicy && answer.Reason != cluster.ReasonUnavailable
	} else {
		o.setFigures(limit)
		o.over = !limit.Allowed
		o.name, o.limit, o.period = limit.Policy, limit.Limit, envoyrules.PeriodOf(windowOf(limit))
	}
	o.over = o.over || !answer.Allowed && answer.Reason == cluster.ReasonExpired
	if o.over && answer.RetryAfterMs > 0 {
		o.resetAfter = answer.RetryAfterMs
	}
}

// windowOf recognises a calendar month by its start and end, since an answer has only a length.
func windowOf(limit *cluster.LimitAnswer) algorithms.Window {
	resetAt := limit.ResetAtUnix * 1000
	if start, end := algorithms.Month.Bounds(resetAt - 1); end == resetAt && end-start == limit.WindowMs {
		return algorithms.Month
	}
	return algorithms.Window(limit.WindowMs)
}

// tightest returns the denying limit with the longest wait, else the one with
// the least remaining, else nil. Shadow limits are passed over.
func tightest(limits []cluster.LimitAnswer) *cluster.LimitAnswer {
	var best *cluster.LimitAnswer
	for i := range limits {
		limit := &limits[i]
		// As an unsigned number, Never is the longest wait.
		if !limit.Shadow && (best == nil ||
			uint64(limit.RetryAfterMs) > uint64(best.RetryAfterMs) ||
			best.Allowed && limit.Remaining < best.Remaining) {
			best = limit
		}
	}
	return best
}

package policy

import (
	"net/netip"

	"github.com/gaissmai/bart"
)

const noPolicy = -1

// index finds the policy of a key. It holds policies by their place in the
// file, so sets that differ only in their pending changes share one index.
//
// A part that the file does not use costs a lookup one comparison.
type index struct {
	byClient map[string]*rules
	byRange  *bart.Table[*addressRange]
	byTier   map[string]*rules
	anyone   rules

	clientTier map[string]string
	tierPolicy map[string]int
	fallback   int
}

// addressRange is the assignments of one CIDR.
type addressRange struct {
	rules
	// wider is the next range that holds this one. It gets its turn when none of
	// these rules matches the resource and the dimension.
	wider *addressRange
	bits  int
}

func (x *index) find(q *Query) (policy int, pattern string) {
	if len(x.byClient) > 0 {
		if r := x.byClient[q.ClientID].find(q); r != nil {
			return r.policy, r.pattern
		}
	}
	if x.byRange != nil {
		if r, _ := x.findByAddress(q); r != nil {
			return r.policy, r.pattern
		}
	}
	tier := q.Tier
	if len(x.clientTier) > 0 {
		if listed, found := x.clientTier[q.ClientID]; found {
			tier = listed
		}
	}
	if tier != "" && len(x.byTier) > 0 {
		if r := x.byTier[tier].find(q); r != nil {
			return r.policy, r.pattern
		}
	}
	if r := x.anyone.find(q); r != nil {
		return r.policy, r.pattern
	}
	if tier != "" {
		if policy, found := x.tierPolicy[tier]; found {
			return policy, anyResource
		}
	}
	return x.fallback, anyResource
}

// findByAddress also returns the length of the rule's range.
func (x *index) findByAddress(q *Query) (r *rule, bits int) {
	if x.byRange == nil {
		return nil, 0
	}
	addr, ok := parseAddress(q.ClientID)
	if !ok {
		return nil, 0
	}
	for within, _ := x.byRange.Lookup(addr); within != nil; within = within.wider {
		if r := within.find(q); r != nil {
			return r, within.bits
		}
	}
	return nil, 0
}

func (x *index) add(sel selector, policy int) {
	x.rulesOf(sel.subject).add(newRule(sel, policy))
}

func (x *index) rulesOf(who subject) *rules {
	switch {
	case who.clientID != "":
		return ensure(&x.byClient, who.clientID)
	case who.tier != "":
		return ensure(&x.byTier, who.tier)
	case !who.network.IsValid():
		return &x.anyone
	}
	if x.byRange == nil {
		x.byRange = new(bart.Table[*addressRange])
	}
	within, found := x.byRange.Get(who.network)
	if !found {
		within = &addressRange{bits: who.network.Bits()}
		x.byRange.Insert(who.network, within)
	}
	return &within.rules
}

// seal must follow the last add.
func (x *index) seal() {
	if x.byRange == nil {
		return
	}
	for network, within := range x.byRange.All() {
		if network.Bits() > 0 {
			within.wider, _ = x.byRange.LookupPrefix(netip.PrefixFrom(network.Addr(), network.Bits()-1).Masked())
		}
	}
}

// ensure returns the value of a key, and makes the map and the value as needed.
func ensure[V any](m *map[string]*V, key string) *V {
	if *m == nil {
		*m = map[string]*V{}
	}
	v := (*m)[key]
	if v == nil {
		v = new(V)
		(*m)[key] = v
	}
	return v
}

package policy

import (
	"cmp"

	"github.com/cespare/xxhash/v2"
)

// clientParts is how many parts the clients of a layer are kept in. A change to
// one client rebuilds only its part.
const clientParts = 1024

func partOf(clientID string) int { return int(xxhash.Sum64String(clientID) % clientParts) }

// layer is the index of what an [Overlay] adds to a file.
type layer struct {
	// clients holds the assignments and tiers of single clients. A nil part is empty.
	clients [clientParts]*index
	// groups holds the assignments of ranges, of tiers and of anyone.
	groups     *index
	tierPolicy map[string]int
	// file is the set underneath.
	file *Set
}

var (
	emptyIndex index
	emptyLayer = layer{groups: &emptyIndex}
)

// choice is the outcome of resolution, with its reasons.
type choice struct {
	basis  Basis
	policy int
	// rule is nil unless an assignment won. bits is the length of its range.
	rule *rule
	bits int
	// added says that the rule is the layer's.
	added bool
}

func (c choice) pattern() string {
	if c.rule == nil {
		return anyResource
	}
	return c.rule.pattern
}

// find is index.find over two indexes.
func (l *layer) find(file *index, q *Query) choice {
	own := l.indexOf(q.ClientID)
	if c := better(BasisClient, own.byClient[q.ClientID].find(q), file.byClient[q.ClientID].find(q)); c.rule != nil {
		return c
	}
	if c := l.findByAddress(file, q); c.rule != nil {
		return c
	}
	tier := cmp.Or(own.clientTier[q.ClientID], file.clientTier[q.ClientID], q.Tier)
	if c := better(BasisTier, l.groups.byTier[tier].find(q), file.byTier[tier].find(q)); c.rule != nil {
		return c
	}
	if c := better(BasisAnyone, l.groups.anyone.find(q), file.anyone.find(q)); c.rule != nil {
		return c
	}
	if policy, found := l.tierPolicy[tier]; found {
		return choice{basis: BasisTierPolicy, policy: policy}
	}
	if policy, found := file.tierPolicy[tier]; found {
		return choice{basis: BasisTierPolicy, policy: policy}
	}
	if file.fallback == noPolicy {
		return choice{basis: BasisNone, policy: noPolicy}
	}
	return choice{basis: BasisDefault, policy: file.fallback}
}

func (l *layer) indexOf(clientID string) *index {
	return cmp.Or(l.clients[partOf(clientID)], &emptyIndex)
}

func (l *layer) findByAddress(file *index, q *Query) choice {
	added, addedBits := l.groups.findByAddress(q)
	written, writtenBits := file.findByAddress(q)
	switch {
	case addedBits > writtenBits:
		written = nil
	case addedBits < writtenBits:
		added = nil
	}
	c := better(BasisRange, added, written)
	c.bits = max(addedBits, writtenBits)
	return c
}

// better picks between two rules of one subject, either of which may be nil.
// The added one beats its equal.
func better(basis Basis, added, written *rule) choice {
	switch {
	case added != nil && (written == nil || added.rank() >= written.rank()):
		return choice{basis: basis, policy: added.policy, rule: added, added: true}
	case written != nil:
		return choice{basis: basis, policy: written.policy, rule: written}
	}
	return choice{}
}

package cluster

import (
	"sort"

	"github.com/weir-limiter/weir/cluster/internal/protocol"
	"github.com/weir-limiter/weir/shard"
)

// deciderOf returns Answer.DecidedBy for a finished plan.
func (n *Node) deciderOf(p *plan, view *protocol.View) (name string) {
	for i := range p.txn.Parts {
		part := &p.txn.Parts[i]
		switch boot := protocol.Boot(part.AnsweredBy); {
		case part.Outcome != shard.Done:
		case boot == n.self.Boot:
			name = n.self.Name
		default:
			members := view.Members
			if at := sort.Search(len(members), func(i int) bool { return members[i].Boot >= boot }); at < len(members) && members[at].Boot == boot {
				return members[at].Name
			}
		}
	}
	return name
}

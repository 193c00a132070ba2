package cluster

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/weir-limiter/weir/cluster/internal/call"
)

// gatherPatience is how long a question to all nodes waits for a slow one.
const gatherPatience = 2 * time.Second

// query is a question that any node can ask any other, or itself. The JSON of its
// types is part of the peer format.
type query[Question, Reply any] struct {
	method call.Method
	reply  func(*Node, context.Context, Question) (Reply, error)
}

func (q query[Question, Reply]) serve(n *Node) {
	n.calls.Handle(q.method, func(ctx context.Context, request []byte) ([]byte, error) {
		var question Question
		if err := json.Unmarshal(request, &question); err != nil {
			return nil, err
		}
		reply, err := q.reply(n, ctx, question)
		if err != nil {
			return nil, err
		}
		return json.Marshal(reply)
	})
}

func (q query[Question, Reply]) ask(ctx context.Context, n *Node, m member, question Question) (reply Reply, err error) {
	if m.Self {
		return q.reply(n, ctx, question)
	}
	request, err := json.Marshal(question)
	if err != nil {
		return reply, err
	}
	response, err := n.calls.Call(ctx, m.Peer, q.method, request)
	if err != nil {
		return reply, err
	}
	err = json.Unmarshal(response, &reply)
	return reply, err
}

// gather asks all members at once. It also returns the sorted names of those that did not reply.
func (q query[Question, Reply]) gather(ctx context.Context, n *Node, question Question) (replies []Reply, missing []string) {
	ctx, cancel := context.WithTimeout(ctx, gatherPatience)
	defer cancel()
	members := n.members()
	all, replied := make([]Reply, len(members)), make([]bool, len(members))
	var asking sync.WaitGroup
	for i, m := range members {
		if m.Reachable {
			asking.Go(func() {
				reply, err := q.ask(ctx, n, m, question)
				all[i], replied[i] = reply, err == nil
			})
		}
	}
	asking.Wait()
	for i, m := range members {
		if replied[i] {
			replies = append(replies, all[i])
		} else {
			missing = append(missing, m.Name)
		}
	}
	slices.Sort(missing)
	return replies, missing
}

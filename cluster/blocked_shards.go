package cluster

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/weir-limiter/weir/cluster/internal/call"
	"github.com/weir-limiter/weir/cluster/internal/protocol"
	"github.com/weir-limiter/weir/shard"
)

// blocksEvery is how soon a node learns of a block whose announcement it missed.
const blocksEvery = 3 * time.Second

// blockedShards is the shards of the whole cluster that may hold a block. A key
// without limits is taken to its owner only if its shard is among them. A shard
// too many costs such a key a round trip, and changes no answer.
type blockedShards struct {
	shardSet
	mu sync.Mutex
	// announced are those that a refresh under way may not have seen.
	announced []shard.ID
}

var (
	blockedShardsQuery = query[struct{}, []shard.ID]{call.BlockedShards, (*Node).ownBlockedShards}
	newBlocksQuery     = query[[]shard.ID, struct{}]{call.NewBlocks, (*Node).hearOfBlocks}
)

func (n *Node) startBlockedShards() {
	blockedShardsQuery.serve(n)
	newBlocksQuery.serve(n)
	release := func() {}
	if n.network == nil {
		n.refreshBlockedShards()
	} else {
		release = n.holdReady()
	}
	n.background.Go(func() {
		ticker := time.NewTicker(blocksEvery)
		defer ticker.Stop()
		for n.await(n.life, func(s protocol.State) bool { return s.Ready || s.Leaving }) == nil {
			n.refreshBlockedShards()
			release()
			select {
			case <-ticker.C:
			case <-n.life.Done():
			}
		}
	})
}

// announceBlocks tells all nodes of shards that have a new block.
func (n *Node) announceBlocks(ctx context.Context, shards ...shard.ID) {
	newBlocksQuery.gather(ctx, n, shards)
}

func (n *Node) hearOfBlocks(_ context.Context, shards []shard.ID) (struct{}, error) {
	b := &n.traffic.blocks
	b.mu.Lock()
	defer b.mu.Unlock()
	b.announced = append(b.announced, shards...)
	b.add(shards...)
	return struct{}{}, nil
}

// ownBlockedShards includes copies, so that a block is still known when its owner is lost.
func (n *Node) ownBlockedShards(ctx context.Context, _ struct{}) (shards []shard.ID, err error) {
	err = n.eachTable(ctx, func(t *shard.Table, _ func(shard.ID) bool) { shards = append(shards, t.ShardsWithBlocks(n.now())...) })
	return shards, err
}

func (n *Node) refreshBlockedShards() {
	replies, missing := blockedShardsQuery.gather(n.life, n, struct{}{})
	b := &n.traffic.blocks
	b.mu.Lock()
	defer b.mu.Unlock()
	shards := slices.Concat(append(replies, b.announced)...)
	if b.announced = nil; len(missing) > 0 || b.empty() {
		b.add(shards...)
		return
	}
	var fresh shardSet
	fresh.add(shards...)
	b.replace(&fresh)
}

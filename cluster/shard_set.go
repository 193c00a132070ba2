package cluster

import (
	"sync/atomic"

	"github.com/weir-limiter/weir/shard"
)

// shardSet is a set that one goroutine at a time may change while any read it.
// A nil one is empty.
type shardSet struct {
	occupied atomic.Bool
	words    [(shard.Count + 63) / 64]atomic.Uint64
}

func (s *shardSet) empty() bool { return s == nil || !s.occupied.Load() }

func (s *shardSet) has(id shard.ID) bool { return s.words[id/64].Load()&(1<<(id%64)) != 0 }

// add passes over numbers that are no shard's.
func (s *shardSet) add(ids ...shard.ID) {
	for _, id := range ids {
		if id < shard.Count {
			s.words[id/64].Or(1 << (id % 64))
			s.occupied.Store(true)
		}
	}
}

// replace makes s equal to other. A shard that is in both is never missing meanwhile.
func (s *shardSet) replace(other *shardSet) {
	for i := range s.words {
		s.words[i].Store(other.words[i].Load())
	}
	s.occupied.Store(other.occupied.Load())
}

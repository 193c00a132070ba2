package ring

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir-limiter/weir/shard"
)

func numbered(prefix string, n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprint(prefix, i))
	}
	return names
}

// The first release asks the library every time, and nodes of both must agree. With few shards the bound is often met.
func TestOwnersAreThoseOfTheLibrary(t *testing.T) {
	for size := 2; size < 14; size++ {
		for _, shards := range []int{size, 40, 300, 2000, shard.Count} {
			r := New(numbered(fmt.Sprint("n", shards, "-"), size), nil, shards)
			for s, owner := range boundedOwners(r.Members(), shards) {
				if int(owner) != r.Owner(shard.ID(s)) {
					require.Failf(t, "another owner", "shard %d of %d, on %d members", s, shards, size)
				}
			}
		}
	}
}

func BenchmarkNew(b *testing.B) {
	for _, size := range []int{4, 100} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				New(numbered("n", size), nil, shard.Count)
			}
		})
	}
}

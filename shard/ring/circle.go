package ring

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/buraksezer/consistent"
	"github.com/cespare/xxhash/v2"
)

// arcBits cuts the circle into arcs with few points each.
const arcBits = 13

// circle is the library's virtual nodes, in order. Walking on from a shard's point finds its
// owner in the ring without its primary, but for the few shards that the load
// bound displaces, at the price of one build where the library needs one for
// each member. Its GetClosestN answers another question.
type circle struct {
	points []point
	// before counts the points in front of each arc.
	before [1 << arcBits]int32
}

type point struct {
	hash   uint64
	member int16
}

func newCircle(members []string) *circle {
	c := new(circle)
	for member, name := range members {
		for i := range virtualNodes {
			c.points = append(c.points, point{xxhash.Sum64(consistent.DefaultReplicaKey(name, i)), int16(member)})
		}
	}
	slices.SortFunc(c.points, func(a, b point) int { return cmp.Compare(a.hash, b.hash) })
	for arc := 1; arc < len(c.before); arc++ {
		c.before[arc] = int32(c.firstFrom(int(c.before[arc-1]), uint64(arc)<<(64-arcBits)))
	}
	return c
}

func (c *circle) firstFrom(at int, hash uint64) int {
	for at < len(c.points) && c.points[at].hash < hash {
		at++
	}
	return at
}

// find returns the index of a shard's point.
func (c *circle) find(s int) int {
	hash := xxhash.Sum64(binary.LittleEndian.AppendUint64(make([]byte, 0, 8), uint64(s)))
	return c.firstFrom(int(c.before[hash>>(64-arcBits)]), hash) % len(c.points)
}

// firstOutside returns the first member from a point on that cannot fail with the owner.
func (c *circle) firstOutside(domains []int, owner int16, at int) int16 {
	for domains[c.points[at].member] == domains[owner] {
		at = (at + 1) % len(c.points)
	}
	return c.points[at].member
}

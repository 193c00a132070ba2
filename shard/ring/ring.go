// Package ring places shards on nodes by consistent hashing. It is no API.
package ring

import (
	"maps"
	"slices"

	"github.com/buraksezer/consistent"
	"github.com/cespare/xxhash/v2"

	"github.com/weir-limiter/weir/shard"
)

// With these settings no shard moves between members that stay; with the
// library's default of 20 virtual nodes, thousands do.
const (
	virtualNodes = 256
	maxLoad      = 1.25
)

// NoMember is the owner in an empty ring, and the secondary in a ring of one.
const NoMember = -1

// Ring is the ownership table: for each shard an owner and a secondary, as
// indexes into Members. It is flat and immutable, so a lookup takes no lock.
type Ring struct {
	members []string
	zones   Zones
	places  []place
}

// Zones has the zone of each member that has one, by name.
type Zones map[string]string

type place struct{ owner, secondary int16 }

// New places shards 0 to shards-1 on the named members. Zones move secondaries,
// and no owner. It takes milliseconds, so call it off the hot path.
func New(members []string, zones Zones, shards int) *Ring {
	r := &Ring{members: slices.Sorted(slices.Values(members)), zones: zones, places: make([]place, shards)}
	if len(members) < 2 {
		for s := range r.places {
			r.places[s] = place{owner: int16(len(members) - 1), secondary: NoMember}
		}
		return r
	}
	points, domains := newCircle(r.members), r.failureDomains()
	for s := range r.places {
		at := points.find(s)
		owner := points.points[at].member
		r.places[s] = place{owner, points.firstOutside(domains, owner, at)}
	}
	// The library comes to the same owners unless one has too many, and takes twenty times as long.
	if float64(slices.Max(r.Shares())) >= maxLoad*float64(shards)/float64(len(members)) {
		for s, owner := range boundedOwners(r.members, shards) {
			r.places[s] = place{owner, points.firstOutside(domains, owner, points.find(s))}
		}
	}
	return r
}

// boundedOwners places the shards so that no member has more than maxLoad times its share.
func boundedOwners(members []string, shards int) []int16 {
	onRing := make([]consistent.Member, len(members))
	for i, name := range members {
		onRing[i] = ringMember{name, int16(i)}
	}
	ring := consistent.New(onRing, consistent.Config{
		Hasher: hasher{}, PartitionCount: shards, ReplicationFactor: virtualNodes, Load: maxLoad,
	})
	owners := make([]int16, shards)
	for s := range owners {
		owners[s] = ring.GetPartitionOwner(s).(ringMember).index
	}
	return owners
}

// failureDomains gives one number to the members that may fail together. One
// without a zone is on its own, and so is each if all have the same zone.
func (r *Ring) failureDomains() []int {
	spread := slices.ContainsFunc(r.members, func(name string) bool { return r.zones[name] != r.zones[r.members[0]] })
	domains := make([]int, len(r.members))
	for i, name := range r.members {
		domains[i] = i
		if zone := r.zones[name]; spread && zone != "" {
			domains[i] = slices.IndexFunc(r.members, func(other string) bool { return r.zones[other] == zone })
		}
	}
	return domains
}

// IsOf says whether New would give this ring for the sorted members and their zones.
func (r *Ring) IsOf(members []string, zones Zones) bool {
	return slices.Equal(r.members, members) && maps.Equal(r.zones, zones)
}

// Members returns the sorted names. The caller must not change them.
func (r *Ring) Members() []string { return r.members }

// Zone returns the zone in which the ring takes a member to be, if any.
func (r *Ring) Zone(member string) string { return r.zones[member] }

// Owner returns the member that should hold a shard.
func (r *Ring) Owner(s shard.ID) int { return int(r.places[s].owner) }

// Secondary returns the member that inherits a shard when its owner's zone goes,
// or the owner alone if it has no zone or there is no other.
func (r *Ring) Secondary(s shard.ID) int { return int(r.places[s].secondary) }

// Shares counts each member's shards.
func (r *Ring) Shares() []int {
	shares := make([]int, len(r.members))
	for _, p := range r.places {
		if p.owner != NoMember {
			shares[p.owner]++
		}
	}
	return shares
}

type ringMember struct {
	name  string
	index int16
}

func (m ringMember) String() string { return m.name }

type hasher struct{}

func (hasher) Sum64(data []byte) uint64 { return xxhash.Sum64(data) }

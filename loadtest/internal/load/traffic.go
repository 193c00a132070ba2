package load

import (
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/weir-limiter/weir/cluster"
)

// zipfExponent gives the busiest of 10,000 clients about 15% of the traffic.
const zipfExponent = 1.1

// Clients is a numbered set of made-up clients. Their ids share one string, so
// that millions of them cost the garbage collector nothing.
type Clients struct {
	ids  string
	ends []uint32
	// shapes are keys without a client id. Clients take them in turn.
	shapes []cluster.Key
}

// NewClients names n clients prefix0, prefix1 and so on.
func NewClients(prefix string, n int, shapes ...cluster.Key) *Clients {
	var ids strings.Builder
	ends := make([]uint32, n+1)
	for i := range n {
		ids.WriteString(prefix)
		ids.WriteString(strconv.Itoa(i))
		ends[i+1] = uint32(ids.Len())
	}
	return &Clients{ids.String(), ends, shapes}
}

// Len is the number of clients.
func (c *Clients) Len() int { return len(c.ends) - 1 }

// Key returns the key of client i.
func (c *Clients) Key(i int) cluster.Key {
	key := c.shapes[i%len(c.shapes)]
	key.ClientID = c.ids[c.ends[i]:c.ends[i+1]]
	return key
}

// Mix says how often each client sends. The zero Mix is uniform.
type Mix struct {
	// Zipf makes a client's share fall with its number.
	Zipf bool
	// HotShare is the part of all checks that the first client sends.
	HotShare float64
}

// Traffic is an endless Source of checks of cost 1.
type Traffic struct {
	clients *Clients
	hot     float64
	random  *rand.Rand
	zipf    *rand.Zipf
	// first and count are the clients that the hot one leaves to choose from.
	first, count int
}

// NewTraffic draws from clients.
func NewTraffic(seed uint64, mix Mix, clients *Clients) *Traffic {
	t := &Traffic{clients: clients, hot: mix.HotShare, random: rand.New(rand.NewPCG(seed, 0)), count: clients.Len()}
	if t.hot > 0 && t.count > 1 {
		t.first, t.count = 1, t.count-1
	}
	if mix.Zipf {
		t.zipf = rand.NewZipf(t.random, zipfExponent, 1, uint64(t.count-1))
	}
	return t
}

// Next implements Source.
func (t *Traffic) Next(check *cluster.Check) bool {
	client := t.first
	switch {
	case t.hot > 0 && t.random.Float64() < t.hot:
		client = 0
	case t.zipf != nil:
		client += int(t.zipf.Uint64())
	default:
		client += t.random.IntN(t.count)
	}
	*check = cluster.Check{Keys: append(check.Keys[:0], t.clients.Key(client))}
	return true
}

// Strangers is an endless Source in which no client comes twice.
type Strangers struct {
	// Shape's client id is the prefix of them all.
	Shape cluster.Key
	next  int
}

// Next implements Source.
func (s *Strangers) Next(check *cluster.Check) bool {
	key := s.Shape
	key.ClientID += strconv.Itoa(s.next)
	s.next++
	*check = cluster.Check{Keys: append(check.Keys[:0], key)}
	return true
}

// Blend is a Source that draws from its sources in turn.
type Blend struct {
	Sources []Source
	turn    int
}

// Next implements Source.
func (b *Blend) Next(check *cluster.Check) bool {
	b.turn = (b.turn + 1) % len(b.Sources)
	return b.Sources[b.turn].Next(check)
}

package fleet

import (
	"math/rand/v2"
	"net/netip"
	"runtime"
)

// MaxNodes is how many members the addresses of a fleet have room for.
const MaxNodes = 100

const (
	// ownAddresses says that all of 127.0.0.0/8 is there without being set up.
	ownAddresses = runtime.GOOS == "linux"
	portsPerNode = 5
)

// addressPlan keeps a fleet out of the way of other servers and fleets. Ports
// are fixed in advance, since a node must come back where it was.
type addressPlan struct {
	net       [2]byte
	firstPort uint16
}

func newAddressPlan() addressPlan {
	// The ports lie below those that systems give to outgoing connections.
	return addressPlan{[2]byte{byte(1 + rand.IntN(254)), byte(rand.IntN(256))}, uint16(12_000 + rand.IntN(18_000))}
}

func (p addressPlan) node(i int, relayed bool) *Node {
	if !ownAddresses {
		localhost := netip.AddrFrom4([4]byte{127, 0, 0, 1})
		return &Node{Bind: localhost, Front: localhost, firstPort: p.firstPort + uint16(i*portsPerNode)}
	}
	host := func(n int) netip.Addr { return netip.AddrFrom4([4]byte{127, p.net[0], p.net[1], byte(n)}) }
	node := &Node{Bind: host(1 + i), Front: host(1 + i), firstPort: p.firstPort}
	if relayed {
		node.Front = host(129 + i)
	}
	return node
}

func (n *Node) listener(i uint16) netip.AddrPort { return netip.AddrPortFrom(n.Bind, n.firstPort+i) }

// GRPC is where the node listens for gateways over gRPC.
func (n *Node) GRPC() netip.AddrPort { return n.listener(0) }

// HTTP is where the node listens for gateways over HTTP.
func (n *Node) HTTP() netip.AddrPort { return n.listener(1) }

// Admin is where the node listens for operators.
func (n *Node) Admin() netip.AddrPort { return n.listener(2) }

// Gossip is where the node listens for membership.
func (n *Node) Gossip() netip.AddrPort { return n.listener(3) }

// Peer is where the node listens for other nodes.
func (n *Node) Peer() netip.AddrPort { return n.listener(4) }

// Advertised is where other nodes reach one of the node's listeners.
func (n *Node) Advertised(listener netip.AddrPort) string {
	return netip.AddrPortFrom(n.Front, listener.Port()).String()
}

package cluster

import (
	"bytes"
	"fmt"

	"github.com/weir-limiter/weir/policy"
)

// policyMemoryName is the record that lets a changed limit wait for its window across a restart.
const policyMemoryName = "limits"

func (n *Node) startPolicies(set *policy.Set) error {
	var memory []byte
	var err error
	if n.disk != nil {
		memory, err = n.disk.Get(policyMemoryName)
	}
	if err == nil {
		set, err = set.AfterMemory(memory, n.now())
	}
	if err != nil {
		return fmt.Errorf("reading the limits of the last run: %w", err)
	}
	n.installPolicies(set, memory)
	return nil
}

// Policies returns the policies in force.
func (n *Node) Policies() *policy.Set { return n.policies.Load() }

// SetPolicies replaces this node's policies. A changed limit waits for the end
// of its window, unless its policy says otherwise.
func (n *Node) SetPolicies(set *policy.Set) {
	n.policiesMu.Lock()
	defer n.policiesMu.Unlock()
	previous := n.policies.Load()
	n.installPolicies(set.After(previous, n.now()), previous.Memory())
}

func (n *Node) installPolicies(set *policy.Set, saved []byte) {
	n.policies.Store(set)
	if memory := set.Memory(); n.disk != nil && !bytes.Equal(memory, saved) {
		if err := n.disk.Put(policyMemoryName, memory); err != nil {
			n.logger.Error("the limits in force cannot be saved; after a restart, changes apply at once", "error", err)
		}
	}
}

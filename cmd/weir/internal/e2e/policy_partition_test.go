//go:build unix

package e2e

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
)

// Each side runs while the other is frozen, so neither hears of the other's write.
func TestPolicyWritesOnBothSidesOfAPartitionConverge(t *testing.T) {
	t.Parallel()
	nodes := Cluster(t, 3, "--policies", File(t, "limits.yaml", tieredFile))
	a, b, c := nodes[0], nodes[1], nodes[2]
	createPolicy(t, a, "gold", 5)
	operate(t, a, "assign", "gus", "gold")
	awaitLimit(t, c, "gus", 5)

	c.Freeze()
	awaitMembers(t, a, 2)
	WaitSettled(t, a, b)
	operate(t, b, "policy", "update", "gold", "--max-requests", "6", "--now")
	operate(t, a, "tier", "left", "pro")

	a.Freeze()
	b.Freeze()
	c.Signal(syscall.SIGCONT)
	awaitMembers(t, c, 1)
	operate(t, c, "policy", "update", "gold", "--max-requests", "7", "--now", "--if-version", "1")
	operate(t, c, "tier", "right", "pro")

	a.Signal(syscall.SIGCONT)
	b.Signal(syscall.SIGCONT)
	awaitSameAudit(t, nodes...)
	for _, n := range nodes {
		awaitLimit(t, n, "gus", 7)
		awaitLimit(t, n, "left", 10)
		awaitLimit(t, n, "right", 10)
		assert.Regexp(t, `^TIME.*\n.*gold: max_requests: 5 -> 6 \[overruled.*\n$`, operate(t, n, "audit", "--overruled"))
	}
}

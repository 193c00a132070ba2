package cluster

import (
	"context"
	"strings"

	"github.com/weir-limiter/weir/cluster/internal/plane"
	"github.com/weir-limiter/weir/policy"
	"github.com/weir-limiter/weir/policy/store"
	"github.com/weir-limiter/weir/shard"
)

// policyShard is the shard whose owner writes the policy store.
const policyShard shard.ID = 0

// loadPolicies comes before the coordinator, which would take a long load for a pause.
func (n *Node) loadPolicies(file *policy.Set) (err error) {
	config := plane.Config{
		Name: n.self.Name, File: file, Logger: n.logger, Now: n.now, View: n.policyView, Calls: n.calls,
		Publish: n.policies.Store, CaughtUp: n.holdReady(),
	}
	if n.disk != nil {
		if config.Disk, err = openPolicyDisk(n.disk); err != nil {
			return err
		}
	}
	n.plane, err = plane.New(config)
	return err
}

func (n *Node) startPolicies() {
	n.plane.Start()
	n.onViewChange(n.plane.ViewChanged)
	n.background.Go(func() {
		<-n.life.Done()
		n.plane.Close()
	})
}

func (n *Node) policyView() plane.View {
	state := n.state.load()
	view := plane.View{Formed: !state.Booting && state.View.Ring != nil, Regions: n.regionContacts()}
	for _, m := range n.members() {
		if m.Name != n.self.Name {
			view.Peers = append(view.Peers, plane.Peer{Name: m.Name, Addr: m.Peer, Reachable: m.Reachable})
		}
	}
	switch owner, secondary := n.ownerOf(policyShard); {
	case owner.Reachable:
		view.Writer = owner.Name
	case secondary.Reachable:
		view.Writer = secondary.Name
	}
	return view
}

// Policies returns the policies in force: the file's, and those of the store.
func (n *Node) Policies() *policy.Set { return n.policies.Load() }

// SetPolicies replaces this node's policy file. A changed limit waits for the
// end of its window, unless its policy says otherwise.
func (n *Node) SetPolicies(file *policy.Set) { n.plane.SetFile(file) }

// HasPolicies says whether the node has caught up with its cluster's policy store.
func (n *Node) HasPolicies() bool { return n.plane.CaughtUp() }

// ReadPolicies calls read with this node's copy of the policy store, which it
// must neither change nor keep, and with the time in Unix milliseconds.
func (n *Node) ReadPolicies(read func(s *store.Store, nowMs int64)) { n.plane.Read(read) }

// ChangePolicies changes the policy store of the whole cluster. Success means
// that the change is on the disks of two nodes, or of the only one. Its error is
// a [*store.Error].
func (n *Node) ChangePolicies(ctx context.Context, r *store.Request) (store.Result, error) {
	return n.plane.Write(ctx, r)
}

// Audit notes a reset, a block or an unblock in the audit log. Name is the client's id.
func (n *Node) Audit(ctx context.Context, r store.Request) error {
	r.Name = strings.ToValidUTF8(r.Name, "\ufffd")
	_, err := n.plane.Write(ctx, &r)
	return err
}

// PolicyCursor returns the place after all entries that the audit log has now.
func (n *Node) PolicyCursor() (cursor store.Cursor) {
	n.plane.Read(func(s *store.Store, _ int64) { cursor = s.Cursor() })
	return cursor
}

// PolicyEvents waits until the audit log has entries after a cursor, which may be
// from another node, and returns up to limit of them. A cursor that makes no
// sense gets a [*store.Error] at once.
func (n *Node) PolicyEvents(ctx context.Context, after store.Cursor, limit int) (store.Feed, error) {
	feed, err := n.plane.Events(ctx, after, limit)
	if err != nil && n.life.Err() != nil {
		return feed, ErrClosed
	}
	return feed, err
}

func (n *Node) readPolicyStats(s *Stats) {
	p := n.plane.Stats()
	s.PolicyRecords, s.AuditEntries, s.PolicyBatchesPulled = p.Records, p.AuditEntries, p.Pulled
	s.PolicyWrites, s.PolicyWritesUnavailable = p.Writes, p.Unavailable
	s.DiskErrors += p.DiskErrors
}

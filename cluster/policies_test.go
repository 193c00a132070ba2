package cluster_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/policy/store"
)

func TestPolicyEventsResumeOnAnotherNode(t *testing.T) {
	nodes := startCluster(t, 2, perYear(1))
	require.NoError(t, nodes[0].Audit(t.Context(), store.Request{Action: store.ResetClient, Name: "before"}))
	cursor := nodes[0].PolicyCursor()
	require.NoError(t, nodes[1].Audit(t.Context(), store.Request{Action: store.BlockClient, Name: "ann\xff", Author: "olga"}))
	_, err := nodes[0].ChangePolicies(t.Context(), &store.Request{Action: store.SetTier, Name: "bob", Tier: "pro"})
	require.NoError(t, err)

	var clients []string
	for _, node := range nodes {
		feed, err := node.PolicyEvents(t.Context(), cursor, 1)
		require.NoError(t, err)
		cursor, clients = feed.Events[0].Cursor, append(clients, feed.Events[0].Entry.ClientID)
	}
	assert.Equal(t, []string{"ann\ufffd", "bob"}, clients)

	require.NoError(t, nodes[0].Close())
	_, err = nodes[0].PolicyEvents(t.Context(), cursor, 1)
	assert.ErrorIs(t, err, cluster.ErrClosed)
}

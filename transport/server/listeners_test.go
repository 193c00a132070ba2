package server

import (
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAConnectionPastTheCapWaitsForAnotherToClose(t *testing.T) {
	all := listeners{{name: "http", addr: netip.MustParseAddrPort("127.0.0.1:0")}}
	defer all.close()
	require.NoError(t, all.open(1))
	socket := all[0].socket
	for range 2 {
		conn, err := net.Dial("tcp", socket.Addr().String())
		require.NoError(t, err)
		defer conn.Close() //nolint:errcheck // Nothing was sent.
	}
	first, err := socket.Accept()
	require.NoError(t, err)

	second := make(chan error, 1)
	go func() {
		conn, err := socket.Accept()
		if err == nil {
			err = conn.Close()
		}
		second <- err
	}()
	require.Never(t, func() bool { return len(second) > 0 }, 100*time.Millisecond, 10*time.Millisecond)
	require.NoError(t, first.Close())
	require.NoError(t, <-second)
}

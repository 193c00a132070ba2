package e2e

import (
	"bufio"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestANodeOutlivesItsTerminal(t *testing.T) {
	t.Parallel()
	log, logWriter, err := os.Pipe()
	require.NoError(t, err)
	cmd := Command(t.Context(), t, NewNode(t).Command()...)
	cmd.Stderr = logWriter
	require.NoError(t, cmd.Start())
	require.NoError(t, logWriter.Close())
	for lines := bufio.NewScanner(log); !strings.Contains(lines.Text(), `"msg":"ready"`); {
		require.True(t, lines.Scan(), "the node exited")
	}

	require.NoError(t, log.Close())
	require.NoError(t, cmd.Process.Signal(syscall.SIGHUP))
	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	require.NoError(t, cmd.Wait(), "neither the hang-up nor logging to nobody may cut the stop short")
}

package sim

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var mutants = flag.Bool("mutants", false, "break the protocol on purpose, and expect the simulator to notice")

// TestTheSimulatorCatchesABrokenProtocol builds the protocol with one line changed.
func TestTheSimulatorCatchesABrokenProtocol(t *testing.T) {
	if !*mutants {
		t.Skip("it compiles the package several times: pass -mutants")
	}
	for _, m := range []struct{ name, file, right, wrong, symptom string }{
		{"a take waits for nobody", "round.go", "m.status.echo != r.question", "false", "both hold shard"},
		{"a marker overtakes the last changes", "transfer.go", "w.replicate() //", "//", "use was forgotten"},
		{"a repeated forward is applied again", "serve.go", "resent); found {", "resent); found && false {", "counted twice"},
		{"a woken node keeps its holds", "worker.go", "if !w.lapsed && (mono", "if false && (mono", "too much was admitted"},
		{"a booting node does not wait", "boot.go", "if complete ||", "if true || complete ||", "both hold shard"},
	} {
		t.Run(m.name, func(t *testing.T) {
			original, err := filepath.Abs(filepath.Join("..", "protocol", m.file))
			require.NoError(t, err)
			source, err := os.ReadFile(original)
			require.NoError(t, err)
			require.Equal(t, 1, strings.Count(string(source), m.right))

			broken, overlay := filepath.Join(t.TempDir(), m.file), filepath.Join(t.TempDir(), "overlay.json")
			require.NoError(t, os.WriteFile(broken, []byte(strings.Replace(string(source), m.right, m.wrong, 1)), 0o600))
			replacements, err := json.Marshal(map[string]map[string]string{"Replace": {original: broken}})
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(overlay, replacements, 0o600))

			output, err := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-overlay", overlay, ".", "-seeds", "160").CombinedOutput()
			require.Error(t, err)
			assert.Contains(t, string(output), m.symptom)
		})
	}
}

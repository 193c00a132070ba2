// Package e2e tests weir as its users run it: real processes, sockets and signals.
//
// The files that are not tests are the kit. [Run] runs a command, [Serve] and
// [Cluster] start nodes that end with their test, and [Call] makes an HTTP request.
package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Patience bounds every wait. Only a failing test lasts that long.
const Patience = time.Minute

const moduleRoot = "../../../.."

var binaryDir string

// Main runs the tests, and removes the binary afterwards.
func Main(m *testing.M) {
	var err error
	if binaryDir, err = os.MkdirTemp("", "weir-e2e-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binaryDir) //nolint:errcheck // It is a temporary directory.
	m.Run()
}

var build = sync.OnceValues(func() (string, error) {
	// The test cache keeps a result until a file that the test looked at changes.
	err := filepath.WalkDir(moduleRoot, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".git" && entry.IsDir() {
			return filepath.SkipDir
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	path := filepath.Join(binaryDir, "weir")
	if output, err := exec.Command("go", "build", "-o", path, "../..").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return path, nil
})

// Command returns weir with arguments, deaf to the WEIR_ variables of the
// test's environment. It is killed when ctx ends.
func Command(ctx context.Context, t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	path, err := build()
	require.NoError(t, err)
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "WEIR_") })
	return cmd
}

// Result is what a command left behind.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// Run runs weir to its end. Leading arguments of the form NAME=VALUE go to the environment.
func Run(t testing.TB, args ...string) Result {
	t.Helper()
	_, err := build() // A first build must not count against the command's time.
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	var env []string
	for len(args) > 0 && strings.Contains(args[0], "=") {
		env, args = append(env, args[0]), args[1:]
	}
	var stdout, stderr bytes.Buffer
	cmd := Command(ctx, t, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(cmd.Env, env...), &stdout, &stderr
	require.NoError(t, cmd.Start())
	_ = cmd.Wait() // The exit status says it all.
	require.NoError(t, ctx.Err(), "weir %v did not end:\n%s", args, &stderr)
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// File writes a file that lasts as long as the test, and returns its path.
func File(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	Replace(t, path, content)
	return path
}

// Replace swaps a file's content in one step.
func Replace(t testing.TB, path, content string) {
	t.Helper()
	require.NoError(t, os.WriteFile(path+".new", []byte(content), 0o600))
	require.NoError(t, os.Rename(path+".new", path))
}

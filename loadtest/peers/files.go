package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// files are the paths of what weir is configured with.
type files struct{ roomy, tight, envoyRules string }

func writeFiles(dir string) (files, error) {
	f := files{filepath.Join(dir, "roomy.yaml"), filepath.Join(dir, "tight.yaml"), filepath.Join(dir, "envoy")}
	policy := func(algorithm string, q quota) []byte {
		return fmt.Appendf(nil, "{default: all, policies: [{name: all, algorithm: %s, max_requests: %d, window_seconds: %.0f}]}",
			algorithm, q.max, q.window.Seconds())
	}
	rules := fmt.Appendf(nil, "{domain: %s, descriptors: [{key: client_id, rate_limit: {unit: hour, requests_per_unit: %d}}]}", domain, roomy.max)
	return f, errors.Join(
		os.WriteFile(f.roomy, policy("fixed_window", roomy), 0o600),
		os.WriteFile(f.tight, policy("sliding_log", tight), 0o600),
		os.Mkdir(f.envoyRules, 0o700),
		os.WriteFile(filepath.Join(f.envoyRules, "rules.yaml"), rules, 0o600),
	)
}

// buildWeir builds in weir's own module, so that the peers' dependencies change none of its own.
func buildWeir(ctx context.Context, dir string) (string, error) {
	binary := filepath.Join(dir, "weir")
	if output, err := exec.CommandContext(ctx, "go", "build", "-C", "../..", "-o", binary, "./cmd/weir").CombinedOutput(); err != nil {
		return "", fmt.Errorf("building weir: %w\n%srun this in loadtest/peers, or name a binary with --weir", err, output)
	}
	return binary, nil
}

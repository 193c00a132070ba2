package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/weir-limiter/weir/loadtest/replay"
	"github.com/weir-limiter/weir/policy"
)

func init() { register(newReplayCommand) }

type replayOptions struct {
	policies, compare string
	top               int
	decisions, asJSON bool
}

func newReplayCommand() *cobra.Command {
	var o replayOptions
	cmd := &cobra.Command{
		Use:   "replay --policies FILE TRACE",
		Short: "Show whom a policy file would have throttled in recorded traffic",
		Long: `Run recorded traffic through the real engine on a virtual clock, and show who would
have been throttled or blocked, by which policy, and how often.

TRACE is a file or -, plain or gzipped: an access log in common or combined format, or
JSON Lines of checks such as

  {"at": 1798761607, "client_id": "ann", "expect": {"allowed": false}}

An expect that does not hold is reported with its line, and the exit status is 1.`,
		Example: `  weir replay --policies policies.yaml access.log.gz

  # What would the new file change?
  weir replay --policies policies.yaml --compare new.yaml access.log.gz

  # One answer a line
  weir replay --policies policies.yaml --decisions checks.jsonl`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("replay takes one TRACE: a file, or - for standard input")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd, args[0]) },
	}
	flags := cmd.Flags()
	flags.StringVar(&o.policies, "policies", "", "policy `FILE`, YAML or JSON")
	flags.StringVar(&o.compare, "compare", "", "a second policy `FILE`: show what it would change")
	flags.IntVar(&o.top, "top", 10, "list the `N` most affected clients; 0 lists all")
	flags.BoolVar(&o.decisions, "decisions", false, "print each answer as a line of JSON, in place of the summary")
	jsonFlag(cmd, &o.asJSON)
	_ = cmd.MarkFlagRequired("policies") // It fails only for a flag that does not exist.
	cmd.MarkFlagsMutuallyExclusive("decisions", "compare")
	return cmd
}

func (o *replayOptions) run(cmd *cobra.Command, path string) error {
	stdout, stderr := cmd.OutOrStdout(), cmd.ErrOrStderr()
	config, err := o.config(stdout)
	if err != nil {
		return err
	}
	trace, err := openTrace(cmd, path)
	if err != nil {
		return err
	}
	defer trace.Close() //nolint:errcheck // It has only been read.

	stop := func() {}
	if !o.decisions || !isTerminal(stdout) {
		stop = showProgress(stderr, trace.progress)
	}
	result, readErr := replay.Run(trace, config)
	stop()

	printTraceProblems(stderr, trace.name, "skipped", result.Skipped)
	printTraceProblems(stderr, trace.name, "expect failed", result.Failed)
	switch {
	case o.decisions, readErr != nil && result.Requests == 0:
	case o.asJSON:
		err = printJSON(stdout, result)
	default:
		err = o.print(stdout, &result)
	}
	switch {
	case readErr != nil:
		return fmt.Errorf("%s: %w", trace.name, readErr)
	case result.Failed.Count > 0:
		return failed(fmt.Errorf("%d of %d expectations failed", result.Failed.Count, result.Expectations))
	}
	return err
}

func (o *replayOptions) config(stdout io.Writer) (config replay.Config, err error) {
	if config.Top = o.top; o.top < 0 {
		return config, errors.New("--top must not be negative")
	}
	if o.decisions {
		config.Decisions = stdout
	}
	if config.Policies, err = policy.Load(o.policies); err == nil && o.compare != "" {
		config.Compare, err = policy.Load(o.compare)
	}
	return config, err
}

// traceInput is a trace that knows how far it has been read.
type traceInput struct {
	io.ReadCloser
	name string
	size int64 // 0 when unknown
	read atomic.Int64
}

// openTrace opens a file, or standard input for "-".
func openTrace(cmd *cobra.Command, path string) (*traceInput, error) {
	if path == "-" {
		return &traceInput{ReadCloser: io.NopCloser(cmd.InOrStdin()), name: "stdin"}, nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	return &traceInput{ReadCloser: file, name: path, size: info.Size()}, err
}

func (t *traceInput) Read(p []byte) (int, error) {
	n, err := t.ReadCloser.Read(p)
	t.read.Add(int64(n))
	return n, err
}

func (t *traceInput) progress() string {
	read := t.read.Load()
	line := "replaying: " + humanize.Bytes(uint64(read))
	if t.size > 0 {
		line += fmt.Sprintf(" of %s (%d%%)", humanize.Bytes(uint64(t.size)), 100*read/t.size)
	}
	return line
}

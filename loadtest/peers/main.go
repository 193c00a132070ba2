// Command peers measures weir, side by side with other rate limiters, in one
// interleaved run. It is a module of its own, to keep their code out of weir's.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir-limiter/weir/internal/garbage"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := newCommand().ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "peers:", err)
		os.Exit(1)
	}
}

func newCommand() *cobra.Command {
	var c comparison
	cmd := &cobra.Command{
		Use:   "peers",
		Short: "Measure weir side by side with a floor, gubernator and redis_rate",
		Example: `  go run .
  go run . --only unary-1,client --report peers.html
  go run . --only changes,freeze --against ./weir-before`,
		Args:              cobra.NoArgs,
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		RunE: func(cmd *cobra.Command, _ []string) error {
			go garbage.Pace(cmd.Context()) // for the load generator, and so alike for every entrant
			if c.rounds < 1 {
				return errors.New("--rounds must be positive")
			}
			return c.run(cmd.Context(), cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringSliceVar(&c.only, "only", nil, "run just these `SCENARIO,...`: "+scenarioNames())
	flags.StringSliceVar(&c.without, "without", nil, "leave out the entrants whose names start with `NAME,...`")
	flags.IntVar(&c.rounds, "rounds", 3, "measure each entrant `N` times, and report the median; the slowest run once")
	flags.DurationVar(&c.duration, "duration", 3*time.Second, "length of one measurement")
	flags.DurationVar(&c.warmup, "warmup", time.Second, "load before each measurement")
	flags.IntVar(&c.clients, "clients", 10_000, "`N` keys")
	flags.StringVar(&c.weir, "weir", "", "weir's `BINARY` (default: built from this checkout)")
	flags.StringVar(&c.against, "against", "", "also measure another `BINARY` of weir, such as one from before a change")
	flags.StringToStringVar(&c.rlsServers, "rls", nil, "also measure a running RLS server, as `NAME=HOST:PORT`, in the domain "+domain)
	flags.StringVar(&c.report, "report", "", "write a self-contained HTML page with plots to `FILE`")
	flags.BoolVar(&c.asJSON, "json", false, "print the result as JSON")
	cmd.AddCommand(newFloorCommand(), newGubernatorCommand())
	return cmd
}

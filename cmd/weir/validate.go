package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/weir-limiter/weir/policy"
)

func init() { register(newValidateCommand) }

// validation is what weir validate found.
type validation struct {
	Valid  bool             `json:"valid"`
	Errors []policy.Problem `json:"errors"`
	// OmittedErrors counts those beyond what a file's report lists.
	OmittedErrors int              `json:"omitted_errors"`
	Warnings      []policy.Problem `json:"warnings"`
	// summaries has a line for each valid input.
	summaries []string
}

func newValidateCommand() *cobra.Command {
	var policyFile string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "validate",
		Short: "Check a policy file without running a node",
		Long: `Check a policy file without running a node. Each error and warning gives file, line
and cause. The exit status is 2 if there is an error; warnings leave it 0.`,
		Example: `  weir validate --policies policies.yaml
  weir validate --policies policies.yaml --json`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("validate takes no arguments; for a policy file, write --policies %s", args[0])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			result := validation{Valid: true, Errors: []policy.Problem{}, Warnings: []policy.Problem{}}
			if err := result.addPolicyFile(policyFile); err != nil {
				return err
			}
			if !asJSON {
				result.print(cmd.OutOrStdout(), cmd.ErrOrStderr())
			} else if err := printJSON(cmd.OutOrStdout(), result); err != nil {
				return err
			}
			if !result.Valid {
				return errReported
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&policyFile, "policies", "", "policy `FILE`, YAML or JSON")
	_ = cmd.MarkFlagRequired("policies") // It fails only for a flag that does not exist.
	jsonFlag(cmd, &asJSON)
	return cmd
}

func (v *validation) addPolicyFile(path string) error {
	set, err := policy.Load(path)
	if invalid, ok := errors.AsType[*policy.Error](err); ok {
		v.Valid = false
		v.Errors = append(v.Errors, invalid.Problems...)
		v.OmittedErrors += invalid.Omitted
		return nil
	}
	if err != nil {
		return err
	}
	v.Warnings = append(v.Warnings, set.Warnings()...)
	file := set.File()
	v.summaries = append(v.summaries, fmt.Sprintf("%s is valid (policies: %d, assignments: %d, clients: %d)",
		path, len(file.Policies), len(file.Assignments), len(file.Clients)))
	return nil
}

func (v *validation) print(stdout, stderr io.Writer) {
	for _, problem := range v.Errors {
		fmt.Fprintln(stderr, printable(problem.String()))
	}
	if v.OmittedErrors > 0 {
		fmt.Fprintf(stderr, "and %d more errors\n", v.OmittedErrors)
	}
	for _, warning := range v.Warnings {
		fmt.Fprintln(stderr, "warning:", printable(warning.String()))
	}
	for _, summary := range v.summaries {
		fmt.Fprintln(stdout, printable(summary))
	}
}

package main

import (
	"fmt"
	"io"
	"os"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
)

// storeOptions are the flags of the commands that work on the policy store.
type storeOptions struct {
	admin  adminFlags
	asJSON bool
	note   string
}

// add gives the flags to a command and all below it.
func (o *storeOptions) add(cmd *cobra.Command) {
	o.admin.add(cmd.PersistentFlags())
	cmd.PersistentFlags().BoolVar(&o.asJSON, "json", false, "print the result as JSON")
}

func (o *storeOptions) addNote(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.note, "note", "", "`TEXT` that says why, for the audit log")
}

func callAdmin[T any](cmd *cobra.Command, o *storeOptions, method, path string, body any) (*T, error) {
	node, err := o.admin.client()
	if err != nil {
		return nil, err
	}
	result := new(T)
	return result, adminError(node.Do(cmd.Context(), method, path, body, result))
}

// callAndPrint prints the answer to one request, as JSON or with show, whose cells end in tabs.
func callAndPrint[T any](cmd *cobra.Command, o *storeOptions, method, path string, body any, show func(io.Writer, *T)) error {
	result, err := callAdmin[T](cmd, o, method, path, body)
	switch {
	case err != nil:
		return err
	case o.asJSON:
		return printJSON(cmd.OutOrStdout(), result)
	}
	table := newTable(cmd.OutOrStdout())
	show(table, result)
	return table.Flush()
}

// readInput reads a file, or standard input for "-".
func readInput(cmd *cobra.Command, path string, maxBytes int64) ([]byte, error) {
	input := cmd.InOrStdin()
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close() //nolint:errcheck // It has only been read.
		input = file
	}
	data, err := io.ReadAll(io.LimitReader(input, maxBytes+1))
	if int64(len(data)) > maxBytes {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, maxBytes>>20)
	}
	return data, err
}

// localTime spells a time for people, in their zone.
func localTime(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }

// cell is users' text in a table.
func cell(text string) string {
	if text == "" {
		return "-"
	}
	return printable(text)
}

// requireText refuses bytes that JSON would silently turn into others.
func requireText(texts ...string) error {
	for _, text := range texts {
		if !utf8.ValidString(text) {
			return fmt.Errorf("%q is not valid UTF-8", text)
		}
	}
	return nil
}

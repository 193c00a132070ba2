package main

import "errors"

const (
	exitDone        = 0
	exitFailed      = 1
	exitBadInput    = 2
	exitUnreachable = 3
)

// exitError gives an error its exit status. Any other error is bad usage or bad input.
type exitError struct {
	error
	status int
}

func (e exitError) Unwrap() error { return e.error }

// errReported ends a command whose output has already said what is wrong.
// Nothing more is printed.
var errReported = errors.New("already reported")

// failed marks a denial or a check that failed.
func failed(err error) error { return exitError{err, exitFailed} }

// unreachable marks a server that could not be reached.
func unreachable(err error) error { return exitError{err, exitUnreachable} }

func exitStatus(err error) int {
	if err == nil {
		return exitDone
	}
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.status
	}
	return exitBadInput
}

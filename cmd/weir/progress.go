package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"
)

const progressInterval = 250 * time.Millisecond

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// showProgress rewrites one line of a terminal until stop is called, and then
// clears it. Anywhere else it writes nothing.
func showProgress(w io.Writer, line func() string) (stop func()) {
	if !isTerminal(w) {
		return func() {}
	}
	// A line that wrapped could not be rewritten, so wrapping is off while it is printed.
	const clearLine, noWrap, wrap = "\r\x1b[K", "\x1b[?7l", "\x1b[?7h"
	stopping := make(chan struct{})
	go func() {
		for ticks := time.Tick(progressInterval); ; {
			select {
			case <-ticks:
				fmt.Fprint(w, clearLine, noWrap, line(), wrap)
			case stopping <- struct{}{}:
				return
			}
		}
	}()
	return func() {
		<-stopping
		fmt.Fprint(w, clearLine)
	}
}

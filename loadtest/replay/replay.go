// Package replay runs recorded traffic through the real engine on a virtual clock.
package replay

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/loadtest/internal/trace"
	"github.com/weir-limiter/weir/policy"
	"github.com/weir-limiter/weir/transport"
)

// maxProblems bounds each list of problems. The rest are only counted.
const maxProblems = 100

// Config describes a replay.
type Config struct {
	Policies *policy.Set
	// Compare, if set, decides the same requests in an engine of its own.
	Compare *policy.Set
	// Decisions, if set, gets each answer under Policies as a line of JSON.
	Decisions io.Writer
	// Top bounds each list of clients. At 0, all are listed.
	Top int
}

// Result is what a replay found.
type Result struct {
	Requests int64 `json:"requests"`
	Outcome
	Comparison *Comparison `json:"comparison,omitempty"`

	// First and Last are the times of the first and the last request.
	First time.Time `json:"first,omitzero"`
	Last  time.Time `json:"last,omitzero"`
	// Late counts the requests that were out of order, and got the time of the one before.
	Late int64 `json:"late"`

	Skipped Problems `json:"skipped"`
	// Expectations counts the lines with an expect, and Failed those that did not hold.
	Expectations int64    `json:"expectations"`
	Failed       Problems `json:"failed"`
}

// Problems counts lines of a trace, and lists the first hundred.
type Problems struct {
	Count int64     `json:"count"`
	Lines []Problem `json:"lines,omitempty"`
}

// Problem is what is wrong with one line.
type Problem struct {
	Line  int64  `json:"line"`
	Cause string `json:"cause"`
}

func (p *Problems) add(line int64, cause string) {
	if p.Count++; p.Count <= maxProblems {
		p.Lines = append(p.Lines, Problem{line, cause})
	}
}

// Run replays an access log or JSON Lines of checks, plain or gzipped. Memory
// follows the live counters and the denied clients, not the length of the trace.
//
// The result holds all that could be replayed, also when there is an error. A
// skipped line of an access log is no error: servers log what they could not
// parse themselves. One of JSON Lines is, since it may have held an expect.
func Run(input io.Reader, config Config) (Result, error) {
	r := replayer{side: newSide(config.Policies)}
	if config.Compare != nil {
		r.comparer = newComparer(config.Compare)
	}
	if config.Decisions != nil {
		r.decisions = bufio.NewWriter(config.Decisions)
	}
	err := r.read(input)
	if r.decisions != nil && err == nil {
		err = r.decisions.Flush()
	} else if r.decisions != nil {
		_ = r.decisions.Flush() // The first error matters more.
	}
	r.result.Outcome = r.side.outcome(config.Top)
	if r.comparer != nil {
		r.result.Comparison = r.comparer.comparison(r.side, config.Top)
	}
	return r.result, err
}

type replayer struct {
	side      *side
	comparer  *comparer
	decisions *bufio.Writer
	result    Result
}

func (r *replayer) read(input io.Reader) error {
	reader, err := trace.NewReader(input)
	for err == nil {
		var entry trace.Entry
		entry, err = reader.Next()
		if bad, ok := errors.AsType[*trace.LineError](err); ok {
			r.result.Skipped.add(bad.Line, bad.Cause.Error())
			err = nil
		} else if err == nil {
			err = r.replay(&entry)
		}
		r.result.Late = reader.Late()
	}
	switch skipped := r.result.Skipped.Count; {
	case !errors.Is(err, io.EOF):
		return err
	case skipped > 0 && r.result.Requests == 0:
		return errors.New("no line could be read; a trace is an access log in common or combined format, or JSON Lines of checks")
	case skipped > 0 && reader.Format() == trace.JSONLines:
		return fmt.Errorf("%d of its checks could not be read", skipped)
	}
	return nil
}

func (r *replayer) replay(entry *trace.Entry) error {
	at := time.UnixMilli(entry.AtMs).UTC()
	answer, refused := r.side.decide(at, &entry.Check)
	if refused != nil {
		r.result.Skipped.add(entry.Line, refused.Error())
		return nil
	}
	if r.result.Requests++; r.result.Requests == 1 {
		r.result.First = at
	}
	r.result.Last = at
	if r.comparer != nil {
		r.comparer.decide(at, &entry.Check, answer.Allowed)
	}
	if entry.Expect == nil && r.decisions == nil {
		return nil
	}
	return r.show(entry, &answer)
}

// show holds an answer against its line's expect, and writes it out.
func (r *replayer) show(entry *trace.Entry, answer *cluster.Answer) error {
	text, err := transport.Response(answer).MarshalJSON()
	if err != nil {
		return err
	}
	if entry.Expect != nil {
		r.result.Expectations++
		if differences := entry.Expect.Differences(text); len(differences) > 0 {
			r.result.Failed.add(entry.Line, strings.Join(differences, "; "))
		}
	}
	if r.decisions != nil {
		// The line's number joins the answer's fields: sorting may have moved it.
		_, err = fmt.Fprintf(r.decisions, "{\"line\":%d,%s\n", entry.Line, text[1:])
	}
	return err
}

// Package audit counts over-admissions from the outside: from the answers that
// callers got, and the times between which each was decided.
//
// Every count is a lower bound. Whatever it reports was admitted wrongly
// wherever in its call each decision fell, so it raises no false alarm.
//
// An auditor is plain state, for one goroutine at a time.
package audit

import "github.com/weir-limiter/weir/cluster"

// Span is a stretch of Unix milliseconds, both ends included.
type Span struct{ From, To int64 }

func (s Span) overlaps(other Span) bool { return s.From <= other.To && other.From <= s.To }

func (s Span) widened(by int64) Span { return Span{s.From - by, s.To + by} }

// Answer is what became of a check. It is the zero value for a call that failed.
type Answer struct {
	Allowed bool
	// WaitMs is the least time that a denial for being over the limit holds, or 0.
	WaitMs int64
}

// Auditor is told of every call, in about the order in which they end.
type Auditor interface {
	// Observe takes a check that was decided at some time in call. It keeps no
	// reference to the check.
	Observe(check *cluster.Check, call Span, answer Answer)
	// Finish returns the findings. Nothing may be observed afterwards.
	Finish() Findings
}

// Findings is the outcome of an audit. Its amounts are costs, counted once for each limit.
type Findings struct {
	// OverAdmitted is what was admitted beyond a limit.
	OverAdmitted int64
	// Unexcused is the part of OverAdmitted that a fault does not account for.
	Unexcused int64
	// Unaudited counts the admissions that could not be judged.
	Unaudited int64
	// Counters is how many were followed, and OverCounters how many of them admitted too much.
	Counters, OverCounters int64
	// Worst lists the counters with the most unexcused, a few at most.
	Worst []Offender
}

// Offender is a counter that admitted too much.
type Offender struct {
	ClientID, Scope, Limit string
	OverAdmitted, Excused  int64
	// FirstAtMs is when the first excess was answered.
	FirstAtMs int64
}

func costOf(key *cluster.Key) int64 {
	if key.Cost == nil {
		return 1
	}
	return *key.Cost
}

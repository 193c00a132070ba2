package admit

// Reason says why a check got its verdict.
type Reason string

// The reasons, strongest first.
const (
	ReasonBlocked          Reason = "blocked"
	ReasonCostExceedsLimit Reason = "cost_exceeds_limit"
	ReasonOverLimit        Reason = "over_limit"
	ReasonUnavailable      Reason = "unavailable"
	ReasonExpired          Reason = "expired"
	ReasonOK               Reason = "ok"
	ReasonUnlimited        Reason = "unlimited"
	ReasonNoPolicy         Reason = "no_policy"
)

// Answer is the verdict on a check. Its figures are those of the denying limit
// with the longest wait, else of the limit with the least remaining.
type Answer struct {
	Allowed bool
	Reason  Reason
	Policy  string
	// Rule names the gateway's rule behind Policy, or the one that skipped. It is empty unless the check carried a request.
	Rule string
	// Limit and Remaining are -1 where nothing is enforced.
	Limit, Remaining int64
	// ResetAtUnix is when the whole quota is back, in seconds, rounded up.
	ResetAtUnix int64
	// RetryAfterMs is 0 when allowed, and -1 when the cost can never fit.
	RetryAfterMs int64
	// Degraded marks an answer from a secondary's copy, one with LostState or OldHolder or, with
	// ReasonUnavailable, one from the policy's on_failure.
	Degraded bool
	// LostState says that a limit's window reaches back to before a loss of its counter's shard.
	LostState bool
	// OldHolder says that a node of an earlier release decided, by UTC and not by a limit's calendar,
	// or that one is a member, so that a check with ReserveAs could not reserve.
	OldHolder bool
	// AsOfUnixMs is when the secondary last heard from the owner. It is 0 unless
	// a copy was used.
	AsOfUnixMs int64
	// DecidedBy names the node that decided or, if several did, one that is not
	// the node that was asked. It is empty if no counter was consulted.
	DecidedBy string
	// ShadowDenied says that the request did not fit a shadow limit.
	ShadowDenied bool
	// Reserved says that the check was allowed as a reserve, and is to be committed.
	Reserved bool
	// refuser is the index of the key that a block or on_failure denied.
	refuser int32
	// Limits has one entry for each limit of each key, in order. A limit that
	// no node could decide is left out.
	Limits []LimitAnswer
	// Err is set, by CheckBatch only, for a check that was refused as malformed.
	Err *InputError

	// keys is nil unless the check carried a request.
	keys []Key
}

// DegradedReason returns "lost_state", "old_node", "stale_quota" for an answer from a copy, or nothing.
func (a *Answer) DegradedReason() string {
	switch {
	case a.LostState:
		return "lost_state"
	case a.OldHolder:
		return "old_node"
	case a.Degraded && a.AsOfUnixMs != 0:
		return "stale_quota"
	}
	return ""
}

// Degradation is DegradedReason, or "unavailable" if no node could decide a limit. That includes an
// answer which another limit denies, since a cost that was reported with it may have gone uncounted.
func (a *Answer) Degradation() string {
	reason := a.DegradedReason()
	if a.Reason == ReasonUnavailable || a.Degraded && reason == "" {
		return string(ReasonUnavailable)
	}
	return reason
}

// LimitAnswer is one limit's part of an answer.
type LimitAnswer struct {
	// Key is the index of the key in [Answer.KeysOf] the check.
	Key          int
	Policy, Name string
	// Rule names the rule that gave the key, if one did.
	Rule string
	// Allowed says whether the cost fitted this limit.
	Allowed, Shadow  bool
	Limit, Remaining int64
	ResetAtUnix      int64
	// ResetAfterMs is the time left until the whole quota is back.
	ResetAfterMs int64
	RetryAfterMs int64
	// WindowMs is the length of the current window, or the time that an empty
	// bucket takes to fill.
	WindowMs int64
}

package policy

import (
	"slices"

	"github.com/weir-limiter/weir/algorithms"
)

// versions is one policy through time.
type versions struct {
	// earlier is what applies while changed limits wait, in the order of time.
	earlier []stage
	latest  *Policy
}

// stage is a policy that has some of its limits as they were before a change.
type stage struct {
	policy  *Policy
	untilMs int64
}

func (v *versions) at(nowMs int64) *Policy {
	for _, s := range v.earlier {
		if nowMs < s.untilMs {
			return s.policy
		}
	}
	return v.latest
}

// standing is a limit as last defined and, if that has had to wait, the limit
// that stays in force before untilMs.
type standing struct {
	latest  Limit
	held    *Limit
	untilMs int64
}

// standings returns the standing of each limit, by name.
func (v *versions) standings() map[string]standing {
	all := make(map[string]standing, len(v.latest.Limits))
	for i, latest := range v.latest.Limits {
		st := standing{latest: latest}
		for _, s := range v.earlier {
			if s.policy.Limits[i] != latest {
				st.held, st.untilMs = &s.policy.Limits[i], s.untilMs
			}
		}
		all[latest.Name] = st
	}
	return all
}

// changeTo returns the standing after the limit is defined as next at nowMs.
// What counts is the limit in force: a definition that never took effect is
// simply replaced, so a second change does not wait longer and a revert not at all.
func (st standing) changeTo(next Limit, nowMs int64) standing {
	if st.held == nil || nowMs >= st.untilMs {
		st.held = new(st.latest)
		_, st.untilMs = st.held.Window.Bounds(nowMs)
	}
	if *st.held == next || st.held.Algorithm == algorithms.TokenBucket {
		return standing{latest: next}
	}
	return standing{latest: next, held: st.held, untilMs: st.untilMs}
}

// succeed returns the versions of a policy that replaces one with the given limits.
func succeed(latest *Policy, before map[string]standing, nowMs int64) versions {
	v := versions{latest: latest}
	if latest.ApplyNow {
		return v
	}
	after := make([]standing, len(latest.Limits))
	var boundaries []int64
	for i, limit := range latest.Limits {
		if st, existed := before[limit.Name]; existed {
			after[i] = st.changeTo(limit, nowMs)
		}
		if after[i].held != nil {
			boundaries = append(boundaries, after[i].untilMs)
		}
	}
	slices.Sort(boundaries)
	for _, untilMs := range slices.Compact(boundaries) {
		p := *latest
		p.Limits = slices.Clone(latest.Limits)
		for i, st := range after {
			if st.held != nil && st.untilMs >= untilMs {
				p.Limits[i] = *st.held
			}
		}
		v.earlier = append(v.earlier, stage{&p, untilMs})
	}
	return v
}

// After returns s as the successor, at nowMs, of previous, which may be nil.
//
// A limit that has the same policy name and limit name in both, and differs in
// any way, stays as it is in force until the next aligned boundary of its old
// window. A bucket, a policy with ApplyNow and everything else change at once.
// The cost does not depend on the number of assignments.
func (s *Set) After(previous *Set, nowMs int64) *Set {
	return s.succeeding(nowMs, func(name string) map[string]standing {
		if v := previous.versionsOf(name); v != nil {
			return v.standings()
		}
		return nil
	})
}

func (s *Set) succeeding(nowMs int64, before func(policyName string) map[string]standing) *Set {
	next := *s
	next.versions = make([]versions, len(s.versions))
	for i, v := range s.versions {
		next.versions[i] = succeed(v.latest, before(v.latest.Name), nowMs)
	}
	return &next
}

// EffectiveAt returns the time, in Unix milliseconds, from which all limits of a
// policy are as the file defines them. It is 0 if none had to wait when the set
// was made, or if there is no such policy.
func (s *Set) EffectiveAt(policyName string) int64 {
	v := s.versionsOf(policyName)
	if v == nil || len(v.earlier) == 0 {
		return 0
	}
	return v.earlier[len(v.earlier)-1].untilMs
}

func (s *Set) versionsOf(policyName string) *versions {
	if s == nil {
		return nil
	}
	i, found := s.policyNamed[policyName]
	if !found {
		return nil
	}
	return &s.versions[i]
}

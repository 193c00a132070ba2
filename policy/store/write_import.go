package store

import (
	"bytes"
	"fmt"

	"github.com/weir-limiter/weir/policy"
)

// maxListed is the most assignments and tiers for which an import leaves an
// entry each. A larger one would push all else out of the audit log.
const maxListed = 100

// importBundle adds or replaces the bundle's objects, and deletes none. It
// leaves alone what is equal already, so running it again finishes the job.
func (w *write) importBundle() error {
	b, count := w.request.Bundle, new(Imported)
	w.result.Imported, w.unlisted = count, len(b.Clients)+len(b.Assignments) > maxListed
	if len(b.Policies) > maxPolicies {
		return invalid("policies", "must not be more than %d", maxPolicies)
	}
	// given holds the objects so far, by their place in their list.
	given, policyExists := map[key]int{}, w.policyNames()
	for i := range b.Policies {
		if err := w.importPolicy(&b.Policies[i], given, i); err != nil {
			return within("policies", i, err)
		}
		policyExists[b.Policies[i].Name] = true
	}
	// Tiers are checked once all policies are in, so that two can swap theirs.
	for i := range b.Policies {
		if w.pending[key{kindPolicy, b.Policies[i].Name}] != nil {
			if err := w.checkTier(&b.Policies[i]); err != nil {
				return within("policies", i, err)
			}
		}
	}
	for i := range b.Clients {
		if err := w.importClient(&b.Clients[i], given, i); err != nil {
			return within("clients", i, err)
		}
	}
	for i := range b.Assignments {
		if err := w.importGrant(&b.Assignments[i], policyExists, given, i); err != nil {
			return within("assignments", i, err)
		}
	}
	if len(w.items) > 0 {
		w.list(w.stamp(), &Entry{Action: Import, Note: w.request.Note, After: mustJSON(count)})
	}
	return w.checkPolicyCount()
}

func claim(given map[key]int, k key, i int) error {
	if first, taken := given[k]; taken {
		return invalid("", "is for the same %s as item %d", map[kind]string{kindPolicy: "name", kindTier: "client", kindAssignment: "match"}[k.Kind], first)
	}
	given[k] = i
	return nil
}

func (w *write) importPolicy(spec *policy.Spec, given map[key]int, i int) error {
	if err := spec.Validate(); err != nil {
		return fromProblems(err)
	}
	if err := claim(given, key{kindPolicy, spec.Name}, i); err != nil {
		return err
	}
	if inFile := w.fileIndexOf(spec.Name); inFile >= 0 {
		if !sameSpec(spec, &w.file.File().Policies[inFile]) {
			return w.readOnly(fmt.Sprintf("policy %q", spec.Name))
		}
		w.result.Imported.Unchanged++
		return nil
	}
	action := CreatePolicy
	if old := w.policies[spec.Name]; old.livesAt(w.nowMs) {
		if sameSpec(spec, old.latest().Policy) {
			w.result.Imported.Unchanged++
			return nil
		}
		action = UpdatePolicy
	}
	w.result.Imported.Policies++
	_, err := w.nextVersion(action, spec, w.request.Note)
	return err
}

func sameSpec(a, b *policy.Spec) bool { return bytes.Equal(mustJSON(a), mustJSON(b)) }

func (w *write) importClient(c *policy.ClientSpec, given map[key]int, i int) error {
	if err := c.Validate(); err != nil {
		return fromProblems(err)
	}
	k := key{kindTier, c.ClientID}
	if err := claim(given, k, i); err != nil {
		return err
	}
	if old := w.records[k]; old != nil && old.Tier == c.Tier {
		w.result.Imported.Unchanged++
		return nil
	}
	w.result.Imported.Clients++
	w.putTier(c.ClientID, c.Tier)
	return nil
}

func (w *write) importGrant(g *Grant, policyExists map[string]bool, given map[key]int, i int) error {
	r, err := w.grant(g, policyExists)
	if err != nil {
		return err
	}
	if err := claim(given, r.key, i); err != nil {
		return err
	}
	switch old := w.records[r.key]; {
	case !r.livesAt(w.nowMs):
		w.result.Imported.Expired++
	case old.livesAt(w.nowMs) && *old.Assignment == *r.Assignment && old.ExpiresAtMs == r.ExpiresAtMs && old.Note == r.Note:
		w.result.Imported.Unchanged++
	default:
		w.result.Imported.Assignments++
		w.putAssignment(r)
	}
	return nil
}

package store

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir-limiter/weir/policy"
	"github.com/weir-limiter/weir/policy/internal/document"
)

func (w *write) assignOne() error {
	g := w.request.Grant
	r, err := w.grant(g, w.policyNames())
	if err != nil {
		return err
	}
	old := w.records[r.key]
	switch {
	case !g.ExpiresAt.IsZero() && g.ExpiresAt.UnixMilli() <= w.nowMs:
		return invalid("expires_at", "%s is in the past", g.ExpiresAt.UTC().Format(time.RFC3339))
	case old.livesAt(w.nowMs) && !w.request.Replace:
		return refuse(Conflict, "", "assignment %s has the same match, and gives it the policy %q: delete it, or replace it with --replace or ?replace=true", old.Name, old.Assignment.Policy)
	}
	w.putAssignment(r)
	w.result.Assignment, w.result.Created = r.asAssignment(), !old.livesAt(w.nowMs)
	return nil
}

// grant checks an assignment, and returns its record.
func (w *write) grant(g *Grant, policyExists map[string]bool) (*record, error) {
	if err := g.Validate(); err != nil {
		return nil, fromProblems(err)
	}
	if err := checkNote(g.Note); err != nil {
		return nil, err
	}
	if !policyExists[g.Policy] {
		return nil, w.noSuchPolicy("policy", g.Policy)
	}
	r := &record{key: key{kindAssignment, idOf(&g.AssignmentSpec)}, Assignment: new(g.AssignmentSpec), Note: g.Note}
	if !g.ExpiresAt.IsZero() {
		r.ExpiresAtMs = max(1, g.ExpiresAt.UnixMilli())
	}
	return r, nil
}

func (w *write) putAssignment(r *record) {
	w.put(r, &Entry{Action: Assign, AssignmentID: r.Name, Policy: r.Assignment.Policy, ClientID: r.Assignment.ClientID})
}

func (w *write) unassignOne() error {
	id := w.request.Name
	if match, ofFile := strings.CutPrefix(id, filePrefix); ofFile &&
		slices.ContainsFunc(w.file.File().Assignments, func(a policy.AssignmentSpec) bool { return idOf(&a) == match }) {
		return w.readOnly("assignment " + id)
	}
	old := w.records[key{kindAssignment, id}]
	if !old.livesAt(w.nowMs) {
		return refuse(NotFound, "", "there is no assignment with the id %.80q", id)
	}
	w.put(&record{key: old.key, Note: w.request.Note},
		&Entry{Action: Unassign, AssignmentID: id, Policy: old.Assignment.Policy, ClientID: old.Assignment.ClientID})
	w.result.Assignment = old.asAssignment()
	return nil
}

func (w *write) setTier() error {
	id, tier := w.request.Name, w.request.Tier
	if tier == "" {
		return w.removeTier(id)
	}
	if err := (&policy.ClientSpec{ClientID: id, Tier: tier}).Validate(); err != nil {
		return fromProblems(err)
	}
	w.result.Client = w.putTier(id, tier).asClient()
	w.result.Client.Warning = w.tierWarning(tier)
	return nil
}

func (w *write) removeTier(id string) error {
	w.result.Client = w.fileClient(id)
	switch {
	case w.records[key{kindTier, id}].livesAt(w.nowMs):
		w.putTier(id, "")
	case w.result.Client.Tier != "":
		return w.readOnly("the client's tier")
	}
	return nil
}

func (w *write) putTier(id, tier string) *record {
	r := &record{key: key{kindTier, id}, Tier: tier, Note: w.request.Note}
	w.put(r, &Entry{Action: SetTier, ClientID: id})
	return r
}

// tierWarning catches a misspelt tier. It is no error, since a tier may get its
// clients before it gets its policy.
func (w *write) tierWarning(tier string) string {
	known := map[string]bool{}
	for _, p := range w.Policies() {
		known[p.Tier] = true
	}
	if known[tier] {
		return ""
	}
	for _, a := range w.file.File().Assignments {
		known[a.Tier] = true
	}
	for _, r := range w.live(kindAssignment, w.nowMs, func(r *record) bool { return r.Assignment.Tier != "" }) {
		known[r.Assignment.Tier] = true
	}
	if known[tier] {
		return ""
	}
	delete(known, "")
	warning := fmt.Sprintf("no policy or assignment has the tier %.80q", tier)
	if nearest := document.Nearest(tier, slices.Sorted(maps.Keys(known))); nearest != "" {
		warning += fmt.Sprintf("; did you mean %q?", nearest)
	}
	return warning
}

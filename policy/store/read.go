package store

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir-limiter/weir/policy"
	"github.com/weir-limiter/weir/policy/internal/document"
)

// Policies lists the policies in use: those of the file in its order, then the
// others by name.
func (s *Store) Policies() []Policy {
	all := []Policy{}
	inFile := map[string]bool{}
	for i, spec := range s.file.File().Policies {
		all, inFile[spec.Name] = append(all, *s.filePolicy(i)), true
	}
	for _, name := range slices.Sorted(maps.Keys(s.policies)) {
		if r := s.policies[name]; r.Policy != nil && !inFile[name] {
			all = append(all, *r.asPolicy())
		}
	}
	return all
}

// Policy returns one of Policies. Like all errors of a Store, its error is an [*Error].
func (s *Store) Policy(name string) (*Policy, error) {
	if i := s.fileIndexOf(name); i >= 0 {
		return s.filePolicy(i), nil
	}
	if r := s.policies[name]; r != nil && r.Policy != nil {
		return r.asPolicy(), nil
	}
	return nil, s.noSuchPolicy("", name)
}

// History returns the versions of a policy that are kept, newest first, also
// after it was deleted.
func (s *Store) History(name string) ([]Revision, error) {
	if i := s.fileIndexOf(name); i >= 0 {
		p := s.filePolicy(i)
		return []Revision{{Version: p.Version, Time: p.UpdatedAt, Author: s.file.FileName(), Action: ReloadFile, Policy: &p.Spec}}, nil
	}
	r := s.policies[name]
	if r == nil {
		return nil, s.noSuchPolicy("", name)
	}
	history := slices.Clone(r.History)
	slices.Reverse(history)
	return history, nil
}

func (s *Store) fileIndexOf(name string) int {
	return slices.IndexFunc(s.file.File().Policies, func(spec policy.Spec) bool { return spec.Name == name })
}

func (s *Store) filePolicy(i int) *Policy {
	spec, read := s.file.File().Policies[i], timeOf(s.fileReadMs)
	return &Policy{
		Spec: spec, Version: 1, CreatedAt: read, UpdatedAt: read, Source: policy.SourceFile,
		EffectiveAtUnix: cmp.Or(secondsUp(s.file.EffectiveAt(spec.Name)), read.Unix()),
	}
}

func (s *Store) policyNames() map[string]bool {
	names := map[string]bool{}
	for _, spec := range s.file.File().Policies {
		names[spec.Name] = true
	}
	for name, r := range s.policies {
		if r.Policy != nil {
			names[name] = true
		}
	}
	return names
}

func (s *Store) noSuchPolicy(field, name string) *Error {
	hint := ""
	if nearest := document.Nearest(name, slices.Sorted(maps.Keys(s.policyNames()))); nearest != "" {
		hint = fmt.Sprintf("; did you mean %q?", nearest)
	}
	return refuse(NotFound, field, "there is no policy named %.80q%s", name, hint)
}

// AssignmentFilter selects assignments. A field that is empty selects all.
type AssignmentFilter struct {
	ClientID, Policy string
	Source           policy.Source
}

func (f *AssignmentFilter) selects(a *policy.AssignmentSpec, source policy.Source) bool {
	return allows(f.ClientID, a.ClientID) && allows(f.Policy, a.Policy) && allows(f.Source, source)
}

// Assignments lists the assignments that have not expired: those of the file in
// its order, then the others from the oldest on.
func (s *Store) Assignments(f AssignmentFilter, nowMs int64) []Assignment {
	all, exists := []Assignment{}, s.policyNames()
	for _, spec := range s.file.File().Assignments {
		if !f.selects(&spec, policy.SourceFile) {
			continue
		}
		id := idOf(&spec)
		a := Assignment{ID: filePrefix + id, Grant: Grant{AssignmentSpec: spec}, Source: policy.SourceFile}
		if r := s.records[key{kindAssignment, id}]; r.livesAt(nowMs) && exists[r.Assignment.Policy] {
			a.Inactive = "assignment " + id + " beats it"
		}
		all = append(all, a)
	}
	for _, r := range s.live(kindAssignment, nowMs, func(r *record) bool { return f.selects(r.Assignment, policy.SourceAPI) }) {
		a := r.asAssignment()
		if !exists[a.Policy] {
			a.Inactive = "its policy does not exist"
		}
		all = append(all, *a)
	}
	return all
}

// live returns the objects of a kind that selects accepts, from the oldest on.
func (s *Store) live(k kind, nowMs int64, selects func(*record) bool) (found []*record) {
	for _, r := range s.records {
		if r.Kind == k && r.livesAt(nowMs) && selects(r) {
			found = append(found, r)
		}
	}
	slices.SortFunc(found, func(a, b *record) int { return a.Stamp.compare(b.Stamp) })
	return found
}

// Client returns a client's tier, and where that comes from.
func (s *Store) Client(id string) *Client {
	if r := s.records[key{kindTier, id}]; r != nil && r.Tier != "" {
		return r.asClient()
	}
	return s.fileClient(id)
}

func (s *Store) fileClient(id string) *Client {
	tier := s.file.Explain(policy.Query{ClientID: id}).Tier
	if tier == "" {
		return &Client{ClientID: id, Source: policy.SourceRequest}
	}
	return &Client{ClientID: id, Tier: tier, Source: policy.SourceFile}
}

// Export returns all that is set at run time, as an import takes it.
func (s *Store) Export(nowMs int64) *Bundle {
	b := &Bundle{Policies: []policy.Spec{}, Clients: []policy.ClientSpec{}, Assignments: []Grant{}}
	for _, p := range s.Policies() {
		if p.Source == policy.SourceAPI {
			b.Policies = append(b.Policies, p.Spec)
		}
	}
	every := func(*record) bool { return true }
	for _, r := range s.live(kindTier, nowMs, every) {
		b.Clients = append(b.Clients, policy.ClientSpec{ClientID: r.Name, Tier: r.Tier})
	}
	exists := s.policyNames()
	for _, r := range s.live(kindAssignment, nowMs, func(r *record) bool { return exists[r.Assignment.Policy] }) {
		b.Assignments = append(b.Assignments, r.asGrant())
	}
	return b
}

// readOnly refuses a change to an object of the file.
func (s *Store) readOnly(object string) *Error {
	if s.file.Hash() == policy.Builtin().Hash() {
		return refuse(Conflict, "", "%s is one of the %s, which are read-only: start weir with --policies, or assign another policy", object, s.file.FileName())
	}
	return refuse(Conflict, "", "%s is defined in %s, and read-only here: edit that file", object, strings.ToValidUTF8(s.file.FileName(), "?"))
}

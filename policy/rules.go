package policy

import (
	"slices"
	"strings"
)

// maxScanned is the most rules that are tried one by one. Up to here that is
// faster than a tree, and far smaller for the many subjects with a single rule.
const maxScanned = 8

// rule is an assignment without its subject.
type rule struct {
	pattern string
	// stem is the pattern without its final "*".
	stem      string
	dimension string
	policy    int
}

func newRule(sel selector, policy int) rule {
	return rule{sel.pattern, strings.TrimSuffix(sel.pattern, "*"), sel.dimension, policy}
}

func (r *rule) isExact() bool { return len(r.stem) == len(r.pattern) }

func (r *rule) matches(q *Query) bool {
	if r.isExact() && len(q.Resource) != len(r.stem) {
		return false
	}
	return strings.HasPrefix(q.Resource, r.stem) && (r.dimension == "" || r.dimension == q.Dimension)
}

// rank is greater for the better of two rules that match one key.
func (r *rule) rank() int {
	rank := 4 * len(r.stem)
	if r.isExact() {
		rank += 2
	}
	if r.dimension != "" {
		rank++
	}
	return rank
}

// rules is the rules of one subject: a list, best first, or else a tree.
type rules struct {
	list []rule
	tree *stemTree
}

func (rs *rules) add(r rule) {
	if rs.tree == nil && len(rs.list) < maxScanned {
		rs.list = append(rs.list, r)
		slices.SortFunc(rs.list, func(a, b rule) int { return b.rank() - a.rank() })
		return
	}
	if rs.tree == nil {
		rs.tree = new(stemTree)
		for i := range rs.list {
			rs.tree.add(&rs.list[i])
		}
		rs.list = nil
	}
	rs.tree.add(new(r))
}

// find returns the best rule that matches, or nil. rs may be nil.
func (rs *rules) find(q *Query) *rule {
	if rs == nil {
		return nil
	}
	if rs.tree != nil {
		return rs.tree.find(q)
	}
	for i := range rs.list {
		if r := &rs.list[i]; r.matches(q) {
			return r
		}
	}
	return nil
}

// stemTree is a radix tree of rules by their stems. A lookup reads the resource
// once, however many rules there are.
type stemTree struct {
	// label is the text between the parent and this node.
	label string
	// initials holds the first byte of each child's label.
	initials      string
	children      []*stemTree
	prefix, exact byDimension
}

func (t *stemTree) add(r *rule) {
	for rest := r.stem; rest != ""; rest = rest[len(t.label):] {
		t = t.childTowards(rest)
	}
	if r.isExact() {
		t.exact.add(r)
	} else {
		t.prefix.add(r)
	}
}

// childTowards returns a child whose label starts text, making or splitting one as needed.
func (t *stemTree) childTowards(text string) *stemTree {
	i := strings.IndexByte(t.initials, text[0])
	if i < 0 {
		i = len(t.children)
		t.initials += text[:1]
		t.children = append(t.children, &stemTree{label: text})
	}
	child, shared := t.children[i], 0
	for shared < min(len(text), len(child.label)) && text[shared] == child.label[shared] {
		shared++
	}
	if shared < len(child.label) {
		child.label = child.label[shared:]
		t.children[i] = &stemTree{label: text[:shared], initials: child.label[:1], children: []*stemTree{child}}
	}
	return t.children[i]
}

func (t *stemTree) find(q *Query) (best *rule) {
	for rest := q.Resource; ; rest = rest[len(t.label):] {
		best = t.prefix.findOr(q.Dimension, best)
		if rest == "" {
			return t.exact.findOr(q.Dimension, best)
		}
		i := strings.IndexByte(t.initials, rest[0])
		if i < 0 || !strings.HasPrefix(rest, t.children[i].label) {
			return best
		}
		t = t.children[i]
	}
}

// byDimension is the rules of one pattern.
type byDimension struct {
	unnamed *rule
	named   map[string]*rule
}

func (d *byDimension) add(r *rule) {
	switch {
	case r.dimension == "":
		d.unnamed = r
	case d.named == nil:
		d.named = map[string]*rule{r.dimension: r}
	default:
		d.named[r.dimension] = r
	}
}

func (d *byDimension) findOr(dimension string, fallback *rule) *rule {
	if d.named != nil {
		if r := d.named[dimension]; r != nil {
			return r
		}
	}
	if d.unnamed != nil {
		return d.unnamed
	}
	return fallback
}

package auth

import (
	"encoding/json"
	"slices"
	"strings"
)

// claims is the payload of a verified token.
type claims map[string]json.RawMessage

// name is the email address if the issuer vouches for it, else the subject.
// Users can often choose the other names themselves.
func (c claims) name() string {
	names := c.values("sub")
	if slices.Contains(c.values("email_verified"), "true") {
		names = append(c.values("email"), names...)
	}
	if len(names) == 0 {
		return ""
	}
	return names[0]
}

// values reads a claim that is a list of texts, one text, or true.
func (c claims) values(path string) []string {
	raw, found := c[path]
	if outer, rest, nested := strings.Cut(path, "."); nested && !found {
		var inner claims
		if json.Unmarshal(c[outer], &inner) != nil {
			return nil
		}
		return inner.values(rest)
	}
	var list []string
	var one string
	switch {
	case json.Unmarshal(raw, &list) == nil:
		return list
	case json.Unmarshal(raw, &one) == nil:
		return []string{one}
	case string(raw) == "true":
		return []string{"true"}
	}
	return nil
}

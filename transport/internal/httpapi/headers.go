package httpapi

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/weir-limiter/weir/cluster"
)

// maxStructuredInteger is the largest that RFC 9651 allows.
const maxStructuredInteger = 999_999_999_999_999

// SetHeaders describes an answer in RateLimit, RateLimit-Policy, X-RateLimit-* and Retry-After.
func SetHeaders(header http.Header, answer *cluster.Answer) {
	if !answer.Allowed && answer.RetryAfterMs >= 0 {
		header.Set("Retry-After", strconv.FormatInt(max(1, seconds(answer.RetryAfterMs)), 10))
	}
	// Header.Set would respell these names as "Ratelimit".
	if answer.Limit >= 0 {
		header["X-RateLimit-Limit"] = []string{strconv.FormatInt(answer.Limit, 10)}
		header["X-RateLimit-Remaining"] = []string{strconv.FormatInt(answer.Remaining, 10)}
		header["X-RateLimit-Reset"] = []string{strconv.FormatInt(answer.ResetAtUnix, 10)}
	}
	var policies, states []string
	for _, q := range quotas(answer.Limits) {
		policies = append(policies, q.policyItem())
		states = append(states, q.stateItem())
	}
	if len(policies) > 0 {
		header["RateLimit-Policy"] = []string{strings.Join(policies, ", ")}
		header["RateLimit"] = []string{strings.Join(states, ", ")}
	}
}

// quota is an item of the IETF draft's fields.
type quota struct {
	name string // safe between quotes
	*cluster.LimitAnswer
}

// quotas lists the enforced limits. Names must be unique whatever their case,
// so of several keys that reach one limit only the tightest is shown.
func quotas(limits []cluster.LimitAnswer) []quota {
	var list []quota
	for i := range limits {
		q := quota{url.PathEscape(limits[i].Policy), &limits[i]}
		if q.Shadow {
			continue
		}
		if q.Name != "default" {
			q.name += "/" + url.PathEscape(q.Name)
		}
		same := slices.IndexFunc(list, func(other quota) bool { return strings.EqualFold(other.name, q.name) })
		if same < 0 {
			list = append(list, q)
		} else if q.tighterThan(list[same]) {
			list[same] = q
		}
	}
	return list
}

func (q quota) tighterThan(other quota) bool {
	if q.RetryAfterMs != other.RetryAfterMs {
		return uint64(q.RetryAfterMs) > uint64(other.RetryAfterMs) // -1, never, is the longest.
	}
	return q.Remaining < other.Remaining
}

// policyItem leaves out a window under a second, which the draft cannot express.
func (q quota) policyItem() string {
	item := fmt.Sprintf(`"%s";q=%d`, q.name, min(q.Limit, maxStructuredInteger))
	if q.WindowMs < 1000 {
		return item
	}
	return fmt.Sprintf("%s;w=%d", item, seconds(q.WindowMs))
}

// stateItem has r and t, as the draft has up to version 11, and a and w, their later names.
func (q quota) stateItem() string {
	wait := q.ResetAfterMs
	if q.RetryAfterMs > 0 {
		wait = q.RetryAfterMs // Retry-After must not point earlier than this.
	}
	return fmt.Sprintf(`"%s";r=%[2]d;t=%[3]d;a=%[2]d;w=%[3]d`, q.name, min(q.Remaining, maxStructuredInteger), seconds(wait))
}

// seconds rounds up.
func seconds(ms int64) int64 {
	if ms <= 0 {
		return 0
	}
	return min((ms-1)/1000+1, maxStructuredInteger)
}

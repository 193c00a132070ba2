package policy

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-limiter/weir/algorithms"
)

func mustParse(t testing.TB, text string) *Set {
	t.Helper()
	set, err := Parse("p.yaml", []byte(text))
	require.NoError(t, err)
	return set
}

func window(a algorithms.Algorithm, limit int64, w algorithms.Window) algorithms.Limit {
	return algorithms.Limit{Algorithm: a, Max: limit, Window: w}
}

func bucket(capacity, refill int64, per algorithms.Window) algorithms.Limit {
	return algorithms.Limit{Algorithm: algorithms.TokenBucket, Max: capacity, Refill: refill, Window: per}
}

func TestLoadExample(t *testing.T) {
	set, err := Load("testdata/example.yaml")
	require.NoError(t, err)
	assert.Equal(t, []*Policy{
		{Name: "free", Tier: "free", Limits: []Limit{{Name: "default", Limit: window(algorithms.SlidingCounter, 100, 60_000)}}},
		{Name: "pro", Tier: "pro", Limits: []Limit{
			{Name: "burst", Limit: bucket(50, 1, 50), PerClient: true},
			{Name: "monthly", Limit: window(algorithms.FixedWindow, 1_000_000, algorithms.Month), PerClient: true},
			{Name: "trial", Limit: window(algorithms.SlidingLog, 600, 60_000), PerClient: true, Shadow: true},
		}},
		{Name: "logins", Limits: []Limit{{Name: "default", Limit: bucket(5, 5, 60_000)}}},
		{Name: "exempt"},
	}, set.Policies())
	assert.Empty(t, set.Warnings())

	for query, want := range map[Query][2]string{
		{"ann", "/a", "user", ""}:           {"free", "*"},
		{"ann", "/a", "user", "pro"}:        {"pro", "*"},
		{"ann", "/a", "user", "gold"}:       {"free", "*"},
		{"acme", "/a", "user", "free"}:      {"pro", "*"},
		{"acme", "/export/1", "user", ""}:   {"free", "/export/*"},
		{"192.0.2.1", "/login", "ip", ""}:   {"logins", "/login"},
		{"192.0.2.1", "/login", "user", ""}: {"free", "*"},
		{"10.1.2.3", "/login", "ip", ""}:    {"exempt", "*"},
		{"::ffff:10.1.2.3", "/", "ip", ""}:  {"exempt", "*"},
	} {
		match := set.Resolve(query, 0)
		assert.Equal(t, want, [2]string{match.Policy.Name, match.Pattern}, "%v", query)
	}
}

func TestBuiltin(t *testing.T) {
	for tier, limit := range map[string]int64{"": 100, "free": 100, "pro": 1000, "premium": 1000} {
		p := Builtin().Resolve(Query{"ann", "/", "user", tier}, 0).Policy
		assert.Equal(t, []Limit{{Name: "default", Limit: window(algorithms.SlidingCounter, limit, 60_000)}}, p.Limits)
	}
}

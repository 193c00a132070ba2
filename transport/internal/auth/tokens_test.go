package auth

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-limiter/weir/transport/internal/caller"
)

var quiet = slog.New(slog.DiscardHandler)

func TestTokenFilesAsPeopleWriteThem(t *testing.T) {
	tokens := NewTokens(quiet)
	require.NoError(t, tokens.Replace("# operators\n\n ann\tAdmin  first#1 # on call\nbob viewer second"))
	for token, want := range map[string]caller.Caller{"first#1": {Name: "ann", Role: caller.Admin}, "second": {Name: "bob", Role: caller.Viewer}} {
		who, err := Sources{Tokens: tokens}.Authenticate(t.Context(), token)
		require.NoError(t, err)
		assert.Equal(t, want, who)
	}
	for _, token := range []string{"", "first", "SECOND", "ann", "a.b.c"} {
		_, err := Sources{Tokens: tokens}.Authenticate(t.Context(), token)
		assert.ErrorIs(t, err, errUnknownToken, token)
	}
}

func TestABadTokenFileListsEveryLineShowsNoTokenAndChangesNothing(t *testing.T) {
	tokens := NewTokens(quiet)
	require.NoError(t, tokens.Replace("ann admin old"))
	err := tokens.Replace("ann admin hush1\nbob hush2 viewer\nhush3\ncy viewer hush1\nd\x00 admin hush4")
	require.EqualError(t, err, `line 2: the role, the second word, must be admin or viewer
line 3: needs three words, NAME ROLE TOKEN, and has 1
line 4: an earlier line has the same token
line 5: is not UTF-8 text`)
	_, old := tokens.lookup("old")
	_, fresh := tokens.lookup("hush1")
	assert.True(t, old)
	assert.False(t, fresh)
}

func TestTheLastTokenCanBeRevoked(t *testing.T) {
	tokens := NewTokens(quiet)
	require.NoError(t, tokens.Replace("ann admin old"))
	require.NoError(t, tokens.Replace("# ann admin old"))
	_, known := tokens.lookup("old")
	assert.False(t, known)
}

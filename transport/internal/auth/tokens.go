package auth

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	"github.com/weir-limiter/weir/transport/internal/caller"
)

// guessableBelow is the length under which a token earns a warning.
const guessableBelow = 16

// tokenTable is keyed by digests, so the time of a lookup says nothing about a token.
type tokenTable map[[sha256.Size]byte]caller.Caller

// Tokens is the content of a token file. It is safe for concurrent use.
type Tokens struct {
	logger *slog.Logger
	table  atomic.Pointer[tokenTable]
}

// NewTokens returns a table that knows nobody.
func NewTokens(logger *slog.Logger) *Tokens {
	t := &Tokens{logger: logger}
	t.table.Store(&tokenTable{})
	return t
}

// Replace reads lines of NAME ROLE TOKEN. After an error the old tokens stay.
// A text without any is valid, so that the last one can be revoked.
//
// Messages give line numbers and no words, since any word may be a misplaced token.
func (t *Tokens) Replace(text string) error {
	table := tokenTable{}
	var errs []error
	for i, line := range strings.Split(text, "\n") {
		words := strings.Fields(line)
		if len(words) > 3 && strings.HasPrefix(words[3], "#") {
			words = words[:3]
		}
		if len(words) == 0 || strings.HasPrefix(words[0], "#") {
			continue
		}
		if err := table.add(words); err != nil {
			errs = append(errs, fmt.Errorf("line %d: %w", i+1, err))
		} else if len(words[2]) < guessableBelow {
			t.logger.Warn("an admin token is short enough to be guessed", "line", i+1)
		}
	}
	if len(errs) > 0 {
		return errors.Join(errs...)
	}
	if len(table) == 0 {
		t.logger.Warn("the admin token file has no tokens, so it lets nobody in")
	}
	t.table.Store(&table)
	return nil
}

func (table tokenTable) add(words []string) error {
	if slices.ContainsFunc(words, isNotText) {
		return errors.New("is not UTF-8 text")
	}
	if len(words) != 3 {
		return fmt.Errorf("needs three words, NAME ROLE TOKEN, and has %d", len(words))
	}
	who := caller.Caller{Name: words[0]}
	switch strings.ToLower(words[1]) {
	case caller.Admin.String():
		who.Role = caller.Admin
	case caller.Viewer.String():
		who.Role = caller.Viewer
	default:
		return errors.New("the role, the second word, must be admin or viewer")
	}
	digest := sha256.Sum256([]byte(words[2]))
	if _, taken := table[digest]; taken {
		return errors.New("an earlier line has the same token")
	}
	table[digest] = who
	return nil
}

func isNotText(word string) bool {
	return !utf8.ValidString(word) || strings.ContainsFunc(word, unicode.IsControl)
}

func (t *Tokens) lookup(token string) (caller.Caller, bool) {
	who, ok := (*t.table.Load())[sha256.Sum256([]byte(token))]
	return who, ok
}

// Package jsontext finds the text that encoding/json would change as it decodes.
package jsontext

import (
	"bytes"
	"regexp"
	"unicode/utf8"
)

// wholeEscapes matches JSON in which each escaped surrogate is half of a pair.
var wholeEscapes = regexp.MustCompile(`(?i)^(?:[^\\]|\\[^u]|\\u(?:[^d]|d[^89a-f]|d[89ab]..\\ud[c-f]))*$`)

// ValidUTF8 reports whether valid JSON is Unicode throughout, its escapes
// included. The decoder turns all else into U+FFFD, and so makes one client of several.
func ValidUTF8(data []byte) bool {
	mayHaveSurrogate := bytes.Contains(data, []byte(`\ud`)) || bytes.Contains(data, []byte(`\uD`))
	return utf8.Valid(data) && (!mayHaveSurrogate || wholeEscapes.Match(data))
}

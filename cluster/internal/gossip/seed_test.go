package gossip

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSeedsAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]string{
		"10.0.0.1":        "[10.0.0.1:7946]",
		" 10.0.0.1:80\r":  "[10.0.0.1:80]", //nolint:gocritic // The spaces are the point.
		"::ffff:10.0.0.1": "[10.0.0.1:7946]",
		"fd00::1":         "[[fd00::1]:7946]",
		"[fd00::1]":       "[[fd00::1]:7946]",
		"[fd00::1]:80":    "[[fd00::1]:80]",
		"weir-0.weir.":    "weir-0.weir. 7946",
		"weir_1:80":       "weir_1 80",
	} {
		seeds, err := parseSeeds(Config{Seeds: []string{text, ""}}, nil)
		require.NoError(t, err, text)
		require.Len(t, seeds, 1)
		got := fmt.Sprint(seeds[0].addresses())
		if seeds[0].host != "" {
			got = fmt.Sprintf("%s %d", seeds[0].host, seeds[0].port)
		}
		assert.Equal(t, want, got)
	}
	for _, text := range []string{"http://a", "a:0", "a:65536", "a:", ":7946", "a b", "10.0.0.256", "7946"} {
		_, err := parseSeeds(Config{Seeds: []string{text}}, nil)
		require.ErrorContains(t, err, "want", text)
	}
}

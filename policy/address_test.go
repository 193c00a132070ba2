package policy

import (
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func requireParsedAsByNetip(t *testing.T, text string) {
	t.Helper()
	want, err := netip.ParseAddr(text)
	got, ok := parseAddress(text)
	require.Equal(t, err == nil, ok, "%q", text)
	require.Equal(t, want.WithZone("").Unmap(), got, "%q", text)
}

func TestParseAddressAgreesWithNetip(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	groups := []string{"0", "1", "1", "ab", "ab", "FFFF", "ffff", "0000", "", "", "12345", "1.2.3.4", "1.2.03.4", "1%z", "g"}
	for range 30_000 {
		parts := make([]string, 1+random.IntN(10))
		for i := range parts {
			parts[i] = groups[random.IntN(len(groups))]
		}
		requireParsedAsByNetip(t, strings.Join(parts, ":"))
	}
}

func FuzzParseAddress(f *testing.F) {
	for _, text := range []string{
		"", "acme", "0.0.0.0", "255.255.255.255", "1.2.3.256", "1.2.3", "1.2.3.4.", "1..2.3", "01.2.3.4", "1.2.3.4%z", "1.2.3.4:80",
		"::", "::%", "fe80::1%eth0", "::ffff:1.2.3.4", "1:2:3:4:5:6:7:8", "1:2:3:4:5:6:7::", "1:2:3:4:5:6:1.2.3.4", "1.2.3.4::",
	} {
		f.Add(text)
	}
	f.Fuzz(requireParsedAsByNetip)
}

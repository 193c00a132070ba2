package memory

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDivide(t *testing.T) {
	const mib, none = Size(1 << 20), Size(math.MaxInt64)
	assert.Equal(t, Budget{4000 * mib, 2000 * mib, 3256 * mib}, divide(0, 4000*mib, none), "half by default")
	assert.Equal(t, Budget{200 * mib, 100 * mib, 180 * mib}, divide(0, 200*mib, none), "a small container")
	assert.Equal(t, Budget{4000 * mib, 64 * mib, 352 * mib}, divide(64*mib, 4000*mib, none), "the limit follows the cap")
	assert.Equal(t, Budget{600 * mib, 300 * mib, 600 * mib}, divide(0, 4000*mib, 600*mib), "GOMEMLIMIT stays")
	assert.Equal(t, Budget{200 * mib, 100 * mib, 600 * mib}, divide(0, 200*mib, 600*mib), "the container is tighter")
}

func TestSizesAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]Size{"512MiB": 512 << 20, "512Mi": 512 << 20, "2GB": 2e9, "1.5 gib": 3 << 29, "64m": 64e6, "1048576": 1 << 20} {
		var size Size
		require.NoError(t, size.Set(text), text)
		assert.Equal(t, want, size, text)
	}
	for _, text := range []string{"", "lots", "-1GB", "0", "512", "9EB"} {
		assert.Error(t, new(Size).Set(text), text)
	}
}

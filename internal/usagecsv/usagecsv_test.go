package usagecsv

import (
	"encoding/csv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestIDsStayText(t *testing.T) {
	for id, want := range map[string]string{
		`a "b", c\é`: `a "b", c\é`,
		`=SUM("1")`:  `'=SUM("1")`,
		" @x":        "' @x",
		"-1":         "'-1",
		"'-1":        "''-1",
		"\t=1":       `'\t=1`,
		"a\n\x1b[2J": `'a\n\x1b[2J`,
	} {
		var out strings.Builder
		w := NewWriter(&out)
		require.NoError(t, w.Write(Row{id, "2027-01-04", 1, 2}))
		require.NoError(t, w.Flush())
		rows, err := csv.NewReader(strings.NewReader(out.String())).ReadAll()
		require.NoError(t, err)
		assert.Equal(t, [][]string{{"client_id", "date", "allowed", "denied"}, {want, "2027-01-04", "1", "2"}}, rows)
	}
}

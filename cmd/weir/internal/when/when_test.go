package when

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// friday is 1 January 2027.
var friday = time.Date(2027, 1, 1, 15, 30, 0, 0, time.FixedZone("", 2*60*60))

func TestNext(t *testing.T) {
	for text, want := range map[string]string{
		"Monday": "2027-01-04T00:00:00+02:00", "fri": "2027-01-08T00:00:00+02:00", "tomorrow": "2027-01-02T00:00:00+02:00",
		"18:00": "2027-01-01T18:00:00+02:00", "9:00": "2027-01-02T09:00:00+02:00", "2027-02-01": "2027-02-01T00:00:00+02:00",
		"2027-02-01 09:00": "2027-02-01T09:00:00+02:00", "2027-02-01T09:00:00Z": "2027-02-01T09:00:00Z",
	} {
		got, err := Next(text, friday)
		require.NoError(t, err)
		assert.Equal(t, want, got.Format(time.RFC3339), text)
	}
	_, err := Next("01/02/2027", friday)
	assert.ErrorContains(t, err, "is not a time")
}

func TestLastAndLength(t *testing.T) {
	got, err := Last("1d2h", friday)
	require.NoError(t, err)
	assert.Equal(t, friday.Add(-26*time.Hour), got)
	for _, text := range []string{"month", "5", "-1h", "999999d"} {
		_, err := Length(text)
		assert.Error(t, err, text)
	}
}

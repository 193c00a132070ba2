package store

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWhatTheAPIGivesOutCanBeSentBack(t *testing.T) {
	r := newReplica(t, 1)
	request, err := DecodePolicy(mustJSON(r.do(create("gold", 5)).Policy))
	require.NoError(t, err)
	assert.Equal(t, &Request{Policy: limited("gold", 5), Version: 1}, request)

	raise := assign("ann", "gold")
	raise.Grant.ExpiresAt = timeOf(start + 1500)
	request, err = DecodeGrant(mustJSON(r.do(raise).Assignment))
	require.NoError(t, err)
	assert.Equal(t, raise.Grant, request.Grant)

	request, err = DecodeTier(mustJSON(r.do(Request{Action: SetTier, Name: "ann", Tier: "x"}).Client))
	require.NoError(t, err)
	assert.Equal(t, &Request{Name: "ann", Tier: "x"}, request)
}

func TestBadBodiesNameTheField(t *testing.T) {
	for _, c := range []struct {
		decode      func([]byte) (*Request, error)
		body, field string
	}{
		{DecodePolicy, `{"name": "p", "max_request": 1}`, "max_request"},
		{DecodePolicy, `{"name": "p", "version": 1.5}`, "version"},
		{DecodePolicy, `{"name": `, "body"},
		{DecodePolicy, `[]`, "body"},
		{DecodePolicy, ``, "body"},
		{DecodeGrant, `{"client_id": "", "policy": "p"}`, "client_id"},
		{DecodeGrant, `{"policy": "p", "expires_at": "Monday"}`, "expires_at"},
		{DecodeGrant, `{"policy": "p", "expires_at": 1798761610000}`, "expires_at"},
		{DecodeTier, `{}`, "tier"},
		{DecodeRollBack, `{"to_version": 0}`, "to_version"},
		{DecodeBundle, `{"assignments": [{"policy": "p"}, {"expires_at": "x"}]}`, "assignments[1].expires_at"},
	} {
		_, err := c.decode([]byte(c.body))
		var refusal *Error
		require.ErrorAs(t, err, &refusal, c.body)
		assert.Equal(t, [2]string{string(Invalid), c.field}, [2]string{string(refusal.Code), refusal.Field}, c.body)
	}
}

func TestParseTime(t *testing.T) {
	for _, text := range []string{"2027-01-01T00:00:10.5Z", "2027-01-01T01:00:10.5+01:00", "1798761610.5"} {
		got, err := ParseTime("at", text)
		require.NoError(t, err)
		assert.Equal(t, time.UnixMilli(start+500).UTC(), got)
	}
}

func TestAnEmptyBodyIsNotCalledAFile(t *testing.T) {
	_, err := DecodePolicy(nil)
	assert.EqualError(t, err, "body: is empty")
}

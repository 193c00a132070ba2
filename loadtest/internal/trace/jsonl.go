package trace

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/weir-limiter/weir/algorithms"
	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/internal/jsontext"
)

type jsonKey struct {
	ClientID  string `json:"client_id"`
	Resource  string `json:"resource"`
	Dimension string `json:"dimension"`
	Tier      string `json:"tier"`
	Cost      scalar `json:"cost"`
}

type jsonLine struct {
	jsonKey
	At        scalar      `json:"at"`
	Keys      []jsonKey   `json:"keys"`
	Mode      string      `json:"mode"`
	RequestID string      `json:"request_id"`
	Expect    Expectation `json:"expect"`
}

// scalar is the text of a JSON value, the same whether it was quoted or not.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	var text string
	if data[0] != '"' && string(data) != "null" {
		text = string(data)
	} else if err := json.Unmarshal(data, &text); err != nil {
		return err
	}
	*s = scalar(strings.TrimSpace(text))
	return nil
}

func parseJSON(text []byte) (Entry, error) {
	if !jsontext.ValidUTF8(text) {
		return Entry{}, errors.New("not valid UTF-8")
	}
	var line jsonLine
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&line); err != nil {
		return Entry{}, explainJSON(err)
	}
	if decoder.InputOffset() < int64(len(text)) {
		return Entry{}, errors.New("text follows the JSON object; write one check a line")
	}
	atMs, err := parseTime(string(line.At))
	if err != nil {
		return Entry{}, err
	}
	check, err := line.check()
	return Entry{AtMs: atMs, Check: check, Expect: line.Expect}, err
}

func explainJSON(err error) error {
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case ok && mismatch.Field != "":
		return fmt.Errorf("%s: must not be a JSON %s", strings.TrimPrefix(mismatch.Field, "jsonKey."), mismatch.Value)
	case ok:
		return errors.New("not a JSON object")
	case strings.HasPrefix(err.Error(), "json: unknown field"):
		return errors.New(strings.TrimPrefix(err.Error(), "json: "))
	}
	return fmt.Errorf("not a JSON object on one line: %w", err)
}

func (l *jsonLine) check() (cluster.Check, error) {
	mode, err := parseMode(l.Mode)
	if err != nil {
		return cluster.Check{}, err
	}
	keys := l.Keys
	if keys == nil {
		keys = []jsonKey{l.jsonKey}
	} else if l.jsonKey != (jsonKey{}) {
		return cluster.Check{}, errors.New("keys: must not stand beside the fields of a single key")
	}
	check := cluster.Check{Keys: make([]cluster.Key, len(keys)), Mode: mode, RequestID: l.RequestID}
	for i, key := range keys {
		if check.Keys[i], err = key.key(); err != nil {
			return cluster.Check{}, err
		}
	}
	return check, nil
}

func (k jsonKey) key() (cluster.Key, error) {
	key := cluster.Key{
		ClientID:  k.ClientID,
		Resource:  cmp.Or(k.Resource, "/"),
		Dimension: cmp.Or(k.Dimension, "user"),
		Tier:      k.Tier,
	}
	if k.ClientID == "" {
		return key, errors.New("client_id: must not be empty")
	}
	if k.Cost != "" {
		// A float64 holds every whole number up to the largest cost.
		cost, err := strconv.ParseFloat(string(k.Cost), 64)
		if err != nil || cost != math.Trunc(cost) || cost < 0 || cost > algorithms.MaxAmount {
			return key, errors.New("cost: must be a whole number between 0 and 10^15")
		}
		key.Cost = new(int64(cost))
	}
	return key, nil
}

func parseMode(name string) (algorithms.Mode, error) {
	name = strings.TrimSpace(name)
	for mode := algorithms.Charge; mode <= algorithms.Refund; mode++ {
		if name == "" || strings.EqualFold(name, mode.String()) {
			return mode, nil
		}
	}
	return 0, errors.New("mode: must be charge, peek, record or refund")
}

// maxUnixSeconds is the year 5138. Today's time in milliseconds is above it.
const maxUnixSeconds = 1e11

// parseTime returns Unix milliseconds.
func parseTime(text string) (int64, error) {
	seconds, err := strconv.ParseFloat(text, 64)
	if err != nil {
		// RFC 3339 allows lower case, and a space before the time.
		at, err := time.Parse(time.RFC3339, strings.Replace(strings.ToUpper(text), " ", "T", 1))
		if err != nil {
			return 0, errors.New("at: must be Unix seconds, or RFC 3339 with a zone, like 2027-01-01T00:00:07Z")
		}
		seconds = float64(at.UnixMilli()) / 1000
	}
	// Below the limit a time has at most 14 digits, so that this is exact.
	ms := math.Round(seconds * 1000)
	switch {
	case !(seconds >= 0 && seconds < maxUnixSeconds):
		return 0, errors.New("at: must be between the years 1970 and 5138, in seconds and not milliseconds")
	case ms/1000 != seconds:
		return 0, errors.New("at: must not have more than three decimals")
	}
	return int64(ms), nil
}

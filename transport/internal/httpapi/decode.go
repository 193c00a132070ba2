package httpapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/weir-limiter/weir/algorithms"
	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/internal/jsontext"
	"github.com/weir-limiter/weir/transport/internal/convert"
	"github.com/weir-limiter/weir/transport/weirv1"
)

// Bodies are decoded a field at a time. Decoding into a struct would match
// names whatever their case, merge client ids that are not UTF-8, and not say
// which key is at fault.

// decodeCheck reads the body of POST /ratelimit/check.
func decodeCheck(body []byte) (cluster.Check, *cluster.InputError) {
	var req weirv1.CheckRequest
	var key weirv1.Key
	err := decodeObject(bytes.TrimPrefix(body, []byte("\uFEFF")), "body", "", func(name string, value []byte) (err error) {
		switch name {
		case "mode":
			return decodeText(value, &req.Mode)
		case "request_id":
			return decodeText(value, &req.RequestId)
		case "keys":
			req.Keys, err = decodeKeys(value)
			return err
		}
		return decodeKeyField(&key, name, value)
	})
	if err != nil {
		return cluster.Check{}, err
	}
	if req.Keys != nil && len(req.Keys) == 0 && key.ClientId == "" {
		return cluster.Check{}, &cluster.InputError{Field: "keys", Problem: "must not be empty"}
	}
	req.ClientId, req.Resource, req.Dimension, req.Tier, req.Cost = key.ClientId, key.Resource, key.Dimension, key.Tier, key.Cost
	return convert.Check(&req, nil)
}

// decodeObject passes each field to decodeField. An error names
// the object as path, or a field as prefix and its name.
func decodeObject(data []byte, path, prefix string, decodeField func(name string, value []byte) error) *cluster.InputError {
	var fields map[string]json.RawMessage
	err := json.Unmarshal(data, &fields)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return &cluster.InputError{Field: path, Problem: fmt.Sprintf("is not valid JSON: %v, at byte %d", syntax, syntax.Offset)}
	}
	if err != nil || fields == nil {
		return &cluster.InputError{Field: path, Problem: "must be a JSON object"}
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		err := decodeField(name, fields[name])
		if nested, ok := errors.AsType[*cluster.InputError](err); ok {
			return nested
		}
		if err != nil {
			return &cluster.InputError{Field: fmt.Sprintf("%s%.64s", prefix, name), Problem: err.Error()}
		}
	}
	return nil
}

func decodeKeys(data []byte) ([]*weirv1.Key, error) {
	if isNull(data) {
		return nil, nil
	}
	// Entries that an array has no room for are skipped, not stored.
	var entries [cluster.MaxKeys + 1]json.RawMessage
	if json.Unmarshal(data, &entries) != nil {
		return nil, errors.New("must be a list")
	}
	if entries[cluster.MaxKeys] != nil {
		return nil, convert.TooMany("keys", cluster.MaxKeys)
	}
	keys := []*weirv1.Key{}
	for i := 0; entries[i] != nil; i++ {
		key, path := new(weirv1.Key), fmt.Sprintf("keys[%d]", i)
		err := decodeObject(entries[i], path, path+".", func(name string, value []byte) error {
			return decodeKeyField(key, name, value)
		})
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	return keys, nil
}

func decodeKeyField(key *weirv1.Key, name string, value []byte) error {
	switch name {
	case "client_id":
		return decodeText(value, &key.ClientId)
	case "resource":
		return decodeText(value, &key.Resource)
	case "dimension":
		return decodeText(value, &key.Dimension)
	case "tier":
		return decodeText(value, &key.Tier)
	case "cost":
		return decodeCost(value, &key.Cost)
	}
	return errors.New("is not a known field; a key has client_id, resource, dimension, tier and cost, and a check also keys, mode and request_id")
}

func decodeText(data []byte, text *string) error {
	if json.Unmarshal(data, text) != nil {
		return errors.New("must be a string")
	}
	if !jsontext.ValidUTF8(data) {
		return errors.New("must be valid UTF-8")
	}
	return nil
}

// decodeCost takes a whole number as any language writes it: 5, 5.0, 5e0 or "5".
func decodeCost(data []byte, cost **int64) error {
	if isNull(data) {
		return nil
	}
	var number json.Number
	if json.Unmarshal(data, &number) != nil {
		return errors.New("must be a number")
	}
	// A float64 holds every valid cost exactly.
	value, err := number.Float64()
	if err != nil || value < 0 || value > algorithms.MaxAmount || value != math.Trunc(value) {
		return errors.New("must be a whole number between 0 and 10^15")
	}
	*cost = new(int64(value))
	return nil
}

func isNull(data []byte) bool { return string(data) == "null" }

package secrets

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

const (
	minKeyBytes = 32
	// maxKeys bounds the work of a gossip packet, on which each key is tried.
	maxKeys = 16
)

// ReadKey reads a file whose whole text is one key. White space around it does not count.
func ReadKey(path string) ([]byte, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	key := []byte(strings.TrimSpace(text))
	if len(key) < minKeyBytes {
		return nil, fmt.Errorf("%s has a key of %d bytes and needs %d or more; make one with: openssl rand -hex 32", path, len(key), minKeyBytes)
	}
	return key, nil
}

// ReadKeys reads a list of keys: lines that are each one word of 32 bytes or
// more. Any other text is a single key, so that a line which is no secret, such
// as a comment or a PEM header, never becomes a key of its own.
func ReadKeys(path string) ([][]byte, error) {
	whole, err := ReadKey(path)
	if err != nil {
		return nil, err
	}
	var keys [][]byte
	for line := range bytes.Lines(whole) {
		words := bytes.Fields(line)
		if len(words) > 1 || len(words) == 1 && len(words[0]) < minKeyBytes {
			return [][]byte{whole}, nil
		}
		keys = append(keys, words...)
	}
	if len(keys) > maxKeys {
		return [][]byte{whole}, nil
	}
	return keys, nil
}

// Fingerprints names keys for a log, by which operators can compare nodes.
func Fingerprints(keys [][]byte) string {
	var names []string
	for _, key := range keys {
		digest := sha256.Sum256(slices.Concat([]byte("weir key fingerprint 1"), key))
		names = append(names, fmt.Sprintf("%x", digest[:4]))
	}
	return strings.Join(names, ",")
}

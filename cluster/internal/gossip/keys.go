package gossip

import (
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/memberlist"
)

const (
	minSecretBytes = 32
	aesKeyBytes    = 32
)

// SetKeys replaces Config.Keys. It cannot turn encryption on or off. After an
// error the old keys stay.
func (g *Gossip) SetKeys(secrets [][]byte) error {
	if g.keyring == nil {
		return errors.New("a node that started without a cluster key needs a restart to take one")
	}
	wanted, err := newKeyring(secrets)
	if err != nil {
		return err
	}
	if wanted == nil {
		return errors.New("no cluster key given")
	}
	keys := wanted.GetKeys()

	g.keysMu.Lock()
	defer g.keysMu.Unlock()
	// Removing any key but the last shifts a slice that memberlist reads without
	// a lock. So move the wanted keys to the front, and cut the rest off the end.
	// A packet sent in between may use another of the wanted keys than the first.
	for _, key := range slices.Backward(keys) {
		err = errors.Join(err, g.keyring.AddKey(key), g.keyring.UseKey(key))
	}
	for _, key := range slices.Backward(g.keyring.GetKeys()[len(keys):]) {
		err = errors.Join(err, g.keyring.RemoveKey(key))
	}
	return err
}

// newKeyring returns nil for no secrets.
func newKeyring(secrets [][]byte) (*memberlist.Keyring, error) {
	if len(secrets) == 0 {
		return nil, nil
	}
	var keys [][]byte
	for i, secret := range secrets {
		if len(secret) < minSecretBytes {
			return nil, fmt.Errorf("cluster key %d has %d bytes and needs %d or more", i+1, len(secret), minSecretBytes)
		}
		key, err := hkdf.Key(sha256.New, secret, nil, "weir gossip 1", aesKeyBytes)
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	return memberlist.NewKeyring(keys, keys[0])
}

package peer

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
)

const minSecretBytes = 32

var (
	errTheirKeyUnknown = errors.New("the other node's cluster key is not among this node's")
	errOurKeyRefused   = errors.New("the other node does not accept this node's cluster key")
)

// keyring is the TLS identity that follows from a list of secrets. Each secret
// yields an Ed25519 key, the same on every node. TLS proves that the other side
// holds the private half of the key in its certificate, and so the secret. The
// certificate is only that key's envelope: its names and dates mean nothing.
type keyring struct {
	trusted []ed25519.PublicKey
	config  *tls.Config
}

func newKeyring(secrets [][]byte) (*keyring, error) {
	if len(secrets) == 0 {
		return nil, errors.New("no cluster key given")
	}
	k := &keyring{}
	var own ed25519.PrivateKey
	for i, secret := range secrets {
		if len(secret) < minSecretBytes {
			return nil, fmt.Errorf("cluster key %d has %d bytes and needs %d or more", i+1, len(secret), minSecretBytes)
		}
		seed, err := hkdf.Key(sha256.New, secret, nil, "weir peer identity 1", ed25519.SeedSize)
		if err != nil {
			return nil, err
		}
		key := ed25519.NewKeyFromSeed(seed)
		if i == 0 {
			own = key
		}
		k.trusted = append(k.trusted, key.Public().(ed25519.PublicKey))
	}
	template := &x509.Certificate{}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, own.Public(), own)
	if err != nil {
		return nil, err
	}
	k.config = &tls.Config{
		MinVersion:                  tls.VersionTLS13,
		Certificates:                []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: own}},
		ClientAuth:                  tls.RequireAnyClientCert,
		InsecureSkipVerify:          true, // There is no chain to verify: VerifyConnection pins the key.
		VerifyConnection:            k.verify,
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
	}
	return k, nil
}

func (k *keyring) verify(state tls.ConnectionState) error {
	for _, key := range k.trusted {
		if len(state.PeerCertificates) > 0 && key.Equal(state.PeerCertificates[0].PublicKey) {
			return nil
		}
	}
	return errTheirKeyUnknown
}

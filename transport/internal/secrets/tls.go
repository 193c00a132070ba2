package secrets

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"sync/atomic"
)

// ReadCertificate reads a PEM certificate chain and its key.
func ReadCertificate(certFile, keyFile string) (*tls.Certificate, error) {
	chain, certErr := ReadText(certFile)
	key, keyErr := ReadText(keyFile)
	if err := errors.Join(certErr, keyErr); err != nil {
		return nil, err
	}
	certificate, err := tls.X509KeyPair([]byte(chain), []byte(key))
	if err != nil {
		return nil, fmt.Errorf("%s with %s: %w", certFile, keyFile, err)
	}
	return &certificate, nil
}

// ReadAuthorities reads a PEM file of certificate authorities.
func ReadAuthorities(path string) (*x509.CertPool, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM([]byte(text)) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return pool, nil
}

// ServerTLS is the TLS of a node's listeners. It is safe for concurrent use.
type ServerTLS struct {
	CertFile, KeyFile string
	// ClientCAFile, if not empty, makes callers show a certificate signed by one of its authorities.
	ClientCAFile string

	current atomic.Pointer[tls.Config]
}

// Load reads the files for the connections to come, and returns the node's
// certificate. After an error the old ones stay.
func (s *ServerTLS) Load() (*x509.Certificate, error) {
	certificate, err := ReadCertificate(s.CertFile, s.KeyFile)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{
		MinVersion:   tls.VersionTLS12,
		Certificates: []tls.Certificate{*certificate},
		NextProtos:   []string{"h2", "http/1.1"},
		// A resumed session would outlive the certificates that it began with.
		SessionTicketsDisabled: true,
	}
	if s.ClientCAFile != "" {
		config.ClientAuth = tls.RequireAndVerifyClientCert
		if config.ClientCAs, err = ReadAuthorities(s.ClientCAFile); err != nil {
			return nil, err
		}
	}
	s.current.Store(config)
	return certificate.Leaf, nil
}

// Config gives each connection what was loaded last. Load must have succeeded.
func (s *ServerTLS) Config() *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return s.current.Load(), nil }}
}

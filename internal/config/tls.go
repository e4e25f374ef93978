package config

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
)

// Certificate reads the files of --tls-cert and --tls-key as they are now.
func (a *Access) Certificate() (*tls.Certificate, error) {
	chain, err := readText(a.TLSCert)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert: %w", err)
	}
	key, err := readText(a.TLSKey)
	if err != nil {
		return nil, fmt.Errorf("--tls-key: %w", err)
	}
	certificate, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key are not a certificate and its key (%w); give both as PEM, with no passphrase", err)
	}
	return &certificate, nil
}

// Trusting returns a client's settings that trust only the authorities in a PEM file.
func Trusting(path string) (*tls.Config, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no certificate; give a PEM file, with a line -----BEGIN CERTIFICATE-----", path)
	}
	return &tls.Config{RootCAs: roots}, nil
}

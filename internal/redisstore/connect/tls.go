package connect

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
)

// maxPEMBytes is several times the size of a bundle of all public authorities.
const maxPEMBytes = 4 << 20

// tlsSettings are what a Redis URL says of TLS, beyond what go-redis reads.
type tlsSettings struct {
	serverName        string
	certFile, keyFile string
	// roots is nil for the system's authorities.
	roots *x509.CertPool
}

// takeTLSSettings removes its parameters from the query, and checks their files.
func takeTLSSettings(query url.Values, usesTLS bool) (tlsSettings, error) {
	var s tlsSettings
	var caFile string
	for name, value := range map[string]*string{
		"tls_ca_file": &caFile, "tls_cert_file": &s.certFile, "tls_key_file": &s.keyFile, "tls_server_name": &s.serverName,
	} {
		*value = query.Get(name)
		switch {
		case !query.Has(name):
		case !usesTLS:
			return s, fmt.Errorf("%s needs TLS; start the URL with rediss in the place of redis", name)
		case *value == "":
			return s, fmt.Errorf("%s is empty; give it a value, or leave it out", name)
		}
		query.Del(name)
	}
	if (s.certFile == "") != (s.keyFile == "") {
		return s, errors.New("a client certificate needs both tls_cert_file and tls_key_file")
	}
	var err error
	if s.certFile != "" {
		_, err = s.certificate(nil)
	}
	if err == nil && caFile != "" {
		s.roots, err = readAuthorities(caFile)
	}
	return s, err
}

// apply completes go-redis's configuration, which is nil without TLS.
func (s tlsSettings) apply(config *tls.Config) {
	if config == nil {
		return
	}
	// With no name, each server is checked against the address that was dialed.
	// go-redis would check them all against the URL's first host.
	config.ServerName, config.RootCAs = s.serverName, s.roots
	if s.certFile != "" {
		config.GetClientCertificate = s.certificate
	}
}

// certificate reads the files for each connection, so that a renewed certificate needs no restart.
func (s tlsSettings) certificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	cert, err := readPEM(s.certFile)
	if err != nil {
		return nil, fmt.Errorf("tls_cert_file: %w", err)
	}
	key, err := readPEM(s.keyFile)
	if err != nil {
		return nil, fmt.Errorf("tls_key_file: %w", err)
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, fmt.Errorf("%s and %s are not a certificate and its unencrypted key in PEM: %w", s.certFile, s.keyFile, err)
	}
	return &pair, nil
}

func readAuthorities(path string) (*x509.CertPool, error) {
	text, err := readPEM(path)
	if err != nil {
		return nil, fmt.Errorf("tls_ca_file: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("tls_ca_file: %s holds no certificate in PEM; convert one in DER with openssl x509 -inform der", path)
	}
	return roots, nil
}

// readPEM drops a byte order mark, behind which the first block would be skipped.
func readPEM(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxPEMBytes+1))
	if len(text) > maxPEMBytes {
		return nil, fmt.Errorf("%s is over the limit of %d MiB; is it a PEM file?", path, maxPEMBytes>>20)
	}
	return bytes.TrimPrefix(text, []byte("\uFEFF")), err
}

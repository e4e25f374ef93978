package servers

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Certificates are the PEM files of a private authority, and of a certificate
// for 127.0.0.1 that it has signed, which serves both servers and clients.
type Certificates struct {
	CA, Cert, Key string

	client *tls.Config
}

// NewCertificates makes an authority of its own, which trusts no other.
func NewCertificates(tb testing.TB) *Certificates {
	tb.Helper()
	authority := issue(tb, &x509.Certificate{
		Subject: pkix.Name{CommonName: "test authority"},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)
	leaf := issue(tb, &x509.Certificate{
		Subject:     pkix.Name{CommonName: "test host"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, &authority)
	key, err := x509.MarshalPKCS8PrivateKey(leaf.PrivateKey)
	must(tb, err)

	dir := tb.TempDir()
	write := func(name, kind string, der []byte) string {
		path := filepath.Join(dir, name)
		must(tb, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	roots := x509.NewCertPool()
	roots.AddCert(authority.Leaf)
	return &Certificates{
		CA:     write("ca.pem", "CERTIFICATE", authority.Leaf.Raw),
		Cert:   write("cert.pem", "CERTIFICATE", leaf.Leaf.Raw),
		Key:    write("key.pem", "PRIVATE KEY", key),
		client: &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{leaf}},
	}
}

// issue makes a key and its certificate. With no issuer, it signs itself.
func issue(tb testing.TB, template *x509.Certificate, issuer *tls.Certificate) tls.Certificate {
	tb.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(tb, err)
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	must(tb, err)
	parsed, err := x509.ParseCertificate(der)
	must(tb, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: parsed}
}

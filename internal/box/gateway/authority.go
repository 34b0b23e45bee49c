package gateway

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"sync"
	"time"
)

// maxCertificates bounds those that an authority remembers.
const maxCertificates = 1024

// authority is the CA of one gateway. Its key is only ever in memory, and only its box trusts it.
type authority struct {
	key         *ecdsa.PrivateKey
	certificate *x509.Certificate

	mu     sync.Mutex
	issued map[string]*tls.Certificate
}

func newAuthority() (*authority, error) {
	a := &authority{issued: map[string]*tls.Certificate{}}
	template := &x509.Certificate{
		// Clients find an issuer by its name, and a box may hold another box's certificate.
		Subject: pkix.Name{Organization: []string{"boxbuild"}, CommonName: "boxbuild gateway " + rand.Text()[:8]},
		IsCA:    true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}
	signed, err := a.sign(template)
	if err != nil {
		return nil, err
	}
	a.key, a.certificate = signed.PrivateKey.(*ecdsa.PrivateKey), signed.Leaf
	return a, nil
}

// sign gives template a new key. An authority that has no certificate yet gets a self-signed one.
func (a *authority) sign(template *x509.Certificate) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	// An engine's VM may have a slow clock, and a sandbox may run for years.
	template.NotBefore, template.NotAfter = time.Now().AddDate(0, 0, -30), time.Now().AddDate(10, 0, 0)
	template.BasicConstraintsValid = true
	issuer, issuerKey := a.certificate, a.key
	if issuer == nil {
		issuer, issuerKey = template, key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer, key.Public(), issuerKey)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}

// certificateFor names one host, so that no client sends another's requests over the same connection.
func (a *authority) certificateFor(t target) (*tls.Certificate, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if known := a.issued[t.host]; known != nil {
		return known, nil
	}
	template := &x509.Certificate{
		Subject: pkix.Name{Organization: []string{"boxbuild"}}, DNSNames: []string{t.nameInBox()},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if t.addr.IsValid() {
		template.IPAddresses = []net.IP{t.addr.AsSlice()}
	}
	issued, err := a.sign(template)
	if err != nil {
		return nil, err
	}
	if len(a.issued) == maxCertificates {
		clear(a.issued)
	}
	a.issued[t.host] = issued
	return issued, nil
}

// Certificate returns, in PEM, the CA certificate that the box has to trust. It is empty if the gateway ends no TLS.
func (g *Gateway) Certificate() string {
	if g.authority == nil {
		return ""
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: g.authority.certificate.Raw}))
}

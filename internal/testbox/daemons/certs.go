package daemons

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Certs are the paths of a new CA's files for mutual TLS on loopback.
type Certs struct {
	// Dir holds ca.pem, cert.pem and key.pem, as --tlsdir and DOCKER_CERT_PATH expect.
	Dir                   string
	CA                    string
	ClientCert, ClientKey string
	ServerCert, ServerKey string
}

// NewCerts makes a CA that nothing else trusts. The server's certificate also serves these addresses.
func NewCerts(t testing.TB, addresses ...net.IP) Certs { return NewCertsFor(t, nil, addresses...) }

// NewCertsFor is NewCerts for a server that also has these names.
func NewCertsFor(t testing.TB, names []string, addresses ...net.IP) Certs {
	t.Helper()
	c := Certs{Dir: t.TempDir()}
	ca := &x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	var caKey *ecdsa.PrivateKey

	issue := func(cert *x509.Certificate, certName, keyName string) (certPath, keyPath string) {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		require.NoError(t, err)
		if cert == ca {
			caKey = key
		}
		cert.Subject = pkix.Name{CommonName: rand.Text()}
		cert.NotBefore, cert.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
		certDER, err := x509.CreateCertificate(rand.Reader, cert, ca, key.Public(), caKey)
		require.NoError(t, err)
		keyDER, err := x509.MarshalPKCS8PrivateKey(key)
		require.NoError(t, err)
		save := func(name, kind string, der []byte) string {
			return write(t, filepath.Join(c.Dir, name), string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
		}
		return save(certName, "CERTIFICATE", certDER), save(keyName, "PRIVATE KEY", keyDER)
	}

	c.CA, _ = issue(ca, "ca.pem", "ca-key.pem")
	c.ClientCert, c.ClientKey = issue(&x509.Certificate{
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, "cert.pem", "key.pem")
	c.ServerCert, c.ServerKey = issue(&x509.Certificate{
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		DNSNames:    append(names, "localhost"), IPAddresses: append(addresses, net.IPv4(127, 0, 0, 1)),
	}, "server.pem", "server-key.pem")
	return c
}

package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"time"
)

// A tlsServer speaks HTTP/1.1 and HTTP/2 on every address of the benchmark's own network.
type tlsServer struct {
	*http.Server
	// fromHost and fromBox are its HOST:PORT, and ca is the file that makes a client trust it.
	fromHost, fromBox, ca string
}

func (l *lab) serveTLS(handler http.Handler) tlsServer {
	authority := &x509.Certificate{Subject: pkix.Name{CommonName: "bench"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	leaf := &x509.Certificate{DNSNames: []string{"host.docker.internal"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	sign := func(c *x509.Certificate) []byte {
		c.NotBefore, c.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(0, 0, 1)
		return must(x509.CreateCertificate(rand.Reader, c, authority, key.Public(), key))
	}
	listener := must(net.Listen("tcp4", ":0"))
	port := listener.Addr().(*net.TCPAddr).Port
	s := tlsServer{
		Server:   &http.Server{Handler: handler, TLSConfig: &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{sign(leaf)}, PrivateKey: key}}}},
		fromHost: fmt.Sprint("127.0.0.1:", port), fromBox: fmt.Sprint("host.docker.internal:", port),
		ca: write(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: sign(authority)})), l.work, fmt.Sprint("ca-", port, ".pem")),
	}
	go func() { _ = s.ServeTLS(listener, "", "") }()
	return s
}

func (s tlsServer) stop() { check(s.Close()) }

func (s tlsServer) trustedBy(cmd *exec.Cmd) *exec.Cmd {
	cmd.Env = append(cmd.Environ(), "SSL_CERT_FILE="+s.ca)
	return cmd
}

package gateway

import (
	"crypto/tls"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyOneHostWithAPortGetsAName(t *testing.T) {
	assert.Equal(t, []string{"db.test:127.77.0.1", "host.docker.internal:127.77.0.2", "ip-10-1-2-3:127.77.0.3"}, TCPHosts([]string{
		"web.test", "web.test:443", "*.test:5432", "10.1.0.0/16:5432", "DB.test.:5432", "db.test:6379", "localhost:5432", "127.0.0.1:5432", "10.1.2.3:5432",
	}))
}

func TestPlainTCPKeepsThePolicy(t *testing.T) {
	server := serveTLS(t, sayHost)
	t.Run("a name that resolves to the host", func(t *testing.T) {
		r := newRig(t, Config{Routes: Routes{Proxy: true, TCP: true, Allow: []string{named("db.test", server)}}})
		for _, service := range []int{serviceTCP, serviceTCP + 1} {
			_, err := r.dial(service).Read(make([]byte, 1))
			assert.ErrorIs(t, err, io.EOF)
		}
		log := r.entries()
		require.Len(t, log, 2)
		assert.Contains(t, log[0].Reason, "an address of the host")
		assert.Contains(t, log[1].Reason, "which it was not given")
	})
	for name, verdict := range map[string]string{"db.test": "allowed", "other.test": "refused"} {
		t.Run("TLS for "+name, func(t *testing.T) {
			r := newRig(t, Config{Routes: Routes{Proxy: true, TCP: true, Allow: allowing("db.test", server)}})
			err := tls.Client(r.dial(serviceTCP), &tls.Config{ServerName: name, InsecureSkipVerify: true}).Handshake()
			assert.Equal(t, verdict == "allowed", err == nil, err)
			log := r.entries()
			require.Len(t, log, 1)
			assert.Equal(t, []string{kindTCP, named("db.test", server), verdict}, []string{log[0].Kind, log[0].Target, log[0].Verdict})
		})
	}
}

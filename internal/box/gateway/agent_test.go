package gateway

import (
	"bytes"
	"crypto/ed25519"
	"io"
	"net"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh/agent"
)

func TestTheBoxCanSignAndCannotChangeTheAgent(t *testing.T) {
	t.Parallel()
	_, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	host := agent.NewKeyring()
	require.NoError(t, host.Add(agent.AddedKey{PrivateKey: key}))
	socket := filepath.Join(socketDir(t), "agent")
	accept(t, "unix", socket, func(conn net.Conn) { _ = agent.ServeAgent(host, conn) })

	r := newRig(t, Config{Agent: socket})
	box := agent.NewClient(r.dial(serviceAgent))
	assert.Error(t, box.RemoveAll())
	assert.Error(t, box.Lock([]byte("mine")))
	assert.Error(t, box.Add(agent.AddedKey{PrivateKey: key, Comment: "planted"}))
	keys, err := box.List()
	require.NoError(t, err)
	require.Len(t, keys, 1)
	signature, err := box.Sign(keys[0], []byte("data"))
	require.NoError(t, err)
	assert.NoError(t, keys[0].Verify([]byte("data"), signature))

	huge := r.dial(serviceAgent)
	_, err = huge.Write([]byte{0xff, 0xff, 0xff, 0xff})
	require.NoError(t, err)
	_, err = huge.Read(make([]byte, 1))
	assert.ErrorIs(t, err, io.EOF)

	r.stop()
	assert.Contains(t, r.Summary(), "may only list")
	assert.Contains(t, r.Summary(), "over 256 KiB")
}

func FuzzAgentFilter(f *testing.F) {
	f.Add([]byte{0, 0, 0, 1, agentList, 0, 0, 0, 1, 19, 0, 0, 0, 2, 20, agentSign})
	f.Add(append([]byte{0, 0, 0, byte(len(sessionBind))}, sessionBind...))
	f.Add([]byte{0, 0, 0, 0})
	type pipe struct {
		io.Reader
		io.Writer
	}
	f.Fuzz(func(t *testing.T, requests []byte) {
		var passed bytes.Buffer
		replies := bytes.Repeat([]byte{0, 0, 0, 1, 6}, len(requests))
		_ = filterAgent(pipe{bytes.NewReader(requests), io.Discard}, pipe{bytes.NewReader(replies), &passed}, newEntry(kindAgent))
		for passed.Len() > 0 {
			message, err := readAgentMessage(&passed)
			require.NoError(t, err)
			require.Contains(t, []byte{agentList, agentSign, agentExtension}, message[4])
		}
	})
}

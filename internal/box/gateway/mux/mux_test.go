package mux

import (
	"bytes"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type script struct {
	io.Reader
	io.Writer
}

func (script) Close() error { return nil }

func frame(k kind, id, value uint32) []byte { return appendFrame(nil, k, id, value, nil) }

func data(id uint32, size int) []byte {
	return appendFrame(nil, kindData, id, uint32(size), make([]byte, size))
}

// play runs a session against a peer that sends input and reads nothing back.
func play(t *testing.T, input []byte) (streams []*Stream, output []byte, err error) {
	t.Helper()
	var out bytes.Buffer
	session, err := Connect(script{io.MultiReader(strings.NewReader(Greeting), bytes.NewReader(input)), &out})
	require.NoError(t, err)
	err = session.Run(func(_ uint32, s *Stream) { streams = append(streams, s) })
	return streams, out.Bytes(), err
}

func TestBrokenRulesEndTheSession(t *testing.T) {
	open := frame(kindOpen, 1, 1)
	for name, input := range map[string][]byte{
		"an unknown kind":       frame(9, 1, 0),
		"a huge frame":          frame(kindData, 1, 1<<32-1),
		"the gateway's id":      frame(kindOpen, 2, 1),
		"an id used twice":      slices.Concat(open, open),
		"more than the window":  slices.Concat(open, bytes.Repeat(data(1, maxData), window/maxData), data(1, 1)),
		"data after its end":    slices.Concat(open, frame(kindEOF, 1, 0), data(1, 1)),
		"credit out of nowhere": slices.Concat(open, frame(kindCredit, 1, 1)),
	} {
		_, _, err := play(t, input)
		assert.ErrorIs(t, err, ErrProtocol, name)
	}
	streams, _, err := play(t, slices.Concat(open, bytes.Repeat(data(1, maxData), window/maxData), frame(kindEOF, 1, 0)))
	require.ErrorIs(t, err, io.EOF)
	got, err := io.ReadAll(streams[0])
	require.NoError(t, err)
	assert.Len(t, got, window)
}

func TestThePeerCannotFreeItsOwnSlots(t *testing.T) {
	var input []byte
	for i := range uint32(MaxStreams + 1) {
		input = slices.Concat(input, frame(kindOpen, 2*i+1, 1), frame(kindClose, 2*i+1, 0))
	}
	streams, output, _ := play(t, input)
	assert.Equal(t, MaxStreams, slices.Index(streams, nil))
	assert.Equal(t, frame(kindClose, 2*MaxStreams+1, 0), output)
}

func TestAnotherGreetingIsQuoted(t *testing.T) {
	_, err := Connect(script{strings.NewReader("exec failed: \x1b[2Jno such file\r\n"), io.Discard})
	require.ErrorIs(t, err, ErrProtocol)
	assert.ErrorContains(t, err, `"exec failed: \x1b[2Jno such file"`)

	_, err = Connect(script{strings.NewReader(strings.Repeat("x", 1<<20)), io.Discard})
	require.ErrorIs(t, err, ErrProtocol)
	assert.Less(t, len(err.Error()), 500)
}

func TestWaitsEndAtADeadlineOrWithTheSession(t *testing.T) {
	ours, theirs := net.Pipe()
	go func() {
		_, _ = io.WriteString(theirs, Greeting)
		_, _ = io.Copy(io.Discard, theirs)
	}()
	session, err := Connect(ours)
	require.NoError(t, err)
	go func() { _ = session.Run(nil) }()
	stream, err := session.Open(80)
	require.NoError(t, err)

	_, err = stream.Write(make([]byte, sendWindow))
	require.NoError(t, err)
	require.NoError(t, stream.SetDeadline(time.Now().Add(10*time.Millisecond)))
	_, err = stream.Write([]byte("no credit is left"))
	assert.ErrorIs(t, err, os.ErrDeadlineExceeded)
	_, err = stream.Read(make([]byte, 1))
	assert.ErrorIs(t, err, os.ErrDeadlineExceeded)

	require.NoError(t, stream.SetDeadline(time.Time{}))
	require.NoError(t, theirs.Close())
	_, err = stream.Read(make([]byte, 1))
	assert.ErrorIs(t, err, errReset)
	_, err = session.Open(80)
	assert.Error(t, err)
}

func FuzzFrames(f *testing.F) {
	f.Add(slices.Concat(frame(kindOpen, 1, 1), data(1, 5), frame(kindEOF, 1, 0), frame(kindClose, 1, 0)))
	f.Add(slices.Concat(frame(kindOpen, 1<<32-1, 0), frame(kindCredit, 1<<32-1, 1<<32-1)))
	f.Add(data(7, 3)[:10])
	f.Fuzz(func(t *testing.T, input []byte) {
		streams, output, err := play(t, input)
		require.Error(t, err)
		assert.LessOrEqual(t, len(output), len(input))
		total := 0
		for _, stream := range slices.DeleteFunc(streams, func(s *Stream) bool { return s == nil }) {
			got, _ := io.ReadAll(stream) // It must not hang once the session has ended.
			assert.LessOrEqual(t, len(got), window)
			total += len(got)
		}
		assert.LessOrEqual(t, total, len(input))
	})
}

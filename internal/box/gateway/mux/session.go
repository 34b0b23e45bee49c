// Package mux carries many connections over the one pipe between the gateway
// and the relay in a box.
//
// Whatever speaks on the other end is untrusted, so the protocol is small and
// the memory and goroutines that a peer can use are bounded. That is why it
// is not yamux, whose peer may open any number of streams and gets a goroutine
// for each ping.
//
// The relay first sends the line Greeting. All that follows, in both
// directions, is frames: a kind (1 byte), a stream id and a value (4 bytes
// each, big-endian), and for data frames as many bytes as the value says. The
// relay opens odd ids and the gateway even ones, each in rising order.
package mux

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"sync"
)

// Greeting names the protocol's version. The relay sends it once it listens.
const Greeting = "boxbuild relay 1\n"

// MaxStreams is how many streams each side may have open.
const MaxStreams = 512

// MaxSent is the most data in a frame to the relay, and so the best size for a write.
const MaxSent = 256 << 10

const (
	headerSize = 9
	maxData    = 64 << 10
	// window is how many bytes of a stream the relay may have sent that are not yet consumed.
	window = 256 << 10
	// sendWindow is the window toward the box, where the bytes wait in the box's own memory.
	// A smaller one leaves the engine's pipes idle during a download.
	sendWindow = 2 << 20
)

type kind byte

const (
	kindOpen     kind = iota + 1 // the value is a service, or a port in the box
	kindData                     // the value is the length
	kindCredit                   // the value is a number of bytes consumed
	kindEOF                      // the sender will write no more
	kindClose                    // the sender has forgotten the stream
	kindListen                   // to the relay: take connections for the service in the value, at the address that it stands for
	kindUnlisten                 // to the relay: no longer
	kindBusy                     // from the relay: it cannot listen for the service in the value
)

// ErrProtocol marks a peer that broke the rules. It ends the session.
var ErrProtocol = errors.New("the relay broke the protocol")

// Session is the gateway's end of a pipe.
type Session struct {
	// OnBusy, if set before Run, is told of each service for which the relay could not listen.
	OnBusy func(service uint32)

	pipe io.ReadWriteCloser
	in   *bufio.Reader

	writing sync.Mutex
	frame   []byte

	mu      sync.Mutex
	streams map[uint32]*Stream // nil once the session has ended
	// Both are indexed by id%2: the gateway's streams, then the relay's.
	open   [2]int
	lastID [2]uint32
}

// Connect waits for the relay's greeting. Closing the pipe interrupts it.
func Connect(pipe io.ReadWriteCloser) (*Session, error) {
	in := bufio.NewReaderSize(pipe, 4<<10)
	line, err := in.ReadSlice('\n')
	switch {
	case string(line) == Greeting:
		return &Session{pipe: pipe, in: in, streams: map[uint32]*Stream{}}, nil
	case len(line) == 0:
		return nil, fmt.Errorf("no greeting from the relay: %w", err)
	}
	// Docker reports a failed exec in place of the program's output.
	return nil, fmt.Errorf("%w: it began with %.400q", ErrProtocol, strings.TrimSpace(string(line)))
}

// Run reads frames until the pipe ends, and then ends every stream. It passes
// each stream that the relay opens to accept, or nil for one that was turned
// down because MaxStreams are open. accept must not block.
func (s *Session) Run(accept func(service uint32, stream *Stream)) error {
	defer s.end()
	header, data := make([]byte, headerSize), make([]byte, maxData)
	for {
		if _, err := io.ReadFull(s.in, header); err != nil {
			return err
		}
		k, id, value := kind(header[0]), binary.BigEndian.Uint32(header[1:]), binary.BigEndian.Uint32(header[5:])
		var err error
		switch {
		case k == kindOpen:
			err = s.opened(id, value, accept)
		case k == kindData && value <= maxData:
			if _, err = io.ReadFull(s.in, data[:value]); err == nil {
				err = s.deliver(id, k, value, data[:value])
			}
		case k == kindCredit, k == kindEOF, k == kindClose:
			err = s.deliver(id, k, value, nil)
		case k == kindBusy && s.OnBusy != nil:
			s.OnBusy(value)
		default:
			err = fmt.Errorf("%w: a frame of kind %d with value %d", ErrProtocol, k, value)
		}
		if err != nil {
			return err
		}
	}
}

func (s *Session) opened(id, service uint32, accept func(uint32, *Stream)) error {
	s.mu.Lock()
	if id%2 != 1 || id <= s.lastID[1] {
		s.mu.Unlock()
		return fmt.Errorf("%w: it may not open stream %d", ErrProtocol, id)
	}
	stream := s.add(id)
	s.mu.Unlock()
	accept(service, stream)
	if stream == nil {
		return s.send(kindClose, id, 0, nil)
	}
	return nil
}

func (s *Session) deliver(id uint32, k kind, value uint32, data []byte) error {
	s.mu.Lock()
	stream := s.streams[id]
	s.mu.Unlock()
	if stream == nil {
		return nil // The peer sent it before it got our close frame.
	}
	return stream.receive(k, value, data)
}

// Open connects to a port on the box's loopback. If nothing listens there, the
// stream's first Read fails.
func (s *Session) Open(port uint16) (*Stream, error) {
	// Held throughout, so that ids reach the pipe in order.
	s.writing.Lock()
	defer s.writing.Unlock()
	s.mu.Lock()
	var stream *Stream
	if s.streams != nil && s.lastID[0] < math.MaxUint32-1 {
		stream = s.add(s.lastID[0] + 2)
	}
	s.mu.Unlock()
	if stream == nil {
		return nil, fmt.Errorf("the relay has gone, or %d connections are open", MaxStreams)
	}
	if err := s.write(kindOpen, stream.id, uint32(port), nil); err != nil {
		s.forget(stream.id)
		return nil, err
	}
	return stream, nil
}

// Listen has the relay start or stop taking connections for a service. It has done so before it reads what is written next.
func (s *Session) Listen(service uint32, start bool) error {
	if start {
		return s.send(kindListen, 0, service, nil)
	}
	return s.send(kindUnlisten, 0, service, nil)
}

// add returns nil at the limit. A stream counts until our side closes it,
// whatever the peer says, because it holds a goroutine and a buffer until then.
func (s *Session) add(id uint32) *Stream {
	s.lastID[id%2] = id
	if s.open[id%2] == MaxStreams {
		return nil
	}
	s.open[id%2]++
	s.streams[id] = newStream(s, id)
	return s.streams[id]
}

func (s *Session) forget(id uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open[id%2]--
	delete(s.streams, id)
}

func (s *Session) end() {
	_ = s.pipe.Close()
	s.mu.Lock()
	streams := s.streams
	s.streams = nil
	s.mu.Unlock()
	for _, stream := range streams {
		_ = stream.receive(kindClose, 0, nil)
	}
}

func (s *Session) send(k kind, id, value uint32, data []byte) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.write(k, id, value, data)
}

func (s *Session) write(k kind, id, value uint32, data []byte) error {
	s.frame = appendFrame(s.frame[:0], k, id, value, data)
	_, err := s.pipe.Write(s.frame)
	return err
}

func appendFrame(b []byte, k kind, id, value uint32, data []byte) []byte {
	b = binary.BigEndian.AppendUint32(append(b, byte(k)), id)
	return append(binary.BigEndian.AppendUint32(b, value), data...)
}

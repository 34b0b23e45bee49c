package mux

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

var errReset = errors.New("the box closed the connection")

// Stream is one connection to a program in the box. It is a net.Conn.
type Stream struct {
	session *Session
	id      uint32

	mu      sync.Mutex
	changed sync.Cond
	buffer  bytes.Buffer
	// owed counts the bytes that were read, and for which the peer has not yet been given credit.
	owed int
	// credit counts bytes that may still be written.
	credit                      int
	eof, reset, closed          bool
	readDeadline, writeDeadline deadline
}

type deadline struct {
	at    time.Time
	timer *time.Timer
}

func (d *deadline) passed() bool { return !d.at.IsZero() && !time.Now().Before(d.at) }

func newStream(session *Session, id uint32) *Stream {
	s := &Stream{session: session, id: id, credit: sendWindow}
	s.changed.L = &s.mu
	return s
}

func (s *Stream) receive(k kind, value uint32, data []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.changed.Broadcast()
	switch k {
	case kindData:
		if s.eof || s.reset || s.buffer.Len()+s.owed+len(data) > window {
			return fmt.Errorf("%w: it sent more on stream %d than it may", ErrProtocol, s.id)
		}
		s.buffer.Write(data)
	case kindCredit:
		if int64(value) > int64(sendWindow-s.credit) {
			return fmt.Errorf("%w: it gave credit on stream %d for more than was sent", ErrProtocol, s.id)
		}
		s.credit += int(value)
	case kindEOF:
		s.eof = true
	default:
		s.reset = true
	}
	return nil
}

// Read implements io.Reader.
func (s *Stream) Read(p []byte) (int, error) {
	n, credit, err := s.take(p)
	if credit > 0 {
		// A broken pipe ends the session, which the next Read reports.
		_ = s.session.send(kindCredit, s.id, uint32(credit), nil)
	}
	return n, err
}

func (s *Stream) take(p []byte) (n, credit int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ; ; s.changed.Wait() {
		switch {
		case s.closed:
			return 0, 0, net.ErrClosed
		case s.readDeadline.passed():
			return 0, 0, os.ErrDeadlineExceeded
		case s.buffer.Len() > 0:
			n, _ = s.buffer.Read(p)
			s.owed += n
			if s.owed >= window/4 {
				credit, s.owed = s.owed, 0
			}
			return n, credit, nil
		case s.eof:
			return 0, 0, io.EOF
		case s.reset:
			return 0, 0, errReset
		}
	}
}

// Write implements io.Writer.
func (s *Stream) Write(p []byte) (written int, err error) {
	for written < len(p) {
		n, err := s.reserve(min(len(p)-written, MaxSent))
		if err == nil {
			err = s.session.send(kindData, s.id, uint32(n), p[written:written+n])
		}
		if err != nil {
			return written, err
		}
		written += n
	}
	return written, nil
}

func (s *Stream) reserve(want int) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ; ; s.changed.Wait() {
		switch {
		case s.closed:
			return 0, net.ErrClosed
		case s.reset:
			return 0, errReset
		case s.writeDeadline.passed():
			return 0, os.ErrDeadlineExceeded
		case s.credit > 0:
			n := min(want, s.credit)
			s.credit -= n
			return n, nil
		}
	}
}

// CloseWrite tells the program in the box that nothing more will come.
func (s *Stream) CloseWrite() error { return s.session.send(kindEOF, s.id, 0, nil) }

// Close ends the stream. What has been written still arrives.
func (s *Stream) Close() error {
	s.mu.Lock()
	again := s.closed
	s.closed = true
	s.mu.Unlock()
	if again {
		return nil
	}
	_ = s.SetDeadline(time.Time{}) // This stops the timers and wakes all waiters.
	// The slot is kept while the frame waits for the pipe, or a peer that does
	// not read could pile up goroutines here.
	defer s.session.forget(s.id)
	return s.session.send(kindClose, s.id, 0, nil)
}

// SetDeadline implements net.Conn.
func (s *Stream) SetDeadline(t time.Time) error {
	return errors.Join(s.SetReadDeadline(t), s.SetWriteDeadline(t))
}

// SetReadDeadline implements net.Conn.
func (s *Stream) SetReadDeadline(t time.Time) error { return s.set(&s.readDeadline, t) }

// SetWriteDeadline implements net.Conn. It bounds the wait for credit, not the
// wait for the pipe that all streams share.
func (s *Stream) SetWriteDeadline(t time.Time) error { return s.set(&s.writeDeadline, t) }

func (s *Stream) set(d *deadline, t time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if d.timer != nil {
		d.timer.Stop()
	}
	*d = deadline{at: t}
	if !t.IsZero() {
		d.timer = time.AfterFunc(time.Until(t), func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.changed.Broadcast()
		})
	}
	s.changed.Broadcast()
	return nil
}

// LocalAddr implements net.Conn.
func (s *Stream) LocalAddr() net.Addr { return &net.UnixAddr{Net: "relay", Name: "gateway"} }

// RemoteAddr implements net.Conn.
func (s *Stream) RemoteAddr() net.Addr { return &net.UnixAddr{Net: "relay", Name: "box"} }

// Package memnet serves HTTP over pipes. Unlike sockets, pipes let testing/synctest advance its
// clock, so that a test can run minutes of polling in an instant.
package memnet

import (
	"context"
	"net"
	"net/http"
	"sync"
	"syscall"
	"testing"
	"time"
)

// URL is an address for clients that dial through a Server. Any other would do as well.
const URL = "http://127.0.0.1:1"

// Server is an HTTP server that only its Dial reaches.
type Server struct {
	http *http.Server
	pipe *listener
}

// Serve runs handler until the test ends.
func Serve(tb testing.TB, handler http.Handler) *Server {
	tb.Helper()
	s := &Server{
		http: &http.Server{Handler: handler, ReadHeaderTimeout: time.Hour},
		pipe: &listener{accepted: make(chan net.Conn), closed: make(chan struct{})},
	}
	go func() { _ = s.http.Serve(s.pipe) }()
	tb.Cleanup(s.Close)
	return s
}

// Close drops every connection, and refuses new ones.
func (s *Server) Close() {
	_ = s.pipe.Close()
	_ = s.http.Close()
}

// Dial connects to the server, whatever the address. It fits backends.Env.
func (s *Server) Dial(ctx context.Context, network, _ string) (net.Conn, error) {
	client, server := net.Pipe()
	select {
	case s.pipe.accepted <- server:
		return client, nil
	case <-s.pipe.closed:
		return nil, &net.OpError{Op: "dial", Net: network, Addr: s.pipe.Addr(), Err: syscall.ECONNREFUSED}
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

type listener struct {
	accepted chan net.Conn
	closed   chan struct{}
	once     sync.Once
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.accepted:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (*listener) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 1} }

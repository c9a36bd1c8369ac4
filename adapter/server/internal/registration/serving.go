package registration

import (
	"bytes"
	"sync"

	"k8s.io/apiserver/pkg/server/dynamiccertificates"
)

// servingCertificate hands the server a certificate that changes while it runs.
type servingCertificate struct {
	mu        sync.Mutex
	cert, key []byte
	listeners []dynamiccertificates.Listener
}

func (s *servingCertificate) Name() string { return "tls-secret" }

func (s *servingCertificate) CurrentCertKeyContent() (cert, key []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.cert, s.key
}

func (s *servingCertificate) AddListener(listener dynamiccertificates.Listener) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listeners = append(s.listeners, listener)
}

func (s *servingCertificate) set(cert, key []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if bytes.Equal(cert, s.cert) {
		return
	}
	s.cert, s.key = cert, key
	for _, listener := range s.listeners {
		listener.Enqueue()
	}
}

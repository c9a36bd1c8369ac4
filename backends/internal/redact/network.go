package redact

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/url"
	"syscall"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
)

// Describe words any error from below a backend's API. timeout is how long the call could take.
func (r *Redactor) Describe(err error, timeout time.Duration) string {
	if cause := r.Network(err, timeout); cause != "" {
		return cause
	}
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	return r.Quote(err.Error())
}

// Network words an error of the network or of a file, without the URL and the addresses. It returns
// "" for any other error.
func (r *Redactor) Network(err error, timeout time.Duration) string {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		if lookup.IsNotFound {
			return message.Clip("no such host "+lookup.Name, maxShown)
		}
		return message.Clip("DNS failed to resolve "+lookup.Name, maxShown)
	}
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return message.Clip(fmt.Sprintf("cannot read %s: %v", file.Path, file.Err), maxShown)
	}
	if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "its certificate is not trusted: " + r.Quote(certificate.Err.Error())
	}
	network, _ := errors.AsType[net.Error](err)
	switch {
	case network != nil && network.Timeout():
		return fmt.Sprintf("timed out, with no response within %s", backends.Duration(timeout))
	case errors.Is(err, syscall.ECONNREFUSED):
		return "connection refused"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.ErrClosedPipe),
		errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return "the connection was cut or closed early"
	}
	if operation, ok := errors.AsType[*net.OpError](err); ok {
		return r.Quote(operation.Err.Error())
	}
	return ""
}

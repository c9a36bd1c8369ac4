// Package inflight bounds the bytes of replies that the process holds at one time.
//
// A reply's size is seldom known before it is read. So a reply needs a slot of the next size class
// each time it outgrows one, and waits unread until it has that slot. It never waits for a smaller
// class, so replies cannot deadlock, and small ones do not wait at all.
package inflight

import (
	"context"
	"errors"
	"io"
	"net/http"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/plumbline/plumbline/backends"
)

// FreeBytes is the size of a reply that needs no slot. Like the sizes of the classes, it is just
// below a power of two, at which a reader's buffer doubles.
const FreeBytes = 64_000

// A backend has fewer slots than the process, so one whose replies stall leaves some to the others.
var classes = [...]struct {
	bytes                  int64
	perBackend, perProcess int
}{
	{500_000, 32, 48},
	{4_000_000, 3, 4},
	{backends.MaxResponseBytes, 1, 2},
}

// The errors of a bounded body.
var (
	ErrTooLarge error = &http.MaxBytesError{Limit: backends.MaxResponseBytes}
	ErrDelayed        = backends.Errorf(backends.BackendThrottled,
		"aggregate the queries that return thousands of series, or raise the backend's timeout",
		"the reply is large, and time ran out while the adapter read other large replies")
)

// slots has a semaphore for each class.
type slots [len(classes)]chan struct{}

var processSlots = newProcessSlots()

func newProcessSlots() (all slots) {
	for i, class := range classes {
		all[i] = make(chan struct{}, class.perProcess)
	}
	return all
}

// Limiter is one backend's share of the slots.
type Limiter struct{ own, shared slots }

// NewLimiter returns the limiter for a backend.
func NewLimiter() *Limiter {
	l := &Limiter{shared: processSlots}
	for i, class := range classes {
		l.own[i] = make(chan struct{}, class.perBackend)
	}
	return l
}

// Bound returns the body of a response, within the limits. Its slot is held until ctx ends, so the
// caller must cancel ctx once it has decoded the reply.
func (l *Limiter) Bound(ctx context.Context, response *http.Response) io.ReadCloser {
	return &body{ReadCloser: response.Body, ctx: ctx, limiter: l, declared: response.ContentLength, allowed: FreeBytes, release: func() {}}
}

// negligibleWait is too short a wait for a slot to be why a call runs out of time.
const negligibleWait = 10 * time.Millisecond

type delayedKey struct{}

// WithGrace returns a context for one call, which ends when parent does. But if the reply has had to
// wait for a slot, which is no fault of the server, it outlasts the parent's deadline by grace.
func WithGrace(parent context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(context.WithValue(context.WithoutCancel(parent), delayedKey{}, new(atomic.Bool)))
	stop := context.AfterFunc(parent, func() {
		if Delayed(ctx) && errors.Is(parent.Err(), context.DeadlineExceeded) {
			select {
			case <-time.After(grace):
			case <-ctx.Done():
			}
		}
		cancel(parent.Err())
	})
	return ctx, func() { stop(); cancel(nil) }
}

// Delayed reports whether a reply has had to wait for a slot, under a context from [WithGrace].
func Delayed(ctx context.Context) bool {
	delayed, ok := ctx.Value(delayedKey{}).(*atomic.Bool)
	return ok && delayed.Load()
}

type body struct {
	io.ReadCloser
	ctx     context.Context
	limiter *Limiter
	// declared is the Content-Length, or -1. allowed is the size of the class that the body is in.
	declared, read, allowed int64
	release                 func()
}

func (b *body) Read(p []byte) (int, error) {
	if size := max(b.read, b.declared); size > b.allowed {
		if err := b.enterClassOf(size); err != nil {
			return 0, err
		}
	}
	// One byte past the class tells that the reply has outgrown it.
	n, err := b.ReadCloser.Read(p[:min(int64(len(p)), b.allowed-b.read+1)])
	if b.read += int64(n); b.read > backends.MaxResponseBytes {
		return 0, ErrTooLarge
	}
	return n, err
}

func (b *body) enterClassOf(size int64) error {
	for i, class := range classes {
		if size > class.bytes {
			continue
		}
		own, shared := b.limiter.own[i], b.limiter.shared[i]
		if !b.acquire(own) {
			return ErrDelayed
		}
		if !b.acquire(shared) {
			<-own
			return ErrDelayed
		}
		b.release()
		free := func() { <-shared; <-own }
		stop := context.AfterFunc(b.ctx, func() {
			// One of the largest replies leaves several times its size as garbage, which would pile up
			// if the next were read before it is collected.
			if i == len(classes)-1 {
				runtime.GC()
			}
			free()
		})
		b.allowed, b.release = class.bytes, func() {
			if stop() {
				free()
			}
		}
		return nil
	}
	return ErrTooLarge
}

func (b *body) acquire(semaphore chan struct{}) bool {
	if delayed, ok := b.ctx.Value(delayedKey{}).(*atomic.Bool); ok {
		defer time.AfterFunc(negligibleWait, func() { delayed.Store(true) }).Stop()
	}
	select {
	case semaphore <- struct{}{}:
		return true
	case <-b.ctx.Done():
		return false
	}
}

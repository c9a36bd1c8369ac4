package inflight

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plumbline/plumbline/backends"
)

// limiters returns those of several backends in a process of their own, since a fake clock does not
// advance while a goroutine waits on the real process's channels.
func limiters(n int) []*Limiter {
	shared, all := newProcessSlots(), make([]*Limiter, n)
	for i := range all {
		all[i] = NewLimiter()
		all[i].shared = shared
	}
	return all
}

// zeros is a body without end, which counts what is read of it.
type zeros struct{ read *atomic.Int64 }

func (z zeros) Read(p []byte) (int, error) {
	z.read.Add(int64(len(p)))
	return len(p), nil
}

func reply(size, declared int64, read *atomic.Int64) http.Response {
	return http.Response{ContentLength: declared, Body: io.NopCloser(io.LimitReader(zeros{read}, size))}
}

func consume(ctx context.Context, l *Limiter, response http.Response) (int64, error) {
	return io.Copy(io.Discard, l.Bound(ctx, &response))
}

func TestSizeOfOneReply(t *testing.T) {
	const most = backends.MaxResponseBytes
	tests := []struct {
		name                 string
		size, declared, read int64
		want                 error
	}{
		{"the largest is read whole", most, -1, most, nil},
		{"one without end is read up to the limit", 2 * most, -1, most + 1, ErrTooLarge},
		{"one that declares too much is not read", most + 1, most + 1, 0, ErrTooLarge},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			var read atomic.Int64
			if _, err := consume(t.Context(), limiters(1)[0], reply(tt.size, tt.declared, &read)); !errors.Is(err, tt.want) || read.Load() != tt.read {
				t.Errorf("got %v after %d bytes, want %v after %d", err, read.Load(), tt.want, tt.read)
			}
		})
	}
}

func TestRepliesOfAllBackendsAreReadInTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const each, size, bound = 40, 20 << 20, 100 << 20
		var held atomic.Int64
		var fetches sync.WaitGroup
		for _, l := range limiters(5) {
			for range each {
				fetches.Go(func() {
					ctx, cancel := context.WithCancel(t.Context())
					defer cancel()
					if n, err := consume(ctx, l, reply(size, -1, &held)); n != size || err != nil {
						t.Errorf("read %d bytes, %v", n, err)
					}
					time.Sleep(time.Second) // Decoding it lets the others read all that they may.
					if held.Load() > bound {
						t.Errorf("%d bytes are held, want at most %d", held.Load(), bound)
					}
					held.Add(-size)
				})
			}
		}
		fetches.Wait()
	})
}

func TestWhoWaitsForABackendThatHoldsAllItMay(t *testing.T) {
	const hoarder, neighbour = 0, 1
	tests := []struct {
		name    string
		backend int
		size    int64
		want    error
		ends    time.Duration
	}{
		{"not its own small replies", hoarder, FreeBytes, nil, time.Second},
		{"nor another backend's medium ones", neighbour, 400_000, nil, time.Second},
		{"nor another backend's largest", neighbour, backends.MaxResponseBytes, nil, time.Second},
		{"its own large ones do, until their time and the grace are up", hoarder, 400_000, ErrDelayed, 3 * time.Second},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				all := limiters(2)
				var read atomic.Int64
				for range 100 {
					go func() { _, _ = consume(t.Context(), all[hoarder], reply(10<<20, -1, &read)) }()
				}
				synctest.Wait()
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				ctx, cancel = WithGrace(ctx, 2*time.Second)
				defer cancel()
				began := time.Now()
				if _, err := consume(ctx, all[tt.backend], reply(tt.size, -1, &read)); !errors.Is(err, tt.want) || Delayed(ctx) != (tt.want != nil) {
					t.Errorf("got %v, delayed %t; want %v", err, Delayed(ctx), tt.want)
				}
				if <-ctx.Done(); time.Since(began) != tt.ends {
					t.Errorf("the call had %s, want %s", time.Since(began), tt.ends)
				}
			})
		})
	}
}

func TestAMomentsWaitIsNoDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, large := limiters(1)[0], func() http.Response { return reply(10<<20, -1, new(atomic.Int64)) }
		holding, release := context.WithTimeout(t.Context(), time.Millisecond)
		defer release()
		_, _ = consume(holding, l, large())
		ctx, cancel := WithGrace(t.Context(), time.Second)
		defer cancel()
		if _, err := consume(ctx, l, large()); err != nil || holding.Err() == nil || Delayed(ctx) {
			t.Errorf("got %v, waited %t, delayed %t", err, holding.Err() != nil, Delayed(ctx))
		}
	})
}

func TestEverySlotComesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		all := limiters(3)
		var read atomic.Int64
		for i := range 300 {
			go func() {
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i%7)*time.Second)
				defer cancel()
				_, _ = consume(ctx, all[i%len(all)], reply(int64(i)<<17, -1, &read))
				<-ctx.Done()
			}()
		}
		time.Sleep(time.Minute)
		for _, l := range all {
			for i := range classes {
				if len(l.own[i]) > 0 || len(l.shared[i]) > 0 {
					t.Errorf("in class %d, %d own and %d shared slots are still held", i, len(l.own[i]), len(l.shared[i]))
				}
			}
		}
	})
}

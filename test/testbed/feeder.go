package testbed

import (
	"context"
	"sync"
	"time"
)

// Feeder keeps series fresh, as a scraped exporter would. While the server is
// stopped its samples are lost, and it carries on afterwards.
//
// Changes show at the next tick; Flush makes them show at once.
type Feeder struct {
	db   *TSDB
	stop func()

	// sending keeps samples in order of time.
	sending sync.Mutex
	sentAt  time.Time

	mu     sync.Mutex
	series map[string]ramp
}

// ramp is a value that grows steadily from a moment on.
type ramp struct {
	since            time.Time
	start, perSecond float64
	ending           bool
}

func (r ramp) at(t time.Time) float64 {
	if r.perSecond == 0 {
		return r.start
	}
	return r.start + r.perSecond*max(0, t.Sub(r.since).Seconds())
}

// Feed starts a feeder that writes each of its series at every interval, until
// it is stopped or the bed is closed.
func (db *TSDB) Feed(interval time.Duration) *Feeder {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	f := &Feeder{db: db, series: map[string]ramp{}, stop: func() { cancel(); <-done }}
	go func() {
		defer close(done)
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				_ = f.Flush(ctx) // tests stop the server on purpose
			}
		}
	}()
	db.bed.onClose(f.stop)
	return f
}

// Stop ends the feeding, and leaves the series to age.
func (f *Feeder) Stop() { f.stop() }

// Set keeps a gauge at value. Like the other methods, it takes a series as
// PromQL writes it, and panics if that is malformed.
func (f *Feeder) Set(series string, value float64) {
	f.update(series, func(ramp) ramp { return ramp{start: value} })
}

// SetRate makes a counter grow by perSecond, from its present value or from 0.
func (f *Feeder) SetRate(series string, perSecond float64) {
	now := time.Now()
	f.update(series, func(old ramp) ramp {
		if old.ending {
			old = ramp{}
		}
		return ramp{since: now, start: old.at(now), perSecond: perSecond}
	})
}

// End writes a stale marker and nothing after it, as when a scrape fails.
func (f *Feeder) End(series string) {
	f.update(series, func(ramp) ramp { return ramp{start: StaleMarker, ending: true} })
}

// Abandon stops writing a series without a marker, as when a remote writer dies.
func (f *Feeder) Abandon(series string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.series, series)
}

func (f *Feeder) update(series string, change func(ramp) ramp) {
	if _, err := parseSeries(series); err != nil {
		panic(err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.series[series] = change(f.series[series])
}

// Flush writes every series now. Queries see the samples when it returns.
func (f *Feeder) Flush(ctx context.Context) error {
	f.sending.Lock()
	defer f.sending.Unlock()
	// Prometheus refuses two values for one millisecond.
	time.Sleep(time.Until(f.sentAt.Add(time.Millisecond)))
	f.sentAt = time.Now()

	f.mu.Lock()
	samples := make([]Sample, 0, len(f.series))
	for series, r := range f.series {
		samples = append(samples, Sample{Series: series, Time: f.sentAt, Value: r.at(f.sentAt)})
		if r.ending {
			delete(f.series, series)
		}
	}
	f.mu.Unlock()
	if len(samples) == 0 {
		return nil
	}
	return f.db.Write(ctx, samples...)
}

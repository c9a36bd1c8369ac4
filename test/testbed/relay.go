package testbed

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"github.com/golang/snappy"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"
	"github.com/prometheus/prometheus/prompb"
)

// Relay passes remote writes on to a TSDB in their order, after a lag.
type Relay struct {
	url          string
	queue        chan remoteWrite
	lag          atomic.Int64
	dropsMarkers atomic.Bool
}

type remoteWrite struct {
	received time.Time
	samples  []Sample
}

// Relay starts a relay without lag. It ends with the bed.
func (db *TSDB) Relay() *Relay {
	const queueLength = 10000 // many minutes of a Scraper's writes
	r := &Relay{queue: make(chan remoteWrite, queueLength)}
	server := httptest.NewServer(http.HandlerFunc(r.receive))
	r.url = server.URL
	ctx, cancel := context.WithCancel(context.Background())
	db.bed.onClose(func() { server.Close(); cancel() })
	go r.forward(ctx, db)
	return r
}

// SetLag sets how long each write is held, including those that already wait.
func (r *Relay) SetLag(lag time.Duration) { r.lag.Store(int64(lag)) }

// DropStaleMarkers makes the relay a pipeline that knows no stale markers.
func (r *Relay) DropStaleMarkers() { r.dropsMarkers.Store(true) }

func (r *Relay) receive(w http.ResponseWriter, request *http.Request) {
	written, err := decodeWrite(request.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	write := remoteWrite{received: time.Now()}
	var builder labels.ScratchBuilder
	for _, series := range written.Timeseries {
		name := series.ToLabels(&builder, nil).String()
		for _, sample := range series.Samples {
			if !r.dropsMarkers.Load() || !value.IsStaleNaN(sample.Value) {
				write.samples = append(write.samples, Sample{Series: name, Time: time.UnixMilli(sample.Timestamp), Value: sample.Value})
			}
		}
	}
	r.queue <- write
}

func decodeWrite(body io.Reader) (request prompb.WriteRequest, err error) {
	compressed, err := io.ReadAll(body)
	if err != nil {
		return request, err
	}
	encoded, err := snappy.Decode(nil, compressed)
	if err != nil {
		return request, err
	}
	err = request.Unmarshal(encoded)
	return request, err
}

func (r *Relay) forward(ctx context.Context, db *TSDB) {
	for {
		select {
		case <-ctx.Done():
			return
		case write := <-r.queue:
			for ctx.Err() == nil && time.Since(write.received) < time.Duration(r.lag.Load()) {
				time.Sleep(firstPause)
			}
			// Like a real sender, it repeats a write that fails, and in the end gives it up.
			_ = Eventually(ctx, func(ctx context.Context) error { return db.write(ctx, write.samples) })
		}
	}
}

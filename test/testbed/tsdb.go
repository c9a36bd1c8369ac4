package testbed

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/golang/snappy"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"
	"github.com/prometheus/prometheus/prompb"
	"github.com/prometheus/prometheus/promql/parser"
)

// StaleMarker is the value with which Prometheus ends a series that a scrape
// no longer returns.
var StaleMarker = math.Float64frombits(value.StaleNaN)

// Sample is one point of a series.
type Sample struct {
	// Series is written as in PromQL: queue_messages{queue="orders"}.
	Series string
	Time   time.Time
	Value  float64
}

// Span returns a sample at every step from first to last, both included.
// The value begins at start and grows by perSecond.
func Span(series string, first, last time.Time, step time.Duration, start, perSecond float64) []Sample {
	var samples []Sample
	for at := first; !at.After(last); at = at.Add(step) {
		samples = append(samples, Sample{Series: series, Time: at, Value: start + perSecond*at.Sub(first).Seconds()})
	}
	return samples
}

// TSDB is a Prometheus or VictoriaMetrics. Unless it is a Scraper, its data is
// what Write and its Feeders send.
type TSDB struct {
	*Process
	// URL is the base of the query API.
	URL string

	bed *Bed
	// publish makes samples up to the given time visible to queries.
	publish func(context.Context, time.Time) error
}

// Accepting samples out of order is what lets a test write any age.
const prometheusConfig = "storage: {tsdb: {out_of_order_time_window: 30d}}\n"

// Prometheus starts the Prometheus on PATH, with any extra flags.
func (b *Bed) Prometheus(ctx context.Context, flags ...string) (*TSDB, error) {
	dir, address, err := b.home("prometheus")
	if err != nil {
		return nil, err
	}
	db, err := b.preparePrometheus(dir, address, prometheusConfig, flags...)
	if err != nil {
		return nil, err
	}
	return db, db.Start(ctx)
}

func (b *Bed) preparePrometheus(dir, address, config string, flags ...string) (db *TSDB, err error) {
	configFile := filepath.Join(dir, "prometheus.yml")
	if err := os.WriteFile(configFile, []byte(config), 0o600); err != nil {
		return nil, err
	}
	db = &TSDB{URL: "http://" + address, bed: b}
	db.Process, err = b.prepare(Command{
		Program: "prometheus",
		Args: append([]string{
			"--config.file=" + configFile,
			"--storage.tsdb.path=" + filepath.Join(dir, "data"),
			"--web.listen-address=" + address,
			"--web.enable-remote-write-receiver",
			"--log.level=warn",
		}, flags...),
		Ready: answersOK(http.DefaultClient, db.URL+"/-/ready"),
	})
	return db, err
}

// victoriaLatency is how far in the past VictoriaMetrics evaluates an instant
// query here: the least that it accepts. Its default is 30s.
const victoriaLatency = time.Second

// VictoriaMetrics starts the VictoriaMetrics on PATH. Extra flags override the
// test bed's; -search.latencyOffset=30s restores the default delay.
func (b *Bed) VictoriaMetrics(ctx context.Context, flags ...string) (*TSDB, error) {
	dir, address, err := b.home("victoria-metrics")
	if err != nil {
		return nil, err
	}
	db := &TSDB{URL: "http://" + address, bed: b}
	flush := answersOK(http.DefaultClient, db.URL+"/internal/force_flush")
	db.publish = func(ctx context.Context, newest time.Time) error {
		if err := flush(ctx); err != nil {
			return err
		}
		time.Sleep(min(time.Until(newest), 0) + victoriaLatency + time.Millisecond)
		return flush(ctx)
	}
	db.Process, err = b.Run(ctx, Command{
		Program: "victoria-metrics",
		Args: append([]string{
			"-storageDataPath=" + dir,
			"-httpListenAddr=" + address,
			"-search.latencyOffset=" + victoriaLatency.String(),
			"-search.disableCache",
			"-loggerLevel=WARN",
		}, flags...),
		Ready: answersOK(http.DefaultClient, db.URL+"/health"),
	})
	return db, err
}

// home returns a directory and a loopback address for one server.
func (b *Bed) home(name string) (dir, address string, err error) {
	port, err := b.FreePort()
	if err != nil {
		return "", "", err
	}
	dir, err = b.subdir(name)
	return dir, loopback(port), err
}

// Write stores samples of the past two weeks, in any order, by remote write.
// Queries see them when it returns.
func (db *TSDB) Write(ctx context.Context, samples ...Sample) error {
	if err := db.write(ctx, samples); err != nil || db.publish == nil {
		return err
	}
	newest := time.Now().Add(-victoriaLatency)
	for _, sample := range samples {
		if sample.Time.After(newest) {
			newest = sample.Time
		}
	}
	return db.publish(ctx, newest)
}

func (db *TSDB) write(ctx context.Context, samples []Sample) error {
	const batchSize = 20000 // far below the servers' limits on a request's size
	for batch := range slices.Chunk(samples, batchSize) {
		body, err := encodeWrite(batch)
		if err != nil {
			return err
		}
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, db.URL+"/api/v1/write", bytes.NewReader(body))
		if err != nil {
			return err
		}
		request.Header.Set("Content-Type", "application/x-protobuf")
		request.Header.Set("Content-Encoding", "snappy")
		request.Header.Set("X-Prometheus-Remote-Write-Version", "0.1.0")
		if err := send(http.DefaultClient, request); err != nil {
			return fmt.Errorf("writing samples: %w", err)
		}
	}
	return nil
}

func encodeWrite(samples []Sample) ([]byte, error) {
	var request prompb.WriteRequest
	position := map[string]int{}
	for _, sample := range samples {
		i, seen := position[sample.Series]
		if !seen {
			set, err := parseSeries(sample.Series)
			if err != nil {
				return nil, err
			}
			i = len(request.Timeseries)
			position[sample.Series] = i
			request.Timeseries = append(request.Timeseries, prompb.TimeSeries{Labels: prompb.FromLabels(set, nil)})
		}
		series := &request.Timeseries[i]
		series.Samples = append(series.Samples, prompb.Sample{Timestamp: sample.Time.UnixMilli(), Value: sample.Value})
	}
	for _, series := range request.Timeseries {
		slices.SortStableFunc(series.Samples, func(a, b prompb.Sample) int { return cmp.Compare(a.Timestamp, b.Timestamp) })
	}
	encoded, err := request.Marshal()
	return snappy.Encode(nil, encoded), err
}

func parseSeries(series string) (labels.Labels, error) {
	set, err := parser.NewParser(parser.Options{}).ParseMetric(series)
	if err != nil {
		return set, fmt.Errorf("series %s: %w", series, err)
	}
	return set, nil
}

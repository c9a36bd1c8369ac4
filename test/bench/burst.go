package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/procfs"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/plumbline/plumbline/test/promtest"
	"github.com/plumbline/plumbline/test/testbed"
)

// burstPolls is how many metrics with a large reply are polled at once.
const burstPolls = 20

// bursts measures the peak of memory while large replies arrive together, with too many series and
// with a legal number.
func (s *stage) bursts(ctx context.Context) error {
	fmt.Println("| Series in each reply | Largest reply | Answers | Last answer | CPU | Peak resident |\n|---|---|---|---|---|---|")
	for _, series := range []int{50_000, 19_000} {
		if err := s.burst(ctx, series); err != nil {
			return fmt.Errorf("%d series: %w", series, err)
		}
	}
	return nil
}

func (s *stage) burst(ctx context.Context, series int) error {
	prometheus, err := promtest.New()
	if err != nil {
		return err
	}
	defer prometheus.Close()
	for i := range series {
		prometheus.Gauge(fmt.Sprintf(`sessions{namespace="shop", job="monitoring/storefront", container="storefront", cluster="production-eu-central-1", `+
			`pod="storefront-6d4cf56db6-%05d", instance="10.0.%d.%d:8080", node="ip-10-0-%d-1.eu-central-1.compute.internal"}`, i, i/250, i%250, i/100),
			1, promtest.Span{From: 2 * time.Minute, Every: 30 * time.Second})
	}
	replies := &recordedReplies{source: prometheus, byQuery: map[string]*httptest.ResponseRecorder{}}
	server := httptest.NewServer(replies)
	defer server.Close()

	// A first adapter has the engine evaluate each query, so that the second is measured alone.
	if _, err := s.pollAtOnce(ctx, fmt.Sprintf("{url: %q, timeout: 2m}", server.URL), 1); err != nil {
		return err
	}
	row, err := s.pollAtOnce(ctx, fmt.Sprintf("{url: %q}", server.URL), burstPolls)
	if err == nil {
		fmt.Printf("| %d | %.1f MiB | %s |\n", series, float64(replies.largest())/mebibyte, row)
	}
	return err
}

// pollAtOnce starts an adapter, and asks it for that many metrics. It returns the table's last columns.
func (s *stage) pollAtOnce(ctx context.Context, backend string, metrics int) (string, error) {
	config := "backends: [{name: prometheus, prometheus: " + backend + "}]\nmetrics:\n"
	for i := range metrics {
		// Each cacheFor gives a metric its own fetch of the same query.
		config += fmt.Sprintf("  - {name: m%d, prometheus: {query: sessions}, reduce: sum, cacheFor: %ds}\n", i, 30+i)
	}
	adapter, err := s.cluster.Adapter(ctx, testbed.AdapterOptions{Config: config, Unregistered: true, Env: []string{chartMemoryLimit}})
	if err != nil {
		return "", err
	}
	defer adapter.Kill()
	c, err := newController(s.cluster.Aggregator(adapter.URL, s.cluster.HPA), nil)
	if err != nil {
		return "", err
	}

	var polls sync.WaitGroup
	answers, began := make([]string, metrics), time.Now()
	for i := range metrics {
		polls.Go(func() {
			if list, err := c.client.NamespacedMetrics("shop").List(nameOf(i), labels.Everything()); err != nil {
				answers[i], _, _ = strings.Cut(err.Error(), ":")
			} else {
				answers[i] = list.Items[0].Value.String()
			}
		})
	}
	polls.Wait()
	took := time.Since(began)

	process, err := procfs.NewProc(adapter.PID())
	if err != nil {
		return "", err
	}
	stat, statErr := process.Stat()
	status, statusErr := process.NewStatus()
	return fmt.Sprintf("%s | %.1f s | %.1f s | %d MiB", tally(answers), took.Seconds(), stat.CPUTime(), status.VmHWM/mebibyte), cmp.Or(statErr, statusErr)
}

func tally(answers []string) string {
	counts := map[string]int{}
	for _, answer := range answers {
		counts[answer]++
	}
	var parts []string
	for _, answer := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d × %s", counts[answer], answer))
	}
	return strings.Join(parts, ", ")
}

// recordedReplies asks its source once for each query, and repeats the reply from then on.
type recordedReplies struct {
	source  http.Handler
	mu      sync.Mutex
	byQuery map[string]*httptest.ResponseRecorder
}

func (r *recordedReplies) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	key := request.URL.Path + request.FormValue("query")
	r.mu.Lock()
	reply := r.byQuery[key]
	if reply == nil {
		reply = httptest.NewRecorder()
		r.source.ServeHTTP(reply, request.WithContext(context.WithoutCancel(request.Context())))
		r.byQuery[key] = reply
	}
	r.mu.Unlock()
	w.WriteHeader(reply.Code)
	_, _ = w.Write(reply.Body.Bytes())
}

func (r *recordedReplies) largest() (bytes int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, reply := range r.byQuery {
		bytes = max(bytes, reply.Body.Len())
	}
	return bytes
}

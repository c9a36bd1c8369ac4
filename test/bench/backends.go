package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/plumbline/plumbline/test/cwsim"
	"github.com/plumbline/plumbline/test/promtest"
	"github.com/plumbline/plumbline/test/testbed"
)

// A queue's load, in pods' worth. A value is so many times loadUnit, plus the time at which it was read.
const (
	lowestLoad, highestLoad = 10, 20
	loadUnit                = 10_000_000_000
)

// load rises and falls by a pod's worth each minute, which is a step of 5 to 10%. The queues are out of phase.
func load(queue int, at time.Time) float64 {
	const span = highestLoad - lowestLoad
	step := (at.Unix() + 7*int64(queue)) / 60 % (2 * span)
	return float64(lowestLoad + max(step-span, span-step))
}

// work is what the backends have done so far.
type work struct {
	Calls, BilledReads int64
}

// serveBackends runs in a process of its own, so that its work never pauses the one that measures.
// A path starts with the backend's kind and the latency to add, as in /prometheus/50ms/.
func serveBackends(ctx context.Context, address string, queues int) error {
	prometheus, err := promtest.New()
	if err != nil {
		return err
	}
	defer prometheus.Close()
	cloudWatch := cwsim.New()
	for i := range queues {
		cloudWatch.Generate(cwsim.Metric{Namespace: "App", Name: "Backlog", Dimensions: map[string]string{"Queue": nameOf(i)}, Unit: "Count"},
			func(at time.Time) (float64, bool) { return float64(at.Unix()), true })
	}
	scrape(prometheus, queues, promtest.Span{}.Ages())
	go func() {
		for range time.Tick(promtest.Interval) {
			scrape(prometheus, queues, []time.Duration{0})
		}
	}()

	var calls atomic.Int64
	mux := http.NewServeMux()
	mux.HandleFunc("/work", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(work{calls.Load(), int64(cloudWatch.Billed())}) // The reader notices a failure.
	})
	for kind, backend := range map[kind]http.Handler{prometheusKind: prometheus, cloudWatchKind: cloudWatch} {
		mux.HandleFunc("/"+string(kind)+"/{latency}/", func(w http.ResponseWriter, r *http.Request) {
			calls.Add(1)
			latency, _ := time.ParseDuration(r.PathValue("latency"))
			// The answer is on its way for half of the time, and ages meanwhile.
			time.Sleep(latency / 2)
			http.StripPrefix("/"+string(kind)+"/"+r.PathValue("latency"), backend).ServeHTTP(w, r)
			time.Sleep(latency / 2)
		})
	}
	server := &http.Server{Addr: address, Handler: mux, ReadHeaderTimeout: time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// scrape writes samples of these ages for one exporter, which has a series for each queue.
func scrape(prometheus *promtest.Server, queues int, ages []time.Duration) {
	write := func(name, labels string, value func(at time.Time) float64) {
		samples := make([]promtest.Sample, len(ages))
		for i, age := range ages {
			samples[i] = promtest.Sample{Age: age, Value: value(time.Now().Add(-age))}
		}
		prometheus.Write(name+`{job="queues", instance="exporter:9100"`+labels+"}", samples...)
	}
	write("up", "", func(time.Time) float64 { return 1 })
	for i := range queues {
		name, labels := nameOf(i), fmt.Sprintf(", namespace=%q", namespaceOf(i))
		if *soaking {
			name, labels = soakSeries, fmt.Sprintf(", queue=%q", nameOf(i))
		}
		write(name, labels, func(at time.Time) float64 { return load(i, at) })
	}
}

// backendsURL is where the backends' process listens.
type backendsURL string

// startBackends returns backends that have this many queues, and a function that ends them.
func startBackends(ctx context.Context, bed *testbed.Bed, queues int) (_ backendsURL, stop func(), _ error) {
	self, err := os.Executable()
	if err != nil {
		return "", nil, err
	}
	port, err := bed.FreePort()
	if err != nil {
		return "", nil, err
	}
	address := fmt.Sprint("127.0.0.1:", port)
	url := backendsURL("http://" + address)
	process, err := bed.Run(ctx, testbed.Command{
		Program: self, Args: []string{"-serve-backends", address, "-queues", strconv.Itoa(queues), fmt.Sprint("-soak=", *soaking)},
		Ready: func(ctx context.Context) error {
			_, err := url.work(ctx)
			return err
		},
	})
	return url, process.Kill, err
}

func (u backendsURL) work(ctx context.Context) (done work, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, string(u)+"/work", nil)
	if err != nil {
		return done, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return done, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&done)
	return done, err
}

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/plumbline/plumbline/test/cwsim"
	"github.com/plumbline/plumbline/test/promtest"
	"github.com/plumbline/plumbline/test/testbed"
)

// queues is how many series each backend has.
const queues = 3000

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

// serveBackends runs in a process of its own, so that its work never pauses the one that measures.
// A path starts with the backend's kind and the latency to add, as in /prometheus/50ms/.
func serveBackends(ctx context.Context, address string) error {
	prometheus, err := promtest.New()
	if err != nil {
		return err
	}
	defer prometheus.Close()
	cloudWatch := cwsim.New()
	for i := range queues {
		prometheus.Scrape(fmt.Sprintf(`queue_messages{namespace="shop", queue="q%d"}`, i), func(at time.Time) float64 { return load(i, at) })
		cloudWatch.Generate(cwsim.Metric{Namespace: "App", Name: "Backlog", Dimensions: map[string]string{"Queue": fmt.Sprint("q", i)}, Unit: "Count"},
			func(at time.Time) (float64, bool) { return float64(at.Unix()), true })
	}

	var calls atomic.Int64
	mux := http.NewServeMux()
	mux.HandleFunc("/calls", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, calls.Load()) })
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

// backendsURL is where the backends' process listens.
type backendsURL string

func startBackends(ctx context.Context, bed *testbed.Bed) (backendsURL, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	port, err := bed.FreePort()
	if err != nil {
		return "", err
	}
	address := fmt.Sprint("127.0.0.1:", port)
	url := backendsURL("http://" + address)
	_, err = bed.Run(ctx, testbed.Command{Program: self, Args: []string{"-serve-backends", address}, Ready: func(ctx context.Context) error {
		_, err := url.calls(ctx)
		return err
	}})
	return url, err
}

func (u backendsURL) calls(ctx context.Context) (int, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, string(u)+"/calls", nil)
	if err != nil {
		return 0, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(string(body)))
}

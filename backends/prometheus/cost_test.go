package prometheus

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"net"
	"runtime"
	"strconv"
	"testing"

	"github.com/plumbline/plumbline/backends"
)

// healthyReply answers a poll of one gauge, whose probes are the clock and the ages. An audit has
// a probe for NaN between them.
func healthyReply(audit bool) string {
	row := func(labels, value string) string {
		return `{"metric":{` + labels + `},"value":[1767323045.678,"` + value + `"]},`
	}
	rows, ages := row("", "1767323115.678")+row(`"plumbline_probe":"0"`, "1767323045.678"), "1"
	if audit {
		rows, ages = rows+row(`"plumbline_probe":"1"`, "NaN"), "2"
	}
	return vectorOf(rows + row(`"plumbline_probe":"`+ages+`","plumbline_value":"3.678"`, "1"))
}

// openCanned returns a backend whose server gives one reply to every request. The server allocates
// nothing, so all that a benchmark counts is the backend's.
func openCanned(tb testing.TB, body string) backends.Backend {
	reply := fmt.Appendf(nil, "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
	serve := func(conn net.Conn) {
		for in, length := bufio.NewReader(conn), 0; ; {
			line, err := in.ReadSlice('\n')
			if err != nil {
				return
			}
			if digits, found := bytes.CutPrefix(line, []byte("Content-Length: ")); found {
				length, _ = strconv.Atoi(string(bytes.TrimSpace(digits)))
			} else if string(line) == "\r\n" {
				_, _ = in.Discard(length)
				_, _ = conn.Write(reply)
				length = 0
			}
		}
	}
	backend := (&Settings{URL: "http://prometheus.test"}).Open(backends.Env{Dial: func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go serve(server)
		return client, nil
	}})
	tb.Cleanup(backend.Close)
	return backend
}

func queueMetric(tb testing.TB, i int) backends.Template {
	return mustCompile(tb, Spec{Query: fmt.Sprintf(`sum(queue_messages{namespace="<<namespace>>", queue="q%d"}) * 10 + time()`, i)}, "", backends.Options{})
}

func mustResolve(tb testing.TB, t backends.Template) backends.Query {
	q, err := t.Resolve(request())
	if err != nil {
		tb.Fatal(err)
	}
	return q
}

func mustFetch(tb testing.TB, backend backends.Backend, q backends.Query, audit bool) backends.Reading {
	reading, err := backend.Fetch(tb.Context(), q, backends.FetchOptions{Audit: audit})
	if err != nil || len(reading.Series) != 1 || reading.Inputs[0].For("").Live != 1 {
		tb.Fatalf("got %+v, %v", reading, err)
	}
	return reading
}

func liveBytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // A pool is emptied by the second.
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// BenchmarkKeptByAMetric reports the live bytes that each stage adds. A reading takes the place of the
// one before, so only one of the last two figures is held at a time.
func BenchmarkKeptByAMetric(b *testing.B) {
	const metrics = 3000
	for b.Loop() {
		polling, auditing := openCanned(b, healthyReply(false)), openCanned(b, healthyReply(true))
		mustFetch(b, polling, mustResolve(b, queueMetric(b, metrics)), false)
		mustFetch(b, auditing, mustResolve(b, queueMetric(b, metrics)), true)
		templates, queries := make([]backends.Template, metrics), make([]backends.Query, metrics)
		polled, audited := make([]backends.Reading, metrics), make([]backends.Reading, metrics)
		stage := func(unit string, step func(i int)) {
			before := liveBytes()
			for i := range metrics {
				step(i)
			}
			b.ReportMetric((liveBytes()-before)/metrics, unit)
		}
		stage("B/template", func(i int) { templates[i] = queueMetric(b, i) })
		stage("B/query", func(i int) { queries[i] = mustResolve(b, templates[i]) })
		stage("B/remembered", func(i int) { mustFetch(b, auditing, queries[i], true) })
		for _, q := range queries {
			mustFetch(b, polling, q, false)
		}
		stage("B/polled-reading", func(i int) { polled[i] = mustFetch(b, polling, queries[i], false) })
		stage("B/audited-reading", func(i int) { audited[i] = mustFetch(b, auditing, queries[i], true) })
		runtime.KeepAlive([]any{templates, queries, polled, audited})
	}
}

func BenchmarkResolve(b *testing.B) {
	template := queueMetric(b, 7)
	b.ReportAllocs()
	for b.Loop() {
		mustResolve(b, template)
	}
}

func BenchmarkFetch(b *testing.B) {
	for _, kind := range []string{"poll", "audit"} {
		b.Run(kind, func(b *testing.B) {
			backend, q := openCanned(b, healthyReply(kind == "audit")), mustResolve(b, queueMetric(b, 7))
			b.ReportAllocs()
			for b.Loop() {
				mustFetch(b, backend, q, kind == "audit")
			}
		})
	}
}

package prometheus_test

import (
	"bytes"
	"context"
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/common/config"
	"github.com/prometheus/sigv4"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/prometheus"
	"github.com/plumbline/plumbline/test/integration/prometheus/scenario"
	"github.com/plumbline/plumbline/test/memnet"
	"github.com/plumbline/plumbline/test/promtest"
)

// patience is the timeout of tests on the real clock, which must pass on a busy machine.
const patience = time.Minute

// recorder keeps the requests that pass through it, but for listings of rules.
type recorder struct {
	next     http.Handler
	mu       sync.Mutex
	requests []*http.Request
}

func (r *recorder) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	_ = request.ParseForm()
	r.mu.Lock()
	if !strings.HasSuffix(request.URL.Path, "/rules") {
		r.requests = append(r.requests, request)
	}
	r.mu.Unlock()
	r.next.ServeHTTP(w, request)
}

func (r *recorder) last() *http.Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.requests[len(r.requests)-1]
}

func expect(t *testing.T, c scenario.Case, backend backends.Backend, answer, says string) scenario.Outcome {
	t.Helper()
	got := c.Ask(t, backend)
	if got.Answer != answer || !strings.Contains(got.Said, says) {
		t.Fatalf("got %s (%s), want %s saying %q", got.Answer, got.Said, answer, says)
	}
	return got
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestParameters(t *testing.T) {
	tests := []struct {
		name, suffix string
		want         map[string]string
	}{
		{"partial answers are refused, and the time is the server's", "",
			map[string]string{"partial_response": "false", "deny_partial_response": "1", "timeout": "5", "time": ""}},
		{"the URL's parameters are kept, and win", "/?partial_response=true&dedup=false",
			map[string]string{"partial_response": "true", "dedup": "false", "deny_partial_response": "1"}},
	}
	for _, tt := range tests {
		for _, method := range []string{http.MethodGet, http.MethodPost} {
			withServer(t, tt.name+" on "+method, func(t *testing.T, prom *promtest.Server) {
				prom.SetGauge(`x`, 5)
				seen := &recorder{next: http.StripPrefix("/thanos", prom)}
				expect(t, gauge, connectWith(t, prometheus.Settings{URL: memnet.URL + "/thanos" + tt.suffix, Method: method}, seen), "5", "")
				for name, want := range tt.want {
					if got := strings.Join(seen.last().Form[name], ","); got != want || seen.last().Method != method {
						t.Errorf("%s is %q on %s, want %q", name, got, seen.last().Method, want)
					}
				}
			})
		}
	}
}

func TestGetTakesOverFromPost(t *testing.T) {
	for name, refuse := range map[string]http.Handler{
		"after 405":        answers(http.StatusMethodNotAllowed, ""),
		"after 403":        answers(http.StatusForbidden, ""),
		"after a redirect": http.RedirectHandler("/api/v1/query", http.StatusFound),
	} {
		withServer(t, name, func(t *testing.T, prom *promtest.Server) {
			prom.SetGauge(`x`, 5)
			var posts atomic.Int32
			backend := connect(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodPost {
					posts.Add(1)
					refuse.ServeHTTP(w, r)
				} else {
					prom.ServeHTTP(w, r)
				}
			}))
			expect(t, gauge, backend, "5", "")
			expect(t, gauge, backend, "5", "")
			if posts.Load() != 1 {
				t.Errorf("POST was tried %d times, want once", posts.Load())
			}
		})
	}
}

func TestCredentials(t *testing.T) {
	withServer(t, "a token file may come late, and is re-read", func(t *testing.T, prom *promtest.Server) {
		prom.SetGauge(`x`, 5)
		file, seen := filepath.Join(t.TempDir(), "token"), &recorder{next: prom}
		backend := connectWith(t, prometheus.Settings{URL: memnet.URL, HTTP: &config.HTTPClientConfig{
			Authorization: &config.Authorization{CredentialsFile: file},
			HTTPHeaders:   &config.Headers{Headers: map[string]config.Header{"X-Scope-OrgID": {Values: []string{"a|b"}}}},
		}}, seen)
		expect(t, gauge, backend, "BackendDenied", "no such file")
		for _, token := range []string{"first", "second"} {
			writeFile(t, file, token+"\n")
			expect(t, gauge, backend, "5", "")
			if got := seen.last().Header; got.Get("Authorization") != "Bearer "+token || got.Get("X-Scope-OrgID") != "a|b" {
				t.Errorf("the headers are %v, want the token %s and the tenant", got, token)
			}
		}
	})

	t.Run("sigv4 waits for credentials, then signs only what is sent", func(t *testing.T) {
		dir := t.TempDir()
		for name, value := range map[string]string{
			"AWS_EC2_METADATA_DISABLED": "true", "AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy",
			"AWS_CONFIG_FILE": filepath.Join(dir, "config"), "AWS_SHARED_CREDENTIALS_FILE": filepath.Join(dir, "credentials"),
		} {
			t.Setenv(name, value)
		}
		prom := promtest.Start(t)
		prom.SetGauge(`x`, 5)
		seen := &recorder{next: prom}
		backend := connectWith(t, prometheus.Settings{
			URL: memnet.URL, Timeout: backends.Duration(time.Minute), SigV4: &sigv4.SigV4Config{Region: "eu-central-1", Profile: "late"},
		}, seen)
		expect(t, gauge, backend, "BackendDenied", "late")
		writeFile(t, filepath.Join(dir, "credentials"), "[late]\naws_access_key_id=dummy\naws_secret_access_key=dummy\n")
		expect(t, gauge, backend, "5", "")
		if got := seen.last().Header.Get("Authorization"); !strings.Contains(got, "/eu-central-1/aps/aws4_request") || strings.Contains(got, "idempotency") {
			t.Errorf("the signature is %s", got)
		}
	})

	t.Run("a server's certificate is verified", func(t *testing.T) {
		prom := promtest.Start(t)
		prom.SetGauge(`x`, 5)
		server := httptest.NewTLSServer(prom)
		defer server.Close()
		open := func(tls config.TLSConfig) backends.Backend {
			settings := prometheus.Settings{URL: server.URL, Timeout: backends.Duration(time.Minute), HTTP: &config.HTTPClientConfig{TLSConfig: tls}}
			backend := settings.Open(backends.Env{})
			t.Cleanup(backend.Close)
			return backend
		}
		expect(t, gauge, open(config.TLSConfig{}), "BackendUnavailable", "ca_file")
		file := filepath.Join(t.TempDir(), "ca.crt")
		backend := open(config.TLSConfig{CAFile: file})
		expect(t, gauge, backend, "BackendDenied", "ca.crt")
		writeFile(t, file, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
		expect(t, gauge, backend, "5", "")
	})
}

func TestConnectionsAreKept(t *testing.T) {
	withServer(t, "for 256 fetches at once", func(t *testing.T, prom *promtest.Server) {
		prom.SetGauge(`x`, 5)
		prom.Behave(promtest.Behavior{Delay: time.Second})
		server := memnet.Serve(t, prom)
		var dials atomic.Int32
		backend := (&prometheus.Settings{URL: memnet.URL}).Open(backends.Env{Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			dials.Add(1)
			return server.Dial(ctx, network, address)
		}})
		defer backend.Close()
		query := gauge.Resolve(t)
		for range 2 {
			var fetches sync.WaitGroup
			for range 256 {
				fetches.Go(func() {
					if _, err := backend.Fetch(t.Context(), query, backends.FetchOptions{}); err != nil {
						t.Error(err)
					}
				})
			}
			fetches.Wait()
			time.Sleep(15 * time.Second)
		}
		if dials.Load() != 256 {
			t.Errorf("%d connections were made, want 256", dials.Load())
		}
	})
}

func TestLargeRepliesTakeTurns(t *testing.T) {
	// padded makes each reply so large that a backend reads one at a time.
	padded := func(prom http.Handler, stall *atomic.Bool) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			_ = r.ParseForm()
			_, _ = w.Write(bytes.Repeat([]byte(" "), 9<<20))
			if stall.Load() {
				<-r.Context().Done()
			}
			answer := httptest.NewRecorder()
			prom.ServeHTTP(answer, r)
			_, _ = answer.Body.WriteTo(w)
		}
	}
	withServer(t, "one that waits in vain does not blame its query", func(t *testing.T, prom *promtest.Server) {
		prom.SetGauge(`x`, 5)
		var stall atomic.Bool
		stall.Store(true)
		backend, first := connect(t, padded(prom, &stall)), make(chan error, 1)
		query := gauge.Resolve(t)
		go func() {
			_, err := backend.Fetch(t.Context(), query, backends.FetchOptions{})
			first <- err
		}()
		time.Sleep(time.Second)
		expect(t, gauge, backend, "BackendThrottled", "other large replies")
		if got := <-first; got == nil || !backends.AsError(got).Timeout {
			t.Errorf("the reply that stalled gave %v", got)
		}
		stall.Store(false)
		for range 2 {
			expect(t, gauge, backend, "5", "")
		}
	})
}

type meter []string

func (m *meter) Billed(int) {}
func (m *meter) Call(operation string, took time.Duration, reason backends.Reason) {
	*m = append(*m, operation+" "+took.String()+" "+string(reason))
}

func TestMeter(t *testing.T) {
	withServer(t, "counts each call with its time and outcome", func(t *testing.T, prom *promtest.Server) {
		prom.SetGauge(`x`, 5)
		var got meter
		backend := (&prometheus.Settings{URL: memnet.URL}).Open(backends.Env{Dial: memnet.Serve(t, prom).Dial, Meter: &got})
		defer backend.Close()
		prom.Behave(promtest.Behavior{Delay: time.Second})
		expect(t, gauge, backend, "5", "")
		prom.Behave(promtest.Behavior{Status: http.StatusTooManyRequests})
		expect(t, gauge, backend, "BackendThrottled", "")
		if want := (meter{"query 1s ", "rules 0s ", "query 0s BackendThrottled"}); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestIndex(t *testing.T) {
	withServer(t, "lists names, but no partial list", func(t *testing.T, prom *promtest.Server) {
		prom.SetGauge(`b{pod="1",zone="a"}`, 1)
		prom.SetGauge(`a{pod="1"}`, 1)
		prom.SetGauge(`c{node="1"}`, 1)
		index := (&prometheus.Settings{URL: memnet.URL}).OpenIndex(backends.Env{Dial: memnet.Serve(t, prom).Dial})
		defer index.Close()
		since := prom.Now().Add(-time.Minute)
		if got, err := index.MetricNames(t.Context(), `{pod!=""}`, since); err != nil || !slices.Equal(got, []string{"a", "b"}) {
			t.Errorf("the metrics are %q, %v", got, err)
		}
		if got, err := index.LabelNames(t.Context(), `b`, since); err != nil || !slices.Equal(got, []string{"pod", "zone"}) {
			t.Errorf("the labels are %q, %v", got, err)
		}
		if got, err := index.MetricNames(t.Context(), `{pod!=""}`, since.Add(time.Hour)); err != nil || len(got) > 0 {
			t.Errorf("the metrics since a later time are %q, %v", got, err)
		}
		prom.Behave(promtest.Behavior{Partial: true})
		if _, err := index.MetricNames(t.Context(), `{pod!=""}`, since); err == nil || backends.AsError(err).Reason != backends.PartialResult {
			t.Errorf("a partial list gave %v", err)
		}
	})
}

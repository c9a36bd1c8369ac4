package cloudwatch_test

import (
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/cloudwatch"
	"github.com/plumbline/plumbline/test/cwsim"
	"github.com/plumbline/plumbline/test/memnet"
)

func TestEndpointCertificateIsVerified(t *testing.T) {
	sim := cwsim.New()
	sim.Generate(visible, cwsim.Constant(30))
	server := httptest.NewUnstartedServer(sim)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	cwsim.Setenv(t, server.URL)
	fetch := func() (backends.Reading, error) {
		backend := (&cloudwatch.Settings{Endpoint: server.URL}).Open(backends.Env{})
		defer backend.Close()
		return backend.Fetch(t.Context(), resolve(t, backlog, backends.Options{}), backends.FetchOptions{})
	}
	if _, err := fetch(); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("an unknown authority gave %v", err)
	}
	bundle := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("AWS_CA_BUNDLE", bundle)
	if reading, err := fetch(); err != nil || len(reading.Series) != 1 {
		t.Errorf("with AWS_CA_BUNDLE: %+v, %v", reading, err)
	}
}

func TestOnlyTheBackendsOwnAddressMakesItUnreachable(t *testing.T) {
	refuse := func(context.Context, string, string) (net.Conn, error) { return nil, syscall.ECONNREFUSED }
	far := backlog
	far.Region = "us-west-2"
	for _, c := range []struct {
		name        string
		settings    cloudwatch.Settings
		spec        cloudwatch.Spec
		reason      backends.Reason
		unreachable bool
	}{
		{"its own region", cloudwatch.Settings{}, backlog, backends.BackendUnavailable, true},
		{"a metric's region", cloudwatch.Settings{}, far, backends.BackendUnavailable, false},
		{"its endpoint, for any region", cloudwatch.Settings{Endpoint: memnet.URL}, far, backends.BackendUnavailable, true},
		{"STS", cloudwatch.Settings{RoleARN: readerRole}, backlog, backends.BackendDenied, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cwsim.Setenv(t, memnet.URL)
				backend := c.settings.Open(backends.Env{Dial: refuse})
				defer backend.Close()
				_, err := backend.Fetch(t.Context(), resolve(t, c.spec, backends.Options{}), backends.FetchOptions{})
				if got := backends.AsError(err); got == nil || got.Reason != c.reason || got.Unreachable != c.unreachable {
					t.Errorf("got %#v", got)
				}
			})
		})
	}
}

// BenchmarkRefresh reads 3,000 metrics at once, as the adapter does each minute. The figures
// include the simulator's work.
func BenchmarkRefresh(b *testing.B) {
	sim, queries := cwsim.New(), make([]backends.Query, 3000)
	for i := range queries {
		spec := backlog
		spec.Dimensions = backends.Labels{{Name: "QueueName", Value: fmt.Sprint("q", i)}}
		sim.Generate(queue(i), cwsim.Constant(1))
		queries[i] = resolve(b, spec, backends.Options{})
	}
	backend := open(b, sim, backends.Env{})
	b.ReportAllocs()
	for b.Loop() {
		var wg sync.WaitGroup
		for _, query := range queries {
			wg.Go(func() {
				if _, err := backend.Fetch(b.Context(), query, backends.FetchOptions{}); err != nil {
					b.Error(err)
				}
			})
		}
		wg.Wait()
	}
	b.ReportMetric(float64(sim.Calls())/float64(b.N), "calls/op")
}

package testbed

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

// ForTest returns a bed that is closed when the test ends. If the test fails,
// it shows the end of each process's log.
func ForTest(t testing.TB) *Bed {
	t.Helper()
	b, err := New()
	Must(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			var logs strings.Builder
			b.writeLogs(&logs)
			t.Log("\n" + logs.String())
		}
		if err := b.Close(); err != nil {
			t.Errorf("closing the test bed: %v", err)
		}
	})
	return b
}

// Must ends the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// StartPrometheus runs a Prometheus until the test ends.
func StartPrometheus(t testing.TB, flags ...string) *TSDB {
	t.Helper()
	db, err := ForTest(t).Prometheus(t.Context(), flags...)
	Must(t, err)
	return db
}

// StartVictoriaMetrics runs a VictoriaMetrics until the test ends.
func StartVictoriaMetrics(t testing.TB, flags ...string) *TSDB {
	t.Helper()
	db, err := ForTest(t).VictoriaMetrics(t.Context(), flags...)
	Must(t, err)
	return db
}

// StartMoto runs a moto until the test ends.
func StartMoto(t testing.TB) *Moto {
	t.Helper()
	m, err := ForTest(t).Moto(t.Context())
	Must(t, err)
	return m
}

// StartCluster runs a control plane until the test ends. Adapters started on
// it end with it.
func StartCluster(t testing.TB, controllerFlags ...string) *Cluster {
	t.Helper()
	c, err := ForTest(t).Cluster(t.Context(), controllerFlags...)
	Must(t, err)
	return c
}

// Main is a TestMain for a package whose tests share one bed, which setUp
// fills. If a test fails, it shows the end of each process's log.
func Main(m *testing.M, setUp func(context.Context, *Bed) error) {
	// These tests mostly wait, so more can run at once than there are cores.
	// A -parallel on the command line is parsed later, and wins.
	err := errors.Join(flag.Set("test.parallel", "16"), useDummyAWS())
	code := 1
	if err == nil {
		code, err = runInBed(m, setUp)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "test bed:", err)
		code = 1
	}
	os.Exit(code)
}

func runInBed(m *testing.M, setUp func(context.Context, *Bed) error) (int, error) {
	b, err := New()
	if err != nil {
		return 1, err
	}
	if err := setUp(context.Background(), b); err != nil {
		return 1, errors.Join(err, b.Close())
	}
	code := m.Run()
	if code != 0 {
		b.writeLogs(os.Stderr)
	}
	return code, b.Close()
}

package testbed

import (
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
			b.WriteLogs(&logs)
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

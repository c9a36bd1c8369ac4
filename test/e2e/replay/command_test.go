//go:build e2e

package replay_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/plumbline/plumbline/test/testbed"
)

const hpaOnRequests = `apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 20
  metrics:
    - {type: External, external: {metric: {name: requests}, target: {type: AverageValue, averageValue: "10"}}}
`

// writeRequests scrapes four targets of a job every 15 s. Load is by the time before now. While down is
// true, half of the targets are.
func writeRequests(t testing.TB, db *testbed.TSDB, job string, length time.Duration, load func(time.Duration) float64, down func(time.Duration) bool) (config string) {
	const interval = 15 * time.Second
	now, totals := time.Now(), [4]float64{}
	var samples []testbed.Sample
	for ago := length + time.Hour; ago > 0; ago -= interval {
		for i := range totals {
			totals[i] += load(ago) / 4 * interval.Seconds()
			labels, at, total, up := fmt.Sprintf(`{job=%q, instance="%d"}`, job, i), now.Add(-ago+time.Duration(i)*3*time.Second), totals[i], 1.0
			if i < 2 && down(ago) {
				total, up = testbed.StaleMarker, 0
			}
			samples = append(samples, testbed.Sample{Series: "requests_total" + labels, Time: at, Value: total}, testbed.Sample{Series: "up" + labels, Time: at, Value: up})
		}
		if len(samples) > 20_000 || ago <= interval {
			must(t, db.Write(t.Context(), samples...))
			samples = nil
		}
	}
	return file(t, configFor(db, fmt.Sprintf(`- {name: requests, prometheus: {query: 'sum(rate(requests_total{job="%s"}[2m]))'}}`, job)))
}

func TestFromAFileOnRealServers(t *testing.T) {
	t.Parallel()
	for name, db := range map[string]*testbed.TSDB{"Prometheus": prometheus, "VictoriaMetrics": victoria} {
		load := func(ago time.Duration) float64 { return map[bool]float64{true: 78, false: 68}[ago > 20*time.Minute] }
		config := writeRequests(t, db, "files", time.Hour, load, func(ago time.Duration) bool { return ago < 50*time.Minute && ago > 30*time.Minute })
		got := replayJSON(t, hpaOnRequests, "--config", config, "-f", "-", "--since", "1h", "--until", "1m")[0]
		if held := got.Summary.SecondsHeld["PartialResult"]; sizes(got.Steps) != "8 7" || len(got.Steps) != 237 || held < 17*60 || held > 23*60 {
			t.Errorf("%s: %d steps with sizes %s, held for %v", name, len(got.Steps), sizes(got.Steps), got.Summary.SecondsHeld)
		}
	}
}

func TestASilentSeriesHoldsOnRealServers(t *testing.T) {
	t.Parallel()
	for name, db := range map[string]*testbed.TSDB{"Prometheus": prometheus, "VictoriaMetrics": victoria} {
		now := time.Now()
		for instance, silentFor := range []time.Duration{0, 12 * time.Minute} {
			series := fmt.Sprintf(`waiting{job="silent", instance="%d"}`, instance)
			must(t, db.Write(t.Context(), testbed.Span(series, now.Add(-time.Hour), now.Add(-silentFor), 15*time.Second, 40, 0)...))
		}
		config := file(t, configFor(db, `- {name: requests, prometheus: {query: 'sum(waiting{job="silent"})'}}`))
		got := replayJSON(t, hpaOnRequests, "--config", config, "-f", "-", "--since", "30m", "--until", "1m")[0]
		if sizes(got.Steps) != "8" || got.Summary.SecondsHeld["PartialResult"] < 8*60 {
			t.Errorf("%s: sizes %s, held for %v", name, sizes(got.Steps), got.Summary.SecondsHeld)
		}
	}
}

func TestBadInputIsNamed(t *testing.T) {
	t.Parallel()
	config, hpa := file(t, configFor(prometheus, `- {name: requests, prometheus: {query: vector(1)}}`)), file(t, hpaOnRequests)
	for args, want := range map[string]string{
		"-f HPA":                                  "--since is required",
		"-f HPA --since yesterday":                `--since is "yesterday"; write how long ago`,
		"-f HPA --since 1h --until 2h":            "must be at least one sync period before --until",
		"-f HPA --since 5y":                       "replay a shorter span",
		"-f HPA --since 1h --sync-period 0":       "--sync-period is 0s",
		"-f HPA --since 1h --target requests":     "write METRIC=VALUE",
		"-f HPA --since 1h --target request=5":    `did you mean "requests"?`,
		"-f HPA --since 1h -o yaml":               "write text, json or html",
		"-f HPA --since 1h api":                   `there is no HPA named "api"`,
		"-f HPA --since 1h -A":                    "--all-namespaces needs a cluster",
		"-f " + config + " --since 1h":            config,
		"--since 1h":                              "or give the HPAs in a file, with -f",
		"-f - --since 1h":                         "no HPA has a metric that can be replayed",
		"-f HPA --since 1h --hpa-tolerance 10":    "give a fraction such as 0.1",
		"-f HPA --since 1h --replicas -1 -o json": "--replicas is -1",
	} {
		onCPU := hpaOnRequests[:strings.Index(hpaOnRequests, "  metrics:")]
		_, stderr, err := replay(t, onCPU, append(strings.Fields(strings.ReplaceAll(args, "HPA", hpa)), "--config", config)...)
		if err == nil || !strings.Contains(stderr, want) {
			t.Errorf("%s: %v, %q; want %q", args, err, stderr, want)
		}
	}
}

// BenchmarkReplay replays a daily wave with an outage of half an hour each day: a week, and a tenth of it.
func BenchmarkReplay(b *testing.B) {
	const day = 24 * time.Hour
	config := writeRequests(b, prometheus, "benchmark", 7*day,
		func(ago time.Duration) float64 { return 100 + 80*math.Sin(2*math.Pi*ago.Hours()/24) },
		func(ago time.Duration) bool { return (ago+day/2)%day < 30*time.Minute })
	for _, since := range []string{"16h48m", "7d"} {
		b.Run(since, func(b *testing.B) {
			for b.Loop() {
				if _, stderr, err := replay(b, hpaOnRequests, "--config", config, "-f", "-", "--since", since); err != nil {
					b.Fatalf("%v: %s", err, stderr)
				}
			}
		})
	}
}

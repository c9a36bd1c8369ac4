package incomplete_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/test/promtest"
	"github.com/plumbline/plumbline/test/rig"
)

const (
	// Before the HPA's first poll, the monitoring gathers some history.
	warmUp, runTime = 16 * time.Minute, time.Hour
	// maxAge and minCoverage are the adapter's defaults.
	maxAge, minCoverage = 2 * time.Minute, 0.9
)

type options struct {
	faults bool
	// keys are added to the metric's definition.
	keys string
}

// world advances by the second. All of it runs on the test's goroutine.
type world struct {
	setup
	*rig.Rig
	t      *testing.T
	random *rand.Rand
	began  time.Time

	load       float64
	fleet      fleet
	monitoring monitoring
	hpa        *hpa
	// ownPods is whether the HPA scales the pods that report the load. Else they are a gateway's.
	ownPods bool

	agenda []event
	// story is what has happened, for the message of a failure.
	story []string
	truth []truth
	tally tally
}

type event struct {
	at time.Time
	do func()
}

func newWorld(t *testing.T, s setup, o options, seed uint64) *world {
	w := &world{setup: s, t: t, random: rand.New(rand.NewPCG(seed, 0)), began: time.Now(), load: 1200}
	w.hpa = newHPA(s.perPod, 12, pick(w, 0, 5*time.Minute))
	w.Rig = rig.New(t, adapter.Options{Cluster: w.hpa})
	w.Define(s.definition() + "\n    " + o.keys)
	w.fleet = fleet{random: w.random, want: 12}
	w.monitoring = monitoring{server: w.Prometheus, markers: s.markers}
	// Without markers, pods that were scaled away look like pods whose samples are lost, which
	// rightly holds their total for 15 minutes. So only the runs with faults have those.
	w.ownPods = s.perPod || ((s.markers || o.faults) && pick(w, true, true, false))
	if s.perPod && s.rateRange > 0 {
		// A pod's rate lags its share after a scale-down. Any HPA needs its window to outlast that.
		w.hpa.window = s.rateRange + 3*time.Minute
	}
	if !o.faults {
		w.monitoring.lag = pick(w, 0, 0, 40*time.Second)
	}
	w.tell("window %s, own pods %t, lag %s", w.hpa.window, w.ownPods, w.monitoring.lag)

	w.repeat(8*time.Minute, 16*time.Minute, w.changeLoad)
	w.repeat(5*time.Minute, 25*time.Minute, w.churn)
	if o.faults {
		w.repeat(3*time.Minute, 16*time.Minute, w.startFault)
	}
	return w
}

func (s setup) definition() string {
	term := `in_flight{job="shop", namespace="<<namespace>>"}`
	if s.rateRange > 0 {
		term = fmt.Sprintf(`rate(requests_total{job="shop", namespace="<<namespace>>"}[%.0fm])`, s.rateRange.Minutes())
	}
	if s.perPod {
		return "  - name: load\n    object: {resource: pods, label: pod}\n    prometheus: {query: 'sum by (pod) (" + term + ")'}"
	}
	return "  - name: load\n    prometheus: {query: 'sum(" + term + ")'}"
}

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

func (w *world) between(least, most time.Duration) time.Duration {
	return (least + time.Duration(w.random.Int64N(int64(most-least)))).Truncate(time.Second)
}

func (w *world) after(wait time.Duration, do func()) {
	w.agenda = append(w.agenda, event{time.Now().Add(wait), do})
}

// repeat schedules something from the end of the warm-up to the end of the run, with pauses of random length.
func (w *world) repeat(least, most time.Duration, do func()) {
	for at := warmUp + w.between(0, most); at < warmUp+runTime; at += w.between(least, most) {
		w.after(at, do)
	}
}

func (w *world) tell(format string, args ...any) {
	w.story = append(w.story, fmt.Sprintf("%s: %s", time.Since(w.began), fmt.Sprintf(format, args...)))
}

// changeLoad moves the load to another level, at once or over some minutes.
func (w *world) changeLoad() {
	from, to := w.load, 300+500*w.random.Float64()
	if from < 900 {
		to = 1000 + 1000*w.random.Float64()
	}
	steps := pick(w, 1, 240)
	w.tell("the load goes from %.0f to %.0f in %d s", from, to, steps)
	for step := 1; step <= steps; step++ {
		w.after(time.Duration(step)*time.Second, func() { w.load = from + (to-from)*float64(step)/float64(steps) })
	}
}

// churn replaces one pod, or all of them in batches.
func (w *world) churn() {
	old := w.fleet.running()
	batch := pick(w, 0, 1, (len(old)+3)/4, len(old))
	if batch == 0 {
		old, batch = old[:1], 1
	}
	w.tell("%d pods are replaced, %d at a time", len(old), batch)
	var wait time.Duration
	for pods := range slices.Chunk(old, batch) {
		w.after(wait, func() { w.fleet.replace(pods) })
		wait += w.between(10*time.Second, 40*time.Second)
	}
}

func (w *world) startFault() {
	pick(w, w.failScrapes, w.failScrapes, w.loseSamples, w.restart, w.runLate)()
}

// somePods chooses among the pods whose loss leaves a trace. A target that the server has never had a
// sample of looks like a sidecar that never answers, and that must not hold a workload.
func (w *world) somePods() []*pod {
	pods := slices.DeleteFunc(w.fleet.running(), func(p *pod) bool {
		return !p.known || w.monitoring.stopped > 0 || time.Now().Before(p.failingUntil) || time.Now().Before(p.lostUntil)
	})
	if len(pods) == 0 {
		return nil
	}
	w.random.Shuffle(len(pods), func(i, j int) { pods[i], pods[j] = pods[j], pods[i] })
	return pods[:1+w.random.IntN(len(pods))]
}

func (w *world) failScrapes() {
	pods, length := w.somePods(), w.between(20*time.Second, 20*time.Minute)
	w.tell("%d of %d pods fail their scrapes for %s", len(pods), len(w.fleet.running()), length)
	for _, p := range pods {
		p.failingUntil = time.Now().Add(length)
	}
}

// loseSamples is one of several scrapers dying, for less than the 15 minutes that silent series are missed.
func (w *world) loseSamples() {
	pods, length := w.somePods(), w.between(20*time.Second, 12*time.Minute)
	w.tell("the samples of %d of %d pods are lost for %s", len(pods), len(w.fleet.running()), length)
	for _, p := range pods {
		p.lostUntil = time.Now().Add(length)
	}
}

func (w *world) restart() {
	length, erased := w.between(10*time.Second, 7*time.Minute), pick(w, false, true)
	w.tell("Prometheus is down for %s, and loses its storage: %t", length, erased)
	w.monitoring.stopped++
	w.Prometheus.Behave(promtest.Behavior{Status: http.StatusServiceUnavailable})
	if erased {
		w.monitoring.queue = nil
		w.Prometheus.Erase()
		for _, p := range w.fleet.pods { // Their faults end, since no trace of them would be left.
			p.known, p.failingUntil, p.lostUntil = false, time.Time{}, time.Time{}
		}
	}
	w.after(length, func() {
		if w.monitoring.stopped--; w.monitoring.stopped == 0 {
			w.Prometheus.Behave(promtest.Behavior{})
		}
	})
}

func (w *world) runLate() {
	lag, length := w.between(15*time.Second, 3*time.Minute), w.between(time.Minute, 12*time.Minute)
	w.tell("remote write runs %s late for %s", lag, length)
	w.monitoring.lag = lag
	w.after(length, func() { w.monitoring.lag = 0 })
}

func (w *world) run() tally {
	for elapsed := time.Duration(0); elapsed < warmUp+runTime; elapsed += time.Second {
		for i := 0; i < len(w.agenda); i++ { // An event may add others.
			if e := w.agenda[i]; e.at.Equal(time.Now()) {
				e.do()
			}
		}
		w.fleet.step(w.load)
		w.monitoring.step(w.fleet.pods)
		w.recordTruth()
		if elapsed >= warmUp && elapsed%rig.Period == 0 {
			w.poll()
		}
		// Fetches that the cache starts at the same instant go first, so that a seed has one history.
		time.Sleep(time.Until(w.began.Add(elapsed + time.Second)))
		synctest.Wait()
	}
	w.t.Cleanup(func() {
		if w.t.Failed() {
			w.t.Log("\n" + strings.Join(w.story, "\n"))
		}
	})
	return w.tally
}

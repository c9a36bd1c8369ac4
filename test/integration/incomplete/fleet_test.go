package incomplete_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/prometheus/prometheus/model/value"

	"github.com/plumbline/plumbline/test/promtest"
)

// pod is a pod that runs or terminates, and its scrape target.
type pod struct {
	name       string
	nextScrape time.Time
	// leavesAt is when a terminating pod leaves service discovery. It is zero while the pod runs.
	leavesAt time.Time

	share, requests float64
	// reported is its share at its latest scrape, even one that failed.
	reported float64

	failingUntil, lostUntil time.Time
	// known is whether the server holds a sample of its load.
	known bool
	// exposed is whether its latest scrape gave series, which a failed one then marks stale.
	exposed bool
	// gone is set once the series of its target have ended.
	gone bool
}

func (p *pod) runs() bool { return p.leavesAt.IsZero() }

// fleet is the pods that share the load.
type fleet struct {
	random *rand.Rand
	want   int
	pods   []*pod

	started            int
	lastStart, lastEnd time.Time
}

func (f *fleet) running() []*pod {
	return slices.DeleteFunc(slices.Clone(f.pods), func(p *pod) bool { return !p.runs() })
}

func (f *fleet) start() {
	f.started++
	f.lastStart = time.Now()
	wait := time.Duration(f.random.Int64N(int64(promtest.Interval))).Truncate(time.Second)
	f.pods = append(f.pods, &pod{name: fmt.Sprint("shop-", f.started), nextScrape: time.Now().Add(wait)})
}

// terminate has a pod fail its scrapes for the few seconds until service discovery drops it.
func (f *fleet) terminate(p *pod) {
	f.lastEnd = time.Now()
	p.leavesAt, p.share = time.Now().Add(time.Duration(5+f.random.IntN(6))*time.Second), 0
}

func (f *fleet) replace(pods []*pod) {
	for _, p := range pods {
		if p.runs() {
			f.start()
			f.terminate(p)
		}
	}
}

// step brings the fleet to its size, and has it work for a second.
func (f *fleet) step(load float64) {
	f.pods = slices.DeleteFunc(f.pods, func(p *pod) bool { return p.gone })
	running := f.running()
	for range f.want - len(running) {
		f.start()
	}
	for _, p := range running[min(f.want, len(running)):] {
		f.terminate(p)
	}
	for _, p := range f.running() {
		p.share = load / float64(f.want)
		p.requests += p.share
	}
}

// monitoring scrapes pods as Prometheus does, and passes the samples to the server in order.
type monitoring struct {
	server  *promtest.Server
	markers bool
	lag     time.Duration
	// stopped counts the restarts that are under way.
	stopped int
	queue   []sample
}

type sample struct {
	// of is the pod whose load it is, or nil.
	of     *pod
	series string
	at     time.Time
	value  float64
}

func (m *monitoring) step(pods []*pod) {
	for _, p := range pods {
		if !time.Now().Before(p.nextScrape) {
			p.nextScrape, p.reported = p.nextScrape.Add(promtest.Interval), p.share
			m.scrape(p)
		}
	}
	for m.stopped == 0 && len(m.queue) > 0 && time.Since(m.queue[0].at) >= m.lag {
		s := m.queue[0]
		m.server.Write(s.series, promtest.Sample{Age: time.Since(s.at), Value: s.value})
		if m.queue = m.queue[1:]; s.of != nil {
			s.of.known = true
		}
	}
}

func (m *monitoring) scrape(p *pod) {
	now, marker := time.Now(), math.Float64frombits(value.StaleNaN)
	store := func(metric string, number float64) {
		if m.stopped == 0 && !now.Before(p.lostUntil) && (m.markers || !value.IsStaleNaN(number)) {
			series := fmt.Sprintf(`%s{job="shop", namespace="shop", pod=%q, instance="%[2]s:8080"}`, metric, p.name)
			s := sample{series: series, at: now, value: number}
			if metric == "in_flight" && !value.IsStaleNaN(number) {
				s.of = p
			}
			m.queue = append(m.queue, s)
		}
	}
	answers := p.runs() && !now.Before(p.failingUntil)
	p.gone = !p.runs() && !now.Before(p.leavesAt)
	switch {
	case answers:
		store("up", 1)
		store("scrape_samples_scraped", 2)
		store("in_flight", p.share)
		store("requests_total", p.requests)
	case p.gone:
		store("up", marker)
	default:
		store("up", 0)
	}
	if p.exposed && !answers {
		store("in_flight", marker)
		store("requests_total", marker)
	}
	p.exposed = answers && m.stopped == 0 // A restart forgets which series a target had.
}

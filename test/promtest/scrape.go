package promtest

import (
	"time"

	"github.com/prometheus/prometheus/model/labels"
)

// target is a series that gets a sample every Interval. The samples are written when someone looks.
type target struct {
	labels  labels.Labels
	value   func(time.Time) float64
	last    time.Time
	stopped bool
}

// Scrape keeps a series alive: it has a sample now, and one every Interval until Stop. The first
// call for a series also gives it 15 minutes of history.
func (s *Server) Scrape(series string, value func(at time.Time) float64) {
	s.retarget(series, func(*target, time.Time) func(time.Time) float64 { return value })
}

// SetGauge scrapes a constant from now on.
func (s *Server) SetGauge(series string, value float64) {
	s.Scrape(series, func(time.Time) float64 { return value })
}

// SetCounter scrapes a counter that grows at this rate from now on.
func (s *Server) SetCounter(series string, perSecond float64) {
	s.retarget(series, func(previous *target, now time.Time) func(time.Time) float64 {
		reached := perSecond * history.Seconds()
		if previous != nil {
			reached = previous.value(now)
		}
		return func(at time.Time) float64 { return reached + perSecond*at.Sub(now).Seconds() }
	})
}

// Stop ends the scraping of a series without a stale marker, as when a remote writer dies.
func (s *Server) Stop(series string) {
	s.scraping.Lock()
	defer s.scraping.Unlock()
	if t := s.targets[parseSeries(series).String()]; t != nil {
		s.advance(t, s.Now())
		t.stopped = true
	}
}

func (s *Server) retarget(series string, next func(previous *target, now time.Time) func(time.Time) float64) {
	s.scraping.Lock()
	defer s.scraping.Unlock()
	now, set := s.Now(), parseSeries(series)
	previous := s.targets[set.String()]
	t := &target{labels: set, value: next(previous, now), last: now.Add(-history - Interval)}
	if previous != nil {
		s.advance(previous, now.Add(-time.Millisecond))
		t.last = now.Add(-Interval)
	}
	s.advance(t, now)
	s.targets[set.String()] = t
	s.due = time.Time{}
}

// catchUp writes the samples that have come due.
func (s *Server) catchUp(now time.Time) {
	s.scraping.Lock()
	defer s.scraping.Unlock()
	if now.Before(s.due) {
		return
	}
	s.due = now.Add(Interval)
	for _, t := range s.targets {
		s.advance(t, now)
		if next := t.last.Add(Interval); !t.stopped && next.Before(s.due) {
			s.due = next
		}
	}
}

func (s *Server) advance(t *target, now time.Time) {
	var points []point
	for !t.stopped && now.Sub(t.last) >= Interval {
		t.last = t.last.Add(Interval)
		points = append(points, point{at: t.last.UnixMilli(), value: t.value(t.last)})
	}
	s.store.write(t.labels, points)
}

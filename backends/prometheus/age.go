package prometheus

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
)

// evidence is what the probes say of one source, for one object or for all.
type evidence struct {
	// newest is zero if every series has ended, or none can be timed.
	newest time.Time
	// last is the later of newest, and of the last sample of a series that ended within maxAge.
	last                     time.Time
	recent, inWindow, usable bool
}

func (s *source) namesObjects() bool {
	return s.newest.namesObjects() || s.recent.namesObjects() || s.inWindow.namesObjects()
}

// evidence for the object "" is that of all the source's series.
func (s *source) evidence(object string) evidence {
	read := (*probe).highest
	if object != "" && s.namesObjects() {
		read = func(p *probe) (float64, bool) { return p.get(object) }
	}
	var e evidence
	if seconds, found := read(s.newest); found {
		e.newest = unixTime(seconds)
	}
	e.last = e.newest
	if seconds, found := read(s.lastSeen); found && unixTime(seconds).After(e.last) {
		e.last = unixTime(seconds)
	}
	_, e.recent = read(s.recent)
	_, e.inWindow = read(s.inWindow)
	_, e.usable = read(s.usable)
	e.recent = e.recent || s.witnessed
	e.usable = e.usable || s.usable == nil
	return e
}

// ended reports whether the source is known to have no current series.
func (s *source) ended(e evidence) bool { return s.newest != nil && e.newest.IsZero() }

// blank reports whether a source has no sample in its window at all.
func (s *source) blank() bool {
	return !s.exempt && !s.witnessed && !s.recent.answered() && !s.inWindow.answered()
}

// standing is how far a value can be trusted. The zero value rests on no sample.
type standing struct {
	fresh bool
	// at is the time of the source that lags most. It is zero if none can be timed.
	at    time.Time
	fault *backends.Finding
}

// judge applies the rules of age to one of a plan's queries.
type judge struct {
	*plan
	need    need
	sources []*source
	// excuse is nil unless there is a zeroIf query.
	excuse *backends.Proof
	// broader has, for each source asked about, the others that cover it.
	broader map[*source][]*source
}

func (p *plan) judge(n need, excuse *backends.Proof) *judge {
	return &judge{plan: p, need: n, sources: n.sources(), excuse: excuse, broader: map[*source][]*source{}}
}

// standing for the object "" leaves out the faults that concern single objects.
func (j *judge) standing(object string) standing { return j.combine(j.need, object) }

func (j *judge) combine(n need, object string) standing {
	if n.source != nil {
		s := j.source(n.source, object)
		if s.fault != nil && object == "" && n.source.namesObjects() {
			return standing{}
		}
		return s
	}
	var whole standing
	for _, part := range n.parts {
		s := j.combine(part, object)
		whole.fault = cmp.Or(whole.fault, s.fault)
		if !s.fresh {
			continue
		}
		// Of two fresh branches either would do, so the newer counts.
		if whole.at.IsZero() || (!s.at.IsZero() && s.at.After(whole.at) == n.either()) {
			whole.at = s.at
		}
		whole.fresh = true
	}
	unmeasured := whole.fault != nil && whole.fault.Cause == backends.TooFewSamples && n.padsWithZero()
	if whole.fault != nil && (!n.either() || !whole.fresh || unmeasured) {
		return standing{fault: whole.fault}
	}
	whole.fault = nil
	return whole
}

func (j *judge) source(s *source, object string) standing {
	e := s.evidence(object)
	if s.exempt || (!e.recent && !e.inWindow) {
		return standing{}
	}
	ended := s.ended(e)
	// A stale marker is the very absence that unless and absent() look for.
	if ended && s.negated && !s.ranged() {
		return standing{}
	}
	result := j.freshAt(e.last)
	if !e.recent {
		if result = j.excused(s, object, ended); !result.fresh {
			return standing{fault: j.stopped(backends.Quiet, s, e.newest)}
		}
	}
	// A series that has ended slides out of its range, and no wider one would help.
	if !e.usable && !ended {
		return standing{fault: tooFewSamples(s)}
	}
	return result
}

// freshAt leaves out a time older than maxAge: a series that has ended since was the fresh one.
func (j *judge) freshAt(at time.Time) standing {
	if j.asOf.Sub(at) > j.maxAge {
		at = time.Time{}
	}
	return standing{fresh: true, at: at}
}

// excused stands in for a quiet source, if something shows that it is merely idle.
func (j *judge) excused(s *source, object string, ended bool) standing {
	// A stale marker has taken an ended series out of the value, so an instant selector that has only
	// those is as idle as it will be once they leave its window.
	if proof := j.excuse; proof != nil && proof.Holds && (s.ranged() || ended) {
		if proof.Objects == nil || object == "" {
			return j.freshAt(proof.Time)
		}
		if at, covered := proof.Objects[object]; covered {
			return j.freshAt(at)
		}
	}
	if !s.ranged() {
		return standing{}
	}
	broader, known := j.broader[s]
	if !known {
		broader = slices.DeleteFunc(slices.Clone(j.sources), func(other *source) bool { return other.exempt || !other.covers(s) })
		j.broader[s] = broader
	}
	for _, other := range broader {
		if e := other.evidence(object); e.recent {
			return j.freshAt(e.last)
		}
	}
	return standing{}
}

// stopped describes a source whose last sample, if its time is known, is older than maxAge.
func (p *plan) stopped(cause backends.Cause, s *source, last time.Time) *backends.Finding {
	f := &backends.Finding{
		Cause: cause,
		Seen:  fmt.Sprintf("%s has no sample within maxAge (%s)", s, backends.Duration(p.maxAge)),
		Fix:   "check its exporter and the scraping of it, or raise maxAge if samples come less often",
	}
	if !last.IsZero() {
		f.Seen += ", and was last seen at " + message.Stamp(last)
	}
	if s.ranged() && p.zeroIfExpr == nil && !p.template.always {
		f.Fix += "; if it is absent while idle, set onEmpty: zero with a zeroIf that proves it"
	}
	return f
}

func tooFewSamples(s *source) *backends.Finding {
	needs := "a sample"
	if slope := slopeFunction(s.function); slope == "deriv" {
		needs = "two samples (not histograms)"
	} else if slope != "" {
		needs = "two samples"
	}
	return &backends.Finding{
		Cause: backends.TooFewSamples,
		Seen:  fmt.Sprintf("%s() needs %s of %s in its range of %s, and has too few", s.function, needs, s, backends.Duration(s.span)),
		Fix:   "widen the range to at least four scrape intervals, or wait if the series is new",
	}
}

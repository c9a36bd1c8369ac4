package config

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/plumbline/plumbline/backends"
)

const noAge = "must be above zero, or every sample would be too old"

const defaultMinCoverage = 0.9

// applyPolicy sets what does not depend on the query.
func (def *Definition) applyPolicy(d *Declaration) []Problem {
	policy := &d.Spec.Policy
	def.Reduce, def.Max = policy.Reduce, MaxValue
	def.ZeroOnEmpty, def.ZeroOnNaN = policy.OnEmpty == backends.OnZero, policy.OnNaN == backends.OnZero
	var problems []Problem
	bound := func(key string, given, target *float64) {
		switch {
		case given == nil:
		case *given >= 0 && *given <= MaxValue:
			*target = *given
		default:
			problems = append(problems, problemf(key, "must be between 0 and %g, since an HPA misreads any other value", MaxValue))
		}
	}
	bound("min", policy.Min, &def.Min)
	bound("max", policy.Max, &def.Max)
	if def.Min > def.Max {
		problems = append(problems, problemf("max", "%g is below min, which is %g", def.Max, def.Min))
	}
	if policy.MaxAge != nil && *policy.MaxAge <= 0 {
		problems = append(problems, problemf("maxAge", noAge))
	}
	problems = append(problems, validateCoverage("minCoverage", policy.MinCoverage)...)
	if def.Reduce == Each && d.Spec.Object != nil {
		problems = append(problems, problemf("reduce", "each is for external metrics, since an object has one value; write sum, min, max or avg"))
	}
	const needsProof = "zero needs a proof that the source is alive but idle; add zeroIf"
	if proof := d.Spec.ZeroIf; proof == nil || proof.Metric == nil && strings.TrimSpace(proof.Text) == "" {
		if def.ZeroOnEmpty {
			problems = append(problems, problemf("onEmpty", needsProof))
		}
		if def.ZeroOnNaN {
			problems = append(problems, problemf("onNaN", needsProof))
		}
	}
	switch fallback := policy.Fallback; {
	case fallback == nil:
	case slices.ContainsFunc(fallback.Except, func(r backends.Reason) bool { return !slices.Contains(backends.Reasons(), r) }):
		problems = append(problems, problemf("fallback.except", "must list reasons as errors spell them, such as [NoData, Stale]"))
	case fallback.Replicas < 1:
		problems = append(problems, problemf("fallback.replicas", "must be at least 1"))
	case !d.unread.has(func(path []string) bool { return within(path, []string{"fallback"}) }):
		def.Fallback = fallback
	}
	return problems
}

func validateCoverage(path string, share *float64) []Problem {
	if share != nil && (*share < 0 || *share > 1) {
		return []Problem{problemf(path, "must be a share between 0 and 1; write 0.9 for 90%%, or 0 to accept any")}
	}
	return nil
}

// applyAges sets maxAge and cacheFor, whose defaults depend on the query.
func (def *Definition) applyAges(d *Declaration, traits backends.Traits) {
	usual := firstGiven(traits.CacheFor, def.defaults().CacheFor)
	def.MaxAge, def.CacheFor = traits.MaxAge, firstGiven(usual, d.Spec.CacheFor)
	// Raised and not refused, so that an administrator who lifts the floor breaks no team's metric.
	if d.Team && def.CacheFor < usual {
		def.CacheFor = usual
		def.Warnings = append(def.Warnings, fmt.Sprintf("cacheFor is raised to the backend's %s, the least that a team may set", backends.Duration(usual)))
	}
	if def.CacheFor > def.MaxAge {
		def.Warnings = append(def.Warnings, fmt.Sprintf("cacheFor (%s) is longer than maxAge (%s), so a reading is replaced sooner, as it reaches maxAge; lower cacheFor or raise maxAge",
			backends.Duration(def.CacheFor), backends.Duration(def.MaxAge)))
	}
}

func firstGiven(otherwise time.Duration, choices ...*backends.Duration) time.Duration {
	for _, choice := range choices {
		if choice != nil {
			return time.Duration(*choice)
		}
	}
	return otherwise
}

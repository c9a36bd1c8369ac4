package prometheus

import (
	"context"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"golang.org/x/sync/singleflight"

	"github.com/plumbline/plumbline/backends"
)

const (
	// An audit follows rules that read rules to maxRuleDepth, and takes at most maxRuleSources from them.
	maxRuleDepth   = 3
	maxRuleSources = 20
	// The server's rules are listed every rulesLife, or every missingRuleLife while a name that looks
	// recorded is not among them.
	rulesLife       = 5 * time.Minute
	missingRuleLife = time.Minute
)

// rule is a recording rule, as the rules API lists it.
type rule struct {
	Name   string            `json:"name"`
	Type   string            `json:"type"`
	Query  string            `json:"query"`
	Labels map[string]string `json:"labels"`
}

// ruleList keeps a server's recording rules.
type ruleList struct {
	client  *client
	flights singleflight.Group
	latest  atomic.Pointer[ruleListing]
}

type ruleListing struct {
	at     time.Time
	byName map[string][]rule
}

// recording returns the rules that write a metric. Many servers list none, so a failure leaves the
// list as it was.
func (l *ruleList) recording(ctx context.Context, name string) []rule {
	known := l.latest.Load()
	if known != nil {
		life := rulesLife
		if known.byName[name] == nil && strings.Contains(name, ":") {
			life = missingRuleLife
		}
		if time.Since(known.at) < life {
			return known.byName[name]
		}
	}
	listing, _, _ := l.flights.Do("", func() (any, error) {
		next := &ruleListing{at: time.Now()}
		var err error
		if next.byName, err = l.list(ctx); err != nil && known != nil {
			next.byName = known.byName
		}
		l.latest.Store(next)
		return next, nil
	})
	return listing.(*ruleListing).byName[name]
}

func (l *ruleList) list(ctx context.Context) (map[string][]rule, error) {
	ctx, cancel := context.WithTimeout(ctx, l.client.timeout/2)
	defer cancel()
	var data struct {
		Groups []struct {
			Rules []rule `json:"rules"`
		} `json:"groups"`
	}
	_, err := l.client.do(ctx, apiCall{operation: "rules", path: "rules", params: url.Values{"type": {"record"}}, getOnly: true, optional: true,
		decode: func(raw json.RawMessage) error { return json.Unmarshal(raw, &data) }})
	byName := map[string][]rule{}
	for _, g := range data.Groups {
		for _, r := range g.Rules {
			// Each of an HA pair of servers lists the rule.
			if r.Type == "recording" && !slices.ContainsFunc(byName[r.Name], func(have rule) bool { return have.Query == r.Query && labels.Equal(have.labels(), r.labels()) }) {
				byName[r.Name] = append(byName[r.Name], r)
			}
		}
	}
	return byName, err
}

func (r rule) labels() labels.Labels { return labels.FromMap(r.Labels) }

// auditRules audits the selectors of the rules that write these sources. A rule writes fresh samples
// whatever it reads.
func (f *fetch) auditRules(ctx context.Context, recorded []*source, depth int) error {
	if f.validIf != nil || depth == 0 {
		return nil
	}
	first := len(f.sources)
	for _, s := range recorded {
		if name := metricName(s.node); name != "" && s.needsAudit() {
			for _, r := range f.backend.rules.recording(ctx, name) {
				f.addRule(s, r)
			}
		}
	}
	added := f.sources[first:]
	if len(added) == 0 {
		return nil
	}
	for _, s := range added {
		f.observe(s)
	}
	if err := f.flush(ctx); err != nil {
		return err
	}
	if err := f.audit(ctx, added); err != nil {
		return err
	}
	return f.auditRules(ctx, added, depth-1)
}

// addRule adds the rule's selectors as sources, narrowed to the series that the recorded one selects.
func (f *fetch) addRule(recorded *source, r rule) {
	e, err := promQL.ParseExpr(r.Query)
	if err != nil || len(f.sources)-f.own+len(selectors(e)) > maxRuleSources || f.query.template.confineAll(e) != nil {
		return
	}
	for _, m := range recorded.node.LabelMatchers {
		if value, fixed := r.Labels[m.Name]; fixed && !matches(m, value) {
			return
		} else if fixed || m.Name == nameLabel {
			continue
		}
		// A matcher applies to the selectors whose label reaches the rule's result as it is.
		var trace shaper
		trace.shape(e, usage{naming: naming{labels: []string{m.Name}}})
		for _, s := range trace.sources {
			if s.naming.labels != nil && s.naming.renames == nil {
				s.node.LabelMatchers = withMatchers(s.node.LabelMatchers, m)
			}
		}
	}

	// The rule is audited as of its last evaluation, since the value dates from then.
	u := usage{role: backends.InRule, offset: recorded.offset, naming: recorded.naming, smoothing: recorded.smoothing}
	if age := recorded.newestAge(); age <= f.freshAge() {
		u.offset += max(age-f.resolution(recorded), 0)
	}
	first := len(f.sources)
	shape := f.shape(e, u)
	for _, s := range f.sources[first:] {
		s.ruleOf = recorded
	}
	if recorded.rule != nil {
		shape = backends.Node{Op: backends.Or, Args: []backends.Node{*recorded.rule, shape}}
	}
	recorded.rule = &shape
}

// nameOf is how messages call a source. A team is not shown the administrator's rules.
func (f *fetch) nameOf(s *source) string {
	switch {
	case s.ruleOf == nil:
		return describe(s.node)
	case f.confined:
		return "an input of the rule behind " + f.nameOf(s.ruleOf)
	}
	return describe(s.node) + " (read by the rule " + metricName(s.ruleOf.node) + ")"
}

package prometheus

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
)

const (
	// history is how far back an inquiry looks for a selector's own series, and in the index.
	history = 24 * time.Hour
	// historyStep is below the server's lookback, so that no series slips between two steps.
	historyStep = 4 * time.Minute
	// queryHistory takes the place of history where a query must read all of a metric's series.
	queryHistory = time.Hour
	suggestions  = 3
)

// inquiry finds out why one selector matches nothing.
type inquiry struct {
	*diagnoser
	plan     *plan
	selector *parser.VectorSelector
	// fence keeps every question to one namespace, or is empty.
	fence []*labels.Matcher
	// byQuery is true where the label APIs are missing, and for a team: some servers ignore match[].
	byQuery bool
}

func (d *diagnoser) newInquiry(p *plan, s *source) *inquiry {
	in := &inquiry{diagnoser: d, plan: p, selector: s.selector}
	if fence := p.template.fence(); fence != nil {
		in.fence = []*labels.Matcher{fence}
	} else if p.picksName(s.selector) {
		in.fence = p.ownMatchers(s.selector) // or an HPA's selector could search all names
	}
	in.byQuery = len(in.fence) > 0
	return in
}

func (in *inquiry) run(ctx context.Context) (diagnosis, error) {
	// Reading a day of samples may be too much for the server, and must leave time for the rest.
	deadline, _ := ctx.Deadline()
	brief, cancel := context.WithTimeout(ctx, time.Until(deadline)/2)
	defer cancel()
	if seen, last := in.lastSeen(brief); seen {
		return diagnosis{last: last}, nil
	}
	finding, err := in.findMistake(ctx)
	if err != nil && !in.byQuery && ctx.Err() == nil {
		in.byQuery = true
		finding, err = in.findMistake(ctx)
	}
	return diagnosis{finding: finding}, err
}

func (in *inquiry) lastSeen(ctx context.Context) (seen bool, last time.Time) {
	// The time if it can be had, or else 1.
	question := aggregate(parser.GROUP, "", lastWithin(in.selector, history))
	if metricName(in.selector) != "" {
		times := call("max_over_time", subquery(call("timestamp", in.selector), history, historyStep))
		question = chain(parser.LOR, aggregate(parser.MAX, "", times), question)
	}
	rows, err := in.ask(ctx, in.plan, question)
	if err != nil || len(rows) == 0 {
		return false, time.Time{}
	}
	if rows[0].value > 1 {
		last = in.refine(ctx, unixTime(rows[0].value))
	}
	return true, last
}

// refine finds the samples between the last step of the history that saw a series and its stale marker.
func (in *inquiry) refine(ctx context.Context, seen time.Time) time.Time {
	after := subquery(call("timestamp", in.selector), serverLookback, markerStep)
	after.Timestamp = new(seen.Add(serverLookback).UnixMilli())
	rows, _ := in.ask(ctx, in.plan, aggregate(parser.MAX, "", call("max_over_time", after)))
	if len(rows) > 0 && unixTime(rows[0].value).After(seen) {
		return unixTime(rows[0].value)
	}
	return seen
}

func (in *inquiry) findMistake(ctx context.Context) (*backends.Finding, error) {
	// Only a matcher that refuses the empty value can fail for want of a label.
	var metric, required []*labels.Matcher
	for _, m := range in.selector.LabelMatchers {
		switch {
		case matches(m, ""):
		case m.Name == nameLabel:
			metric = append(metric, m)
		case !slices.ContainsFunc(in.fence, func(f *labels.Matcher) bool { return sameMatcher(m, f) }):
			required = append(required, m)
		}
	}
	if len(metric) == 0 {
		return in.absent("", "check its matchers"), nil
	}
	if names, err := in.values(ctx, nameLabel, metric); err != nil {
		return nil, err
	} else if len(names) == 0 {
		return in.unknownMetric(ctx)
	}
	if finding, err := in.unknownLabel(ctx, metric, required); finding != nil || err != nil {
		return finding, err
	}
	return in.unmatchedValue(ctx, metric, required), nil
}

func (in *inquiry) absent(detail, fix string) *backends.Finding {
	return &backends.Finding{Cause: backends.Absent, Seen: describe(in.selector) + " matches nothing" + detail, Fix: fix}
}

func (in *inquiry) unknownMetric(ctx context.Context) (*backends.Finding, error) {
	const fix = "check the name, and that its exporter is scraped"
	name := metricName(in.selector)
	if name == "" {
		return in.absent(": no metric has such a name", fix), nil
	}
	anyCase := &labels.Matcher{Type: labels.MatchRegexp, Name: nameLabel, Value: "(?i:" + regexp.QuoteMeta(name) + ")"}
	alike, err := in.values(ctx, nameLabel, []*labels.Matcher{anyCase})
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(alike, func(other string) bool { return other != name && strings.EqualFold(other, name) }); i >= 0 {
		return &backends.Finding{
			Cause: backends.OtherName,
			Seen:  fmt.Sprintf("there is no metric %s, but there is %s", name, alike[i]),
			Fix:   "write the name in that letter case",
		}, nil
	}
	return in.absent(": there is no metric of that name"+nearest(name, in.candidates(ctx, name)), fix), nil
}

// candidates lists the metrics that name may be a slip for, or none if that fails.
func (in *inquiry) candidates(ctx context.Context, name string) []string {
	if in.byQuery && len(in.fence) == 0 {
		// A query for every name would read every series. One slip leaves half of a name whole.
		letters := []rune(name)
		head, tail := string(letters[:(len(letters)+1)/2]), string(letters[len(letters)/2:])
		half := &labels.Matcher{Type: labels.MatchRegexp, Name: nameLabel, Value: regexp.QuoteMeta(head) + ".*|.*" + regexp.QuoteMeta(tail)}
		names, _ := in.groups(ctx, nameLabel, in.fenced([]*labels.Matcher{half}))
		return names
	}
	return in.metricNames(ctx, in.fenced(nil).String(), func() ([]string, error) {
		if len(in.fence) > 0 {
			return in.groups(ctx, nameLabel, in.fenced(nil))
		}
		return in.index().MetricNames(ctx, "", in.since())
	})
}

func (in *inquiry) unknownLabel(ctx context.Context, metric, required []*labels.Matcher) (*backends.Finding, error) {
	if len(required) == 0 {
		return nil, nil
	}
	names, err := in.labelNames(ctx, metric)
	if err != nil {
		return nil, err
	}
	for _, m := range in.ownFirst(required) {
		// error_type!="" is how one selects by a label that only failures have.
		if slices.Contains(names, m.Name) || (wantsAnyValue(m) && nearest(m.Name, names) == "") {
			continue
		}
		// A query lists the names of a few series only, so make sure.
		if values, err := in.values(ctx, m.Name, metric); err != nil {
			return nil, err
		} else if len(values) > 0 {
			continue
		}
		has := "no labels at all"
		// Another namespace's labels may rule out a mistake, but are not shown.
		if own := in.plan.ownMatchers(in.selector); len(own) > 0 && len(in.fence) == 0 && !slices.Contains(own, m) {
			if names, err = in.labelNames(ctx, withMatchers(metric, own...)); err != nil {
				return nil, err
			}
			has = "no series in this namespace"
		}
		if len(names) > 0 {
			has = message.Clip(strings.Join(names, ", "), 200)
		}
		return &backends.Finding{
			Cause: backends.OtherDimensions,
			Seen: fmt.Sprintf("%s has no label %s%s; it has %s",
				describe(&parser.VectorSelector{Name: in.selector.Name, LabelMatchers: metric}), m.Name, nearest(m.Name, names), has),
			Fix: "correct the label's name in the query or in the HPA's selector",
		}, nil
	}
	return nil, nil
}

// unmatchedValue adds the matchers one by one, and names the first that leaves nothing. That is how
// an idle error counter looks too, so it is no mistake, and a failure only costs the detail.
func (in *inquiry) unmatchedValue(ctx context.Context, applied, required []*labels.Matcher) *backends.Finding {
	const fix = "check the matchers' values"
	for _, m := range in.ownFirst(required) {
		values, err := in.values(ctx, m.Name, applied)
		if err != nil {
			break
		}
		if !matches(m, values...) {
			detail := ": no series has " + message.Clip(m.String(), 100)
			if m.Type == labels.MatchEqual && !in.plan.holdsNamespace(m) {
				// A suggestion must fit all the other matchers.
				others := slices.DeleteFunc(slices.Clone(in.selector.LabelMatchers), func(other *labels.Matcher) bool { return other == m })
				if len(others) > len(applied) {
					values, _ = in.values(ctx, m.Name, others)
				}
				detail += nearest(m.Value, values)
			}
			return in.absent(detail, fix)
		}
		applied = withMatchers(applied, m)
	}
	return in.absent("", fix)
}

// ownFirst puts the namespace first, so that nothing is learned of another.
func (in *inquiry) ownFirst(matchers []*labels.Matcher) []*labels.Matcher {
	own := slices.DeleteFunc(slices.Clone(matchers), func(m *labels.Matcher) bool { return !in.plan.holdsNamespace(m) })
	return withMatchers(own, matchers...)
}

func nearest(word string, candidates []string) string {
	near := message.Nearest(word, candidates, suggestions)
	if len(near) == 0 {
		return ""
	}
	for i, candidate := range near {
		near[i] = strconv.Quote(message.Clip(candidate, 80))
	}
	return " (nearest: " + strings.Join(near, ", ") + ")"
}

func (in *inquiry) index() *Index    { return &Index{client: in.client} }
func (in *inquiry) since() time.Time { return in.plan.asOf.Add(-history) }

func (in *inquiry) fenced(matchers []*labels.Matcher) *parser.VectorSelector {
	return &parser.VectorSelector{LabelMatchers: withMatchers(matchers, in.fence...)}
}

// values lists, in order, what a label is on the series that the matchers select.
func (in *inquiry) values(ctx context.Context, label string, matchers []*labels.Matcher) ([]string, error) {
	if in.byQuery {
		return in.groups(ctx, label, lastWithin(in.fenced(matchers), queryHistory))
	}
	return in.index().labelValues(ctx, label, in.fenced(matchers).String(), in.since())
}

func (in *inquiry) groups(ctx context.Context, label string, e parser.Expr) ([]string, error) {
	const most = 5000
	rows, err := in.ask(ctx, in.plan, top(most, aggregate(parser.GROUP, label, e)))
	var values []string
	for _, r := range rows {
		if value := r.labels.Get(label); value != "" {
			values = append(values, value)
		}
	}
	slices.Sort(values)
	return values, err
}

func (in *inquiry) labelNames(ctx context.Context, matchers []*labels.Matcher) ([]string, error) {
	if !in.byQuery {
		return in.index().LabelNames(ctx, in.fenced(matchers).String(), in.since())
	}
	const sample = 100
	each := &parser.AggregateExpr{Op: parser.GROUP, Without: true, Grouping: []string{nameLabel}, Expr: lastWithin(in.fenced(matchers), queryHistory)}
	rows, err := in.ask(ctx, in.plan, top(sample, each))
	var names []string
	for _, r := range rows {
		for _, l := range r.labels {
			names = append(names, l.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

func (d *diagnoser) ask(ctx context.Context, p *plan, e parser.Expr) ([]row, error) {
	rows, said, err := d.client.query(ctx, instantQuery{promQL: unparen(e).String(), confined: p.template.fence() != nil})
	if err == nil && said.gap != "" {
		return nil, backends.Errorf(backends.PartialResult, fixIncomplete, "%s", said.gap)
	}
	return rows, err
}

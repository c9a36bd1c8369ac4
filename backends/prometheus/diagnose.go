package prometheus

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
)

const (
	// lastSeenWindow is how far back a diagnosis looks for a selector's own series, and in the index.
	lastSeenWindow = 24 * time.Hour
	// lastSeenStep is below the server's lookback, so that no series slips between two steps.
	lastSeenStep = 4 * time.Minute
	// A selector that has matched within spellingMemory is spelt right, whatever else exists.
	spellingMemory = 7 * 24 * time.Hour
)

// diagnosis finds out why one selector matches nothing.
type diagnosis struct {
	*lookup
	query    *query
	selector *parser.VectorSelector
	// proof is the metric's zeroIf, or nil.
	proof parser.Expr
}

// Diagnose implements backends.Backend.
func (b *backend) Diagnose(ctx context.Context, resolved backends.Query, reading backends.Reading, input int) (backends.Diagnosis, error) {
	q, ok := resolved.(*query)
	if !ok {
		return backends.Diagnosis{}, errNotPromQL
	}
	ctx, cancel := context.WithTimeout(ctx, b.client.timeout)
	defer cancel()
	look := &lookup{client: b.client, names: b.names, at: reading.AsOf, confined: q.template.confined(), within: q.template.confine(nil)}
	if input == backends.WholeQuery {
		return look.unpaired(ctx, q.value())
	}
	var value shaper
	value.shape(q.value(), usage{})
	s := value.sources[input]
	d := &diagnosis{lookup: look, query: q, selector: s.selector(-s.offset), proof: q.zeroIf()}
	if len(d.within) == 0 && q.picksName(d.selector) {
		d.within = q.ownMatchers(d.selector) // Otherwise an HPA's selector could search all names.
	}
	d.byQuery = len(d.within) > 0
	return d.run(ctx)
}

func (d *diagnosis) run(ctx context.Context) (backends.Diagnosis, error) {
	// Reading a day of samples may be too much for the server, and must leave time for the rest.
	brief, cancel := context.WithTimeout(ctx, d.client.timeout/2)
	defer cancel()
	if seen, last := d.lastSeen(brief); seen {
		return backends.Diagnosis{Cause: backends.Lapsed, Last: last}, nil
	}
	found, err := d.findMistake(ctx)
	if err != nil && !d.byQuery && ctx.Err() == nil {
		d.byQuery = true
		found, err = d.findMistake(ctx)
	}
	if err == nil && !found.Cause.MayBeIdle() {
		// A server that will not look so far back leaves the mistake standing.
		if rows, _ := d.ask(ctx, aggregate(parser.GROUP, lastWithin(d.selector, spellingMemory))); len(rows) > 0 {
			return backends.Diagnosis{Cause: backends.Lapsed}, nil
		}
	}
	return found, err
}

func (d *diagnosis) lastSeen(ctx context.Context) (seen bool, last time.Time) {
	// The answer is the time if that can be had, or else 1.
	question := parser.Expr(aggregate(parser.GROUP, lastWithin(d.selector, lastSeenWindow)))
	if metricName(d.selector) != "" {
		times := call("max_over_time", subquery(call("timestamp", d.selector), lastSeenWindow, lastSeenStep))
		question = chain(parser.LOR, aggregate(parser.MAX, times), question)
	}
	rows, err := d.ask(ctx, question)
	if err != nil || len(rows) == 0 {
		return false, time.Time{}
	}
	if rows[0].value > 1 {
		last = d.refine(ctx, unixTime(rows[0].value))
	}
	return true, last
}

// refine finds the samples between the last step that saw a series and its stale marker.
func (d *diagnosis) refine(ctx context.Context, seen time.Time) time.Time {
	after := subquery(call("timestamp", d.selector), serverLookback, markerStep)
	after.Timestamp = new(seen.Add(serverLookback).UnixMilli())
	rows, _ := d.ask(ctx, aggregate(parser.MAX, call("max_over_time", after)))
	if len(rows) > 0 && unixTime(rows[0].value).After(seen) {
		return unixTime(rows[0].value)
	}
	return seen
}

func (d *diagnosis) findMistake(ctx context.Context) (backends.Diagnosis, error) {
	// Only a matcher that refuses the empty value can fail for want of a label.
	var metric, required []*labels.Matcher
	for _, m := range d.selector.LabelMatchers {
		switch {
		case matches(m, ""):
		case m.Name == nameLabel:
			metric = append(metric, m)
		case !slices.ContainsFunc(d.within, func(own *labels.Matcher) bool { return sameMatcher(m, own) }):
			required = append(required, m)
		}
	}
	if len(metric) == 0 {
		return d.absent("", "check its matchers"), nil
	}
	if names, err := d.values(ctx, nameLabel, metric); err != nil {
		return backends.Diagnosis{}, err
	} else if len(names) == 0 {
		return d.unknownMetric(ctx)
	}
	required = d.ownFirst(required)
	for _, find := range []func(context.Context, []*labels.Matcher, []*labels.Matcher) (*backends.Diagnosis, error){d.repairMatcher, d.unknownLabel} {
		if found, err := find(ctx, metric, required); err != nil {
			return backends.Diagnosis{}, err
		} else if found != nil {
			return *found, nil
		}
	}
	return d.unmatchedValue(ctx, metric, required), nil
}

func (d *diagnosis) absent(detail, fix string) backends.Diagnosis {
	return backends.Diagnosis{Cause: backends.Absent, Seen: describe(d.selector) + " matches nothing" + detail, Fix: fix}
}

func (d *diagnosis) unknownMetric(ctx context.Context) (backends.Diagnosis, error) {
	const fix = "check the name, and that its exporter is scraped"
	name := metricName(d.selector)
	if name == "" {
		return d.absent(": no metric has such a name", fix), nil
	}
	candidates, err := d.metricsLike(ctx, name)
	if err != nil {
		return backends.Diagnosis{}, err
	}
	if i := slices.IndexFunc(candidates, func(other string) bool { return message.IsMisspelling(name, other) }); i >= 0 {
		cause := backends.NearName
		if strings.EqualFold(name, candidates[i]) {
			cause = backends.OtherName
		}
		return backends.Diagnosis{
			Cause: cause,
			Seen:  fmt.Sprintf("there is no metric %s, but there is %s", message.Clip(name, 160), message.Clip(candidates[i], 160)),
			Fix:   "write the name that way",
		}, nil
	}
	return d.absent(": there is no metric of that name"+nearest(name, candidates), fix), nil
}

func (d *diagnosis) unknownLabel(ctx context.Context, metric, required []*labels.Matcher) (*backends.Diagnosis, error) {
	if len(required) == 0 {
		return nil, nil
	}
	names, err := d.labelNames(ctx, metric)
	if err != nil {
		return nil, err
	}
	for _, m := range required {
		// error_type!="" is how one selects by a label that only failures have.
		if slices.Contains(names, m.Name) || (wantsAnyValue(m) && nearest(m.Name, names) == "") {
			continue
		}
		// A query lists the names of a few series only, so make sure.
		if values, err := d.values(ctx, m.Name, metric); err != nil {
			return nil, err
		} else if len(values) > 0 {
			continue
		}
		has := "no labels at all"
		// Another namespace's labels may rule out a mistake, but are not shown.
		if own := d.query.ownMatchers(d.selector); len(own) > 0 && len(d.within) == 0 && !slices.Contains(own, m) {
			if names, err = d.labelNames(ctx, withMatchers(metric, own...)); err != nil {
				return nil, err
			}
			has = "no series in this namespace"
		}
		if len(names) > 0 {
			has = message.Clip(strings.Join(names, ", "), 200)
		}
		return &backends.Diagnosis{
			Cause: backends.OtherDimensions,
			Seen: fmt.Sprintf("%s has no label %s%s; it has %s",
				describe(&parser.VectorSelector{Name: d.selector.Name, LabelMatchers: metric}), m.Name, nearest(m.Name, names), has),
			Fix: "correct the label's name in the query or in the HPA's selector",
		}, nil
	}
	return nil, nil
}

// unmatchedValue adds the matchers one by one, and names the first that leaves nothing. That is how
// an idle error counter looks too, so it is no mistake, and a failure only costs the detail.
func (d *diagnosis) unmatchedValue(ctx context.Context, applied, required []*labels.Matcher) backends.Diagnosis {
	const fix = "check the matchers' values"
	for _, m := range required {
		values, err := d.values(ctx, m.Name, applied)
		if err != nil {
			break
		}
		if !matches(m, values...) {
			detail := ": no series has " + message.Clip(m.String(), 100)
			if m.Type == labels.MatchEqual && !d.query.holdsNamespace(m) {
				// A suggestion must fit all the other matchers.
				values, _ = d.values(ctx, m.Name, d.without(m))
				detail += nearest(m.Value, values)
			}
			return d.absent(detail, fix)
		}
		applied = withMatchers(applied, m)
	}
	return d.absent("", fix)
}

// without returns the selector's other matchers.
func (d *diagnosis) without(m *labels.Matcher) []*labels.Matcher {
	return slices.DeleteFunc(slices.Clone(d.selector.LabelMatchers), func(other *labels.Matcher) bool { return other == m })
}

// ownFirst puts the namespace first, so that nothing is learned of another.
func (d *diagnosis) ownFirst(matchers []*labels.Matcher) []*labels.Matcher {
	own := slices.DeleteFunc(slices.Clone(matchers), func(m *labels.Matcher) bool { return !d.query.holdsNamespace(m) })
	return withMatchers(own, matchers...)
}

func nearest(word string, candidates []string) string {
	const suggestions = 3
	near := message.Nearest(word, candidates, suggestions)
	if len(near) == 0 {
		return ""
	}
	for i, candidate := range near {
		near[i] = message.Quote(candidate)
	}
	return " (nearest: " + strings.Join(near, ", ") + ")"
}

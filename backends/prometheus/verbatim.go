package prometheus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/util/strutil"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
)

// verbatimTemplate is a metric whose queries are sent as written, so they may be in any dialect that
// quotes strings as PromQL does. Nothing is learned of the samples behind them.
type verbatimTemplate struct {
	// The checks are empty if the metric has none.
	value, validIf, zeroIf verbatimText
	always                 bool
	objectLabel            string
	traits                 backends.Traits
}

func compileVerbatim(spec Spec, zeroIf string, opts backends.Options) (backends.Template, []backends.Problem) {
	var c compiler
	if opts.Tenant != nil {
		c.problem("verbatim", "a team's query must be PromQL, so that it can be confined; remove the key, or ask the administrator to define the metric")
	}
	if len(spec.Filters) > 0 {
		c.problem("filters", `no matcher can be added to a verbatim query; write a placeholder instead, as in {code="<<code>>"}`)
	}
	if strings.TrimSpace(spec.Query) == "" {
		c.problem("query", queryRequired)
	}
	t := &verbatimTemplate{objectLabel: opts.ObjectLabel}
	switch zeroIf = strings.TrimSpace(zeroIf); {
	case strings.EqualFold(zeroIf, backends.Always):
		t.always, zeroIf = true, ""
	case strings.EqualFold(zeroIf, backends.LastWasZero):
		c.problem("zeroIf", lastWasZeroRefused)
	}
	split := func(key, source string) verbatimText {
		text, err := splitVerbatim(strings.TrimSpace(source))
		if err != nil {
			c.problem(key, "%v", err)
		}
		return text
	}
	t.value, t.validIf, t.zeroIf = split("query", spec.Query), split("validIf", spec.ValidIf), split("zeroIf", zeroIf)
	if len(c.problems) > 0 {
		return nil, c.problems
	}

	t.traits = backends.Traits{
		Text: strings.TrimSpace(spec.Query), Namespaced: t.value.namespaced, AgeUnknown: t.validIf.empty(),
		MaxAge: cmp.Or(opts.MaxAge, defaultMaxAge), CacheFor: defaultCacheFor,
	}
	for _, h := range slices.Concat(t.value.holes, t.validIf.holes, t.zeroIf.holes) {
		t.traits.Placeholders = append(t.traits.Placeholders, h.keys...)
	}
	slices.Sort(t.traits.Placeholders)
	t.traits.Placeholders = slices.Compact(t.traits.Placeholders)
	if t.traits.AgeUnknown {
		t.traits.Warnings = []string{"the age of a verbatim query's samples is unknown, so old or incomplete data would be served; add a validIf that shows they are fresh"}
	}
	return t, nil
}

// Traits implements backends.Template.
func (t *verbatimTemplate) Traits() backends.Traits { return t.traits }

// Resolve implements backends.Template.
func (t *verbatimTemplate) Resolve(request backends.Request) (backends.Query, error) {
	q, binding := &verbatimQuery{template: t}, backends.Bind(request)
	var errs [4]error
	q.value, errs[0] = t.value.fill(binding)
	q.validIf, errs[1] = t.validIf.fill(binding)
	q.zeroIf, errs[2] = t.zeroIf.fill(binding)
	_, errs[3] = binding.Rest(nil)
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, err
	}
	return q, nil
}

// verbatimText is a query, cut at the strings that hold placeholders.
type verbatimText struct {
	// around has the text before each hole, and that after the last.
	around []string
	holes  []hole
	// namespaced is true if there are braces, and each pair has a matcher that confines it.
	namespaced bool
}

// verbatimToken matches a string, a comment, a matcher's operator, or any other character that is no
// space. PromQL and MetricsQL disagree on whether a backslash escapes a backtick, so no string has that.
var verbatimToken = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` + "`(?:[^`\\\\]|\\\\[^`])*`" + `|#[^\n]*|\\.|[=!]~|!=|<<|\S`)

var matchTypes = map[string]labels.MatchType{"=": labels.MatchEqual, "!=": labels.MatchNotEqual, "=~": labels.MatchRegexp, "!~": labels.MatchNotRegexp}

func splitVerbatim(source string) (verbatimText, error) {
	if len(source) > maxQueryBytes {
		return verbatimText{}, fmt.Errorf(queryTooLong, len(source), maxQueryBytes)
	}
	if !strings.Contains(source, "<<") {
		return verbatimText{around: []string{source}}, nil
	}
	var (
		text               verbatimText
		previous           string
		inBraces, confined bool
		unconfined, copied int
	)
	for _, at := range verbatimToken.FindAllStringIndex(source, -1) {
		token := source[at[0]:at[1]]
		quoted := strings.ContainsAny(token[:1], "\"'`")
		switch {
		case token[0] == '#':
			continue
		case token == "{":
			inBraces, confined = true, false
		case token == "}" && !confined:
			inBraces, unconfined = false, unconfined+1
		case token == "}":
			inBraces, text.namespaced = false, true
		case token == "<<":
			return verbatimText{}, errors.New(placeholderRule)
		case quoted && len(token) == 1:
			return verbatimText{}, fmt.Errorf("the string that starts at byte %d does not end, so it is unclear where the placeholders stand", at[0]+1)
		case quoted && strings.Contains(token, "<<"):
			matchType, isValue := matchTypes[previous]
			if !isValue || !inBraces {
				return verbatimText{}, fmt.Errorf("%s holds <<, but %s", message.Clip(token, 80), placeholderRule)
			}
			h, err := verbatimHole(matchType, token)
			if err != nil {
				return verbatimText{}, err
			}
			text.around, text.holes, copied = append(text.around, source[copied:at[0]]), append(text.holes, h), at[1]
			confined = confined || confinesToNamespace(&h.matcher)
		}
		previous = token
	}
	text.around, text.namespaced = append(text.around, source[copied:]), text.namespaced && unconfined == 0
	return text, nil
}

func verbatimHole(matchType labels.MatchType, literal string) (hole, error) {
	value, err := strutil.Unquote(literal)
	if err != nil {
		return hole{}, fmt.Errorf("%s has an unknown escape; write a backslash as two", message.Clip(literal, 80))
	}
	h := hole{matcher: labels.Matcher{Type: matchType, Value: value}}
	if h.keys, err = backends.Placeholders(value); err != nil {
		return hole{}, err
	}
	if isRegexp(&h.matcher) && !placeholdersStandAlone(value, h.keys) {
		return hole{}, fmt.Errorf(placeholderEnclosed, message.Clip(literal, 120))
	}
	return h, nil
}

func (t verbatimText) empty() bool { return len(t.holes) == 0 && t.around[0] == "" }

// fill quotes each string anew, so that no value can end it.
func (t verbatimText) fill(binding *backends.Binding) (string, error) {
	filled := t.around[0]
	for i, h := range t.holes {
		value, err := h.fill(binding)
		if err != nil {
			return "", err
		}
		filled += strconv.Quote(value) + t.around[i+1]
	}
	return filled, nil
}

// verbatimQuery is a verbatimTemplate with one request's values.
type verbatimQuery struct {
	template               *verbatimTemplate
	value, validIf, zeroIf string
}

// Key implements backends.Query.
func (q *verbatimQuery) Key() string {
	t := q.template
	return fmt.Sprintf("verbatim %q %q %q %t %q %s", q.value, q.validIf, q.zeroIf, t.always, t.objectLabel, t.traits.MaxAge)
}

// String implements backends.Query.
func (q *verbatimQuery) String() string { return q.value }

// fetch makes a call for each check and then one for the value, all for the time of the first result.
// The checks come first since an empty value has no time, and must not be proved by a later moment.
func (q *verbatimQuery) fetch(ctx context.Context, c *client, at time.Time) (backends.Reading, error) {
	// There is nothing to audit, so no fetch could find out more.
	reading := backends.Reading{Sent: q.value, Audited: true, Shape: backends.Node{Op: backends.Opaque}}
	send := func(text string, lookback time.Duration) ([]row, error) {
		ctx, cancel := context.WithTimeout(ctx, c.timeout)
		defer cancel()
		rows, said, err := c.query(ctx, instantQuery{promQL: text, at: at, lookback: lookback})
		if at.IsZero() && len(rows) > 0 && rows[0].stamp > 0 {
			at = time.UnixMilli(int64(rows[0].stamp*1000 + 0.5))
		}
		reading.Partial, reading.Warnings = cmp.Or(reading.Partial, said.gap), append(reading.Warnings, said.advice...)
		return rows, err
	}
	check := func(key, text string, lookback time.Duration, objectLabel string) (*backends.Check, error) {
		if text == "" {
			return nil, nil
		}
		rows, err := send(text, lookback)
		if err != nil {
			return nil, backends.AsError(err).Observe("that was the call for " + key)
		}
		result := &backends.Check{Text: message.Clip(text, 200), Returned: len(rows) > 0, Shape: backends.Node{Op: backends.Opaque}}
		for _, r := range rows {
			if object := r.labels.Object(objectLabel); object != "" {
				if result.Objects == nil {
					result.Objects = map[string]bool{}
				}
				result.Objects[object] = true
			}
		}
		return result, nil
	}

	t := q.template
	var err error
	if reading.ValidIf, err = check("validIf", q.validIf, 0, ""); err != nil {
		return backends.Reading{Sent: q.validIf}, err
	}
	// A server that honours the lookback proves no zero from a sample older than maxAge.
	if reading.ZeroIf, err = check("zeroIf", q.zeroIf, t.traits.MaxAge, t.objectLabel); err != nil {
		return backends.Reading{Sent: q.zeroIf}, err
	}
	if t.always {
		reading.ZeroIf = &backends.Check{Always: true}
	}
	rows, err := send(q.value, 0)
	if err != nil {
		return backends.Reading{Sent: q.value}, err
	}
	reading.AsOf, reading.Series = cmp.Or(at, time.Now()).UTC(), make([]backends.Series, len(rows))
	for i, r := range rows {
		reading.Series[i] = backends.Series{Labels: r.labels.Sorted(), Value: r.value, Histogram: r.histogram}
	}
	return reading, nil
}

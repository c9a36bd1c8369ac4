package prometheus

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
	"golang.org/x/sync/singleflight"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/expiring"
)

// queryWindow takes the place of lastSeenWindow where a query must read all of a metric's series.
const queryWindow = time.Hour

// lookup lists the names and label values that a server has, for a diagnosis.
type lookup struct {
	client   *client
	names    *nameList
	at       time.Time
	confined bool
	// within keeps every question to one namespace, or is empty.
	within []*labels.Matcher
	// byQuery is true where the label APIs are missing, and for a team: some servers ignore match[].
	byQuery bool
}

func (l *lookup) index() *Index    { return &Index{client: l.client} }
func (l *lookup) since() time.Time { return l.at.Add(-lastSeenWindow) }

func (l *lookup) narrowed(matchers []*labels.Matcher) *parser.VectorSelector {
	return &parser.VectorSelector{LabelMatchers: withMatchers(matchers, l.within...)}
}

func (l *lookup) ask(ctx context.Context, e parser.Expr) ([]row, error) {
	rows, said, err := l.client.query(ctx, instantQuery{promQL: unparen(e).String(), at: l.at, confined: l.confined})
	if err == nil && said.gap != "" {
		return nil, backends.Errorf(backends.PartialResult, fixIncomplete, "%s", said.gap)
	}
	return rows, err
}

// values lists, in order, what a label is on the series that the matchers select.
func (l *lookup) values(ctx context.Context, label string, matchers []*labels.Matcher) ([]string, error) {
	if l.byQuery {
		return l.groups(ctx, label, lastWithin(l.narrowed(matchers), queryWindow))
	}
	return l.index().labelValues(ctx, label, l.narrowed(matchers).String(), l.since())
}

func (l *lookup) groups(ctx context.Context, label string, e parser.Expr) ([]string, error) {
	const most = 5000
	rows, err := l.ask(ctx, top(most, aggregate(parser.GROUP, e, label)))
	var values []string
	for _, r := range rows {
		if value := r.labels.Get(label); value != "" {
			values = append(values, value)
		}
	}
	slices.Sort(values)
	return values, err
}

func (l *lookup) labelNames(ctx context.Context, matchers []*labels.Matcher) ([]string, error) {
	if !l.byQuery {
		return l.index().LabelNames(ctx, l.narrowed(matchers).String(), l.since())
	}
	const sample = 100
	each := aggregate(parser.GROUP, lastWithin(l.narrowed(matchers), queryWindow), nameLabel)
	each.Without = true
	rows, err := l.ask(ctx, top(sample, each))
	var names []string
	for _, r := range rows {
		for _, label := range r.labels {
			names = append(names, label.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// metricsLike lists metrics among which are all that a name may be a misspelling of.
func (l *lookup) metricsLike(ctx context.Context, name string) ([]string, error) {
	if !l.byQuery {
		return l.names.get("", func() ([]string, error) { return l.index().MetricNames(ctx, "", l.since()) })
	}
	// A query for every name would read every series. One slip leaves a half of the name whole, but for
	// the letter next to the middle.
	loose := func(part []rune) string {
		return strings.NewReplacer("_", "[_:.]", ":", "[_:.]", `\.`, "[_:.]").Replace(regexp.QuoteMeta(string(part)))
	}
	letters := []rune(name)
	middle := len(letters) / 2
	half := &labels.Matcher{Type: labels.MatchRegexp, Name: nameLabel,
		Value: "(?i:" + loose(letters[:max(middle, 1)]) + ".*|.*" + loose(letters[min(middle+1, len(letters)-1):]) + ")"}
	names, err := l.groups(ctx, nameLabel, lastWithin(l.narrowed([]*labels.Matcher{half}), serverLookback))
	if isRefusal(err) && len(l.within) > 0 {
		// Some servers take no pattern for a name. One namespace's series are few enough to read.
		all := l.narrowed(nil)
		return l.names.get(all.String(), func() ([]string, error) { return l.groups(ctx, nameLabel, all) })
	}
	return names, err
}

// nameList keeps lists of metric names for a minute, as many diagnoses may want one at once.
type nameList struct {
	lists   *expiring.Table[[]string]
	flights singleflight.Group
}

func newNameList() *nameList {
	const maxLists = 100
	return &nameList{lists: expiring.NewTable[[]string](maxLists, nil)}
}

func (n *nameList) get(key string, list func() ([]string, error)) ([]string, error) {
	if names, found := n.lists.Get(key); found {
		return names, nil
	}
	names, err, _ := n.flights.Do(key, func() (any, error) {
		names, err := list()
		if err == nil {
			n.lists.Set(key, expiring.Share{}, time.Minute, names)
		}
		return names, err
	})
	return names.([]string), err
}

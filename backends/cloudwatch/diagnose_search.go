package cloudwatch

import (
	"context"
	"regexp"
	"strings"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
)

var (
	searchSchema = regexp.MustCompile(`^'\s*\{([^{}]+)\}`)
	searchName   = regexp.MustCompile(`\bMetricName\s*=\s*"([^"\\]+)"`)
	searchChoice = regexp.MustCompile(`\b(OR|NOT)\b`)
)

// searchedMetrics returns what a SEARCH or Metrics Insights query looks for, as far as it says plainly: a
// namespace, a name and, with a schema, dimension names. Without one, dimensions is nil.
func searchedMetrics(text string) (searched []metric) {
	ts := lex(text)
	if from := ts.index("FROM"); ts.is(0, "SELECT") && ts.is(2, "(") && ts.is(4, ")", "FROM") && from+1 < len(ts) {
		if !ts.is(from+1, "SCHEMA", "(") {
			return []metric{{namespace: unquote(ts[from+1].text), name: unquote(ts[3].text)}}
		}
		return []metric{metricOfSchema(text[ts[from+2].at+1:ts[ts.closing(from+2)].at], unquote(ts[3].text))}
	}
	for i, t := range ts {
		if !ts.is(i-2, "SEARCH", "(") || searchChoice.MatchString(t.text) {
			continue
		}
		if schema, name := searchSchema.FindStringSubmatch(t.text), searchName.FindStringSubmatch(t.text); schema != nil && name != nil {
			searched = append(searched, metricOfSchema(schema[1], name[1]))
		}
	}
	return searched
}

func metricOfSchema(schema, name string) metric {
	parts := strings.Split(schema, ",")
	target := metric{namespace: unquote(parts[0]), name: name, dimensions: backends.Labels{}}
	for _, part := range parts[1:] {
		target.dimensions = append(target.dimensions, backends.Label{Name: unquote(part)})
	}
	target.dimensions = target.dimensions.Sorted()
	return target
}

func unquote(text string) string { return strings.Trim(strings.TrimSpace(text), `"`) }

// diagnoseSearched returns the mistake in what an empty search looks for, or nil if it shows none.
func (sh *share) diagnoseSearched(ctx context.Context, target metric) (*backends.Diagnosis, error) {
	s := comparison{share: sh, wanted: target}
	if err := s.gatherName(ctx); err != nil {
		return nil, err
	}
	var schemas, namespaces []string
	for _, other := range s.known {
		switch {
		case other.namespace != target.namespace:
			if len(message.Nearest(target.namespace, []string{other.namespace}, 1)) > 0 {
				namespaces = append(namespaces, other.namespace)
			}
		case target.dimensions == nil || sameNames(other.dimensions, target.dimensions):
			return nil, nil
		default:
			schemas = append(schemas, dimensionNames(other.dimensions))
		}
	}
	switch {
	case len(schemas) > 0:
		return diagnosis(backends.OtherDimensions, "give the schema exactly the dimensions of one of them", "%s %s is not published with the dimensions %s, but with %s",
			target.namespace, target.name, dimensionNames(target.dimensions), firstFew(schemas)), nil
	case len(namespaces) > 0:
		return diagnosis(backends.OtherName, "correct the namespace", "%s is not published in %s, but in %s", target.name, target.namespace, firstFew(namespaces)), nil
	}
	return nil, nil
}

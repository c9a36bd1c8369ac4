package prometheusadapter

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/backends/prometheus"
)

// variables are what a rule's templates can use.
type variables struct {
	Series            string
	LabelMatchers     string
	LabelValuesByName map[string]string
	GroupBy           string
	GroupBySlice      []string
}

// anyName stands where prometheus-adapter lists the selected objects. The engine picks those out of the
// result, so one short query serves every workload of a namespace, whatever its size.
const anyName = ".+"

// scopeMatchers returns the terms that a request's namespace and object add to its selector.
func (m metric) scopeMatchers(request backends.Request) []backends.Requirement {
	var terms []backends.Requirement
	if m.namespaceLabel != "" && request.Namespace != "" {
		terms = append(terms, equals(m.namespaceLabel, request.Namespace))
	}
	switch {
	case m.label == "":
	case request.Name != "":
		terms = append(terms, equals(m.label, request.Name))
	default:
		terms = append(terms, backends.Requirement{Key: m.label, Operator: backends.Exists, Values: []string{anyName}})
	}
	return terms
}

func equals(key, value string) backends.Requirement {
	return backends.Requirement{Key: key, Operator: backends.Equals, Values: []string{value}}
}

func (m metric) variables(request backends.Request) (variables, error) {
	v := variables{Series: m.series, LabelValuesByName: map[string]string{}}
	if m.label != "" {
		v.GroupBy, v.GroupBySlice = m.label, []string{m.label}
	}
	var matchers []string
	for _, term := range slices.Concat(request.Selector, m.scopeMatchers(request)) {
		matcher, err := prometheus.Matcher(term)
		if err != nil {
			return variables{}, err
		}
		matchers = append(matchers, matcher.String())
		v.LabelValuesByName[term.Key] = strings.Join(term.Values, "|")
	}
	v.LabelMatchers = strings.Join(matchers, ",")
	return v, nil
}

// rendering is a rule's queries for one request.
type rendering struct {
	prometheus.Spec
	zeroIf string
	// value is the parsed Query, or nil if that is no PromQL.
	value parser.Expr
}

func (m metric) render(v variables) (rendering, error) {
	var (
		out  rendering
		errs [3]error
	)
	out.Query, errs[0] = execute(m.rule.value, v)
	out.ValidIf, errs[1] = execute(m.rule.validIf, v)
	out.zeroIf, errs[2] = execute(m.rule.zeroIf, v)
	if value, err := promQL.ParseExpr(out.Query); err == nil {
		out.value = value
	}
	// prometheus-adapter forgets a metric once its series is gone, and so does not go on serving
	// the 0 of "or vector(0)" through an outage. Here names are remembered, so a guard does that.
	if out.ValidIf == "" && needsNoSeries(out.value) {
		out.ValidIf = "count(" + m.seriesSelector() + ")"
	}
	return out, errors.Join(errs[:]...)
}

// seriesSelector is seriesQuery, narrowed to the metric's own series.
func (m metric) seriesSelector() string {
	others := slices.DeleteFunc(slices.Clone(m.rule.selector), func(matcher *labels.Matcher) bool { return matcher.Name == nameLabel })
	return selectorText(others, labels.MustNewMatcher(labels.MatchEqual, nameLabel, m.series))
}

// maxRendered stops a runaway template. It is above the backend's limit on a query, whose message
// is the more helpful.
const maxRendered = 64 << 10

type boundedText struct{ text []byte }

func (b *boundedText) Write(p []byte) (int, error) {
	if len(b.text)+len(p) > maxRendered {
		return 0, errors.New("the template's output is far too long for a query")
	}
	b.text = append(b.text, p...)
	return len(p), nil
}

// execute gives no text for a nil template.
func execute[T variables | schema.GroupResource](t *template.Template, data T) (string, error) {
	if t == nil {
		return "", nil
	}
	var out boundedText
	err := t.Execute(&out, data)
	return strings.TrimSpace(string(out.text)), err
}

// plainText is what can neither end a quoted string nor open a placeholder. Every label value and
// namespace fits it.
var plainText = regexp.MustCompile(`^[\w.:@-]*$`)

// requireText refuses a request that could change the structure of a query, wherever a template
// puts its words.
func requireText(request backends.Request) error {
	words := []string{request.Namespace, request.Name}
	for _, term := range request.Selector {
		words = append(words, term.Values...)
	}
	if i := slices.IndexFunc(words, func(word string) bool { return !plainText.MatchString(word) }); i >= 0 {
		return backends.Errorf(backends.BadSelector, "use letters, digits and _ . : @ - only",
			"%q cannot be put into a rule's template", message.Clip(words[i], 80))
	}
	return nil
}

// reaches reports whether the value that a key has in LabelValuesByName makes a difference to the query.
func (m metric) reaches(v variables, key string) bool {
	value, given := v.LabelValuesByName[key]
	if !given {
		return false
	}
	before, _ := execute(m.rule.value, v)
	v.LabelValuesByName[key] = "other" + value
	after, _ := execute(m.rule.value, v)
	v.LabelValuesByName[key] = value
	return before != after
}

// requireApplied refuses a selector that the query does not honour in full.
func (m metric) requireApplied(request backends.Request, v variables, value parser.Expr) error {
	for _, term := range request.Selector {
		// LabelValuesByName loses the operator, and has only the last term of each key.
		byValue := (term.Operator == backends.Equals || term.Operator == backends.In) &&
			v.LabelValuesByName[term.Key] == strings.Join(term.Values, "|") && m.reaches(v, term.Key)
		if !byValue && !selectsBy(value, term) {
			return backends.Errorf(backends.BadSelector,
				"remove it from the HPA's selector, or put <<.LabelMatchers>> into the rule's metricsQuery",
				"the selector has %q, which the rule for this metric does not apply", term)
		}
	}
	return nil
}

var quotedString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` + "`[^`]*`")

// keepText makes sure that a value which a template takes from LabelValuesByName stays plain text. It refuses
// one outside quotes whose hyphen would subtract, and escapes one in a regular expression.
func (m metric) keepText(request backends.Request, v variables, out *rendering) error {
	for _, term := range slices.Concat(request.Selector, m.scopeMatchers(request)) {
		if term.Operator == backends.Exists || !m.reaches(v, term.Key) {
			continue
		}
		for _, value := range term.Values {
			if strings.ContainsAny(value, "-@") && strings.Contains(quotedString.ReplaceAllString(out.Query, `""`), value) {
				return backends.Errorf(backends.BadSelector, "choose another value, or put it in quotes in the rule's metricsQuery",
					"%q would be read as PromQL where the rule puts it", value)
			}
			if out.value != nil && escapeInPatterns(out.value, value) {
				out.Query = out.value.String()
			}
		}
	}
	return nil
}

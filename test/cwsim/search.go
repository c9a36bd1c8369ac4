package cwsim

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

var searchToken = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|[{}(),=]|[^\s{}(),="]+`)

// filter chooses metrics.
type filter func(*series) bool

func both(a, b filter) filter { return func(s *series) bool { return a(s) && b(s) } }

// schema reads "namespace, dimension, ..." up to closing. It matches exactly these dimensions.
func schema(c *cursor, closing string) (filter, error) {
	namespace, names := unquote(c.next()), []string{}
	for c.take(",") {
		names = append(names, unquote(c.next()))
	}
	if !c.take(closing) {
		return nil, errors.New("invalid schema")
	}
	slices.Sort(names)
	return func(s *series) bool {
		return s.Namespace == namespace && slices.EqualFunc(s.dimensions, names, func(d dimension, name string) bool { return d.Name == name })
	}, nil
}

// visible returns the metrics that a filter finds.
func (in *interpreter) visible(selects filter) (found []*series) {
	for _, s := range in.sim.ordered {
		if s.in(in.region, in.account) && selects(s) && s.activeWithin(in.now, listedFor) {
			found = append(found, s)
		}
	}
	return found
}

func (in *interpreter) search(terms, statName string, period int64) (value, error) {
	c := &cursor{searchToken.FindAllString(terms, -1)}
	selects, err := anyOf(c)
	stat := parseStat(statName)
	if err != nil || c.peek() != "" || stat == nil || !validPeriod(period) || len(terms) > 1024 {
		return value{}, errors.Join(err, errors.New("invalid SEARCH"))
	}
	all := value{array: true}
	for _, s := range in.visible(selects) {
		var label []string
		for _, d := range s.dimensions {
			label = append(label, d.Value)
		}
		in.billed++
		all.lines = append(all.lines, line{strings.Join(append(label, s.Name), " "), s.Dimensions, period, aggregate(in.span, period, stat, s)})
	}
	return all, nil
}

func anyOf(c *cursor) (filter, error) {
	all, err := searchTerm(c)
	for err == nil && c.peek() != "" && c.peek() != ")" {
		var next filter
		if c.peek() == "OR" {
			c.next()
			next, err = anyOf(c)
			return func(s *series) bool { return all(s) || next(s) }, err
		}
		if c.peek() == "AND" {
			c.next()
		}
		next, err = searchTerm(c)
		all = both(all, next)
	}
	return all, err
}

func searchTerm(c *cursor) (filter, error) {
	switch token := c.next(); token {
	case "", ")", "}", ",", "=":
		return nil, errors.New("a search term is missing")
	case "{":
		return schema(c, "}")
	case "NOT":
		inner, err := searchTerm(c)
		return func(s *series) bool { return !inner(s) }, err
	case "(":
		inner, err := anyOf(c)
		if !c.take(")") {
			err = errors.New("a parenthesis is not closed")
		}
		return inner, err
	default:
		if c.take("=") {
			term := c.next()
			return func(s *series) bool { return termMatches(term, s.property(unquote(token))) }, nil
		}
		return func(s *series) bool {
			return termMatches(token, s.Namespace) || termMatches(token, s.Name) ||
				slices.ContainsFunc(s.dimensions, func(d dimension) bool { return termMatches(token, d.Name) || termMatches(token, d.Value) })
		}, nil
	}
}

func (s *series) property(name string) string {
	switch name {
	case "Namespace":
		return s.Namespace
	case "MetricName":
		return s.Name
	}
	return s.Dimensions[name]
}

// termMatches is exact only for a term in double quotes.
func termMatches(term, text string) bool {
	if quoted(term) {
		return unquote(term) == text
	}
	return strings.Contains(strings.ToLower(text), strings.ToLower(term))
}

package cloudwatch

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
)

// CloudWatch's own limits.
const (
	maxDimensions  = 30
	maxNameLength  = 255
	maxValueLength = 1024
)

// place is a key of the configuration, and the list that its problems go to.
type place struct {
	path     []string
	problems *[]backends.Problem
}

func newPlace() place { return place{problems: new([]backends.Problem)} }

func (p place) key(keys ...string) place {
	return place{path: slices.Concat(p.path, keys), problems: p.problems}
}

func (p place) problem(format string, args ...any) {
	*p.problems = append(*p.problems, backends.Problem{Path: p.path, Message: fmt.Sprintf(format, args...)})
}

func didYouMean(word string, candidates []string) string {
	if near := message.Nearest(word, candidates, 1); len(near) > 0 {
		return fmt.Sprintf(" (did you mean %s?)", near[0])
	}
	return ""
}

var (
	regionName = regexp.MustCompile(`^[a-z]{2,}(-[a-z]+)+-\d+$`)
	accountID  = regexp.MustCompile(`^\d{12}$`)
)

func checkRegion(at place, region string) {
	if region != "" && !regionName.MatchString(region) {
		at.key("region").problem("%s is not a region; write one such as eu-central-1", message.Quote(region))
	}
}

func checkAccount(at place, account string) {
	if account != "" && !accountID.MatchString(account) {
		at.key("accountId").problem("%s is not an account id; write its 12 digits", message.Quote(account))
	}
}

// checkName checks a text that CloudWatch takes literally.
func checkName(at place, what, name string) {
	switch {
	case strings.TrimSpace(name) == "":
		at.problem("%s is required", what)
	case strings.Contains(name, "<<"):
		at.problem("%s cannot hold a placeholder; they stand only in dimension values and in the quoted strings of an expression", what)
	case len(name) > maxNameLength || !printable(name):
		at.problem("%s must be at most %d printable characters", what, maxNameLength)
	}
}

func printable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

func checkDimensions(at place, dimensions backends.Labels) {
	switch {
	case dimensions == nil:
		at.problem("dimensions is required; list every dimension that the metric is published with, or write {} if it has none")
	case len(dimensions) > maxDimensions:
		at.problem("a metric has at most %d dimensions, not %d", maxDimensions, len(dimensions))
		return
	}
	for i, d := range dimensions {
		checkName(at, "a dimension's name", d.Name)
		_, err := backends.Placeholders(d.Value)
		switch {
		case slices.ContainsFunc(dimensions[:i], func(other backends.Label) bool { return other.Name == d.Name }):
			at.key(d.Name).problem("dimension %s is given twice", message.Quote(d.Name))
		case err != nil:
			at.key(d.Name).problem("%v", err)
		case strings.TrimSpace(d.Value) == "":
			at.key(d.Name).problem("dimension %s needs a value", message.Quote(d.Name))
		case len(d.Value) > maxValueLength || !printable(d.Value):
			at.key(d.Name).problem("the value of dimension %s must be at most %d printable characters", message.Quote(d.Name), maxValueLength)
		}
	}
}

func checkPeriod(at place, period time.Duration) {
	highResolution := []time.Duration{time.Second, 5 * time.Second, 10 * time.Second, 20 * time.Second, 30 * time.Second}
	if !slices.Contains(highResolution, period) && (period <= 0 || period%time.Minute != 0 || period > 24*time.Hour) {
		at.key("period").problem("%s is not a period; write whole minutes up to 1d, or 1s, 5s, 10s, 20s or 30s for a high-resolution metric", period)
	}
}

var units = func() (names []string) {
	for _, unit := range types.StandardUnit("").Values() {
		names = append(names, string(unit))
	}
	return names
}()

// spellUnit returns a unit as CloudWatch spells it.
func spellUnit(at place, unit string) string {
	if unit == "" {
		return ""
	}
	if i := slices.IndexFunc(units, func(u string) bool { return strings.EqualFold(u, unit) }); i >= 0 {
		return units[i]
	}
	at.key("unit").problem("%s is not a CloudWatch unit%s; write one such as Count, Percent, Seconds, Bytes, Count/Second or None",
		message.Quote(unit), didYouMean(unit, units))
	return ""
}

package cloudwatch

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/plumbline/plumbline/backends/message"
)

// The forms of a statistic:
// https://docs.aws.amazon.com/AmazonCloudWatch/latest/monitoring/Statistics-definitions.html
var (
	namedStats = []string{"SampleCount", "Sum", "Average", "Minimum", "Maximum", "IQM"}
	shortStat  = regexp.MustCompile(`^(?:p|tm|wm|tc|ts)(\d{1,3}(?:\.\d{1,10})?)$`)
	rangeStat  = regexp.MustCompile(`^(TM|WM|TC|TS|PR)\((?:(-?\d+(?:\.\d+)?)(%?))?:(?:(-?\d+(?:\.\d+)?)(%?))?\)$`)
)

// spellStat returns a statistic as CloudWatch spells it.
func spellStat(at place, stat string) string {
	if i := slices.IndexFunc(namedStats, func(s string) bool { return strings.EqualFold(s, stat) }); i >= 0 {
		return namedStats[i]
	}
	if match := shortStat.FindStringSubmatch(strings.ToLower(stat)); match != nil {
		if percent, _ := strconv.ParseFloat(match[1], 64); percent <= 100 {
			return match[0]
		}
	}
	if match := rangeStat.FindStringSubmatch(strings.ToUpper(strings.ReplaceAll(stat, " ", ""))); match != nil && validRange(match) {
		return match[0]
	}
	const forms = "write Sum, Average, Minimum, Maximum, SampleCount, IQM, a percentile such as p99, or a range such as TM(10%:90%)"
	if stat == "" {
		at.key("stat").problem("stat is required; %s", forms)
	} else {
		at.key("stat").problem("%s is not a statistic%s; %s", message.Quote(stat), didYouMean(stat, namedStats), forms)
	}
	return ""
}

// validRange takes a match of rangeStat. Its bounds must rise, and be both percentages or neither.
func validRange(match []string) bool {
	hasLow, hasHigh := match[2] != "", match[4] != ""
	low, _ := strconv.ParseFloat(match[2], 64)
	high, _ := strconv.ParseFloat(match[4], 64)
	if hasLow && hasHigh && (match[3] != match[5] || low >= high) {
		return false
	}
	if match[3] != "" || match[5] != "" {
		return match[1] != "PR" && min(low, high) >= 0 && max(low, high) <= 100
	}
	return hasLow || hasHigh
}

// grows reports whether a statistic can only rise while its period fills.
func grows(stat string) bool { return counts(stat) || stat == "Maximum" }

// counts reports whether a statistic adds up over its period.
func counts(stat string) bool {
	prefix := strings.ToLower(stat[:min(2, len(stat))])
	return stat == "Sum" || stat == "SampleCount" || prefix == "tc" || prefix == "ts"
}

// stat returns the statistic that a SEARCH or a Metrics Insights query reads, or "" if that is not known.
func (s selection) stat() string {
	switch ts := lex(s.text); {
	case ts.is(0, "SEARCH", "(") && len(ts) > 4:
		return spellStat(newPlace(), strings.Trim(ts[4].text, `'"`))
	case ts.is(0, "SELECT") && len(ts) > 1:
		return insightsStats[strings.ToUpper(ts[1].text)]
	}
	return ""
}

var insightsStats = map[string]string{"SUM": "Sum", "COUNT": "SampleCount", "MAX": "Maximum", "MIN": "Minimum", "AVG": "Average"}

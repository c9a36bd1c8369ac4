package cwsim

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// statistic sums up the samples of one period, of which there is at least one.
type statistic func(values []float64) (float64, bool)

var (
	shortStat = regexp.MustCompile(`^(p|tm|wm|tc|ts)(\d+(?:\.\d+)?)$`)
	rangeStat = regexp.MustCompile(`^(TM|WM|TC|TS|PR)\((-?[\d.]+%?)?:(-?[\d.]+%?)?\)$`)
)

func sum(values []float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}

func mean(values []float64) float64 { return sum(values) / float64(len(values)) }

func count(values []float64) float64 { return float64(len(values)) }

var plainStats = map[string]func([]float64) float64{
	"Sum": sum, "Average": mean, "SampleCount": count, "Minimum": slices.Min[[]float64], "Maximum": slices.Max[[]float64],
}

// parseStat returns nil for a name that CloudWatch refuses. Letter case matters.
func parseStat(name string) statistic {
	if plain, ok := plainStats[name]; ok {
		return func(values []float64) (float64, bool) { return plain(values), true }
	}
	if name == "IQM" {
		return trimmed("TM", "25%", "75%")
	}
	if match := rangeStat.FindStringSubmatch(name); match != nil {
		return trimmed(match[1], match[2], match[3])
	}
	match := shortStat.FindStringSubmatch(name)
	if match == nil {
		return nil
	}
	percent, _ := strconv.ParseFloat(match[2], 64)
	switch {
	case percent > 100:
		return nil
	case match[1] != "p":
		return trimmed(strings.ToUpper(match[1]), "", match[2]+"%")
	}
	return func(values []float64) (float64, bool) {
		slices.Sort(values)
		return values[max(int(math.Ceil(percent*count(values)/100))-1, 0)], values[0] >= 0
	}
}

// trimmed keeps the samples above one bound and up to another. Like percentiles, it has no value
// for a period with a negative sample.
func trimmed(kind, low, high string) statistic {
	return func(values []float64) (float64, bool) {
		slices.Sort(values)
		from, to := rank(values, low, 0), rank(values, high, len(values))
		kept := values[from:max(from, to)]
		switch {
		case values[0] < 0:
			return 0, false
		case kind == "TC":
			return count(kept), true
		case kind == "TS":
			return sum(kept), true
		case kind == "PR":
			return 100 * count(kept) / count(values), true
		case len(kept) == 0:
			return 0, false
		case kind == "WM":
			return (sum(kept) + float64(from)*kept[0] + float64(len(values)-to)*kept[len(kept)-1]) / count(values), true
		default:
			return mean(kept), true
		}
	}
}

// rank counts the sorted values up to a bound, which is a value or a percentage.
func rank(sorted []float64, bound string, unbounded int) int {
	if bound == "" {
		return unbounded
	}
	text, relative := strings.CutSuffix(bound, "%")
	limit, _ := strconv.ParseFloat(text, 64)
	if relative {
		return min(max(int(math.Round(limit*count(sorted)/100)), 0), len(sorted))
	}
	n, _ := slices.BinarySearch(sorted, math.Nextafter(limit, math.Inf(1)))
	return n
}

package doctor

import (
	"regexp"
	"slices"
	"strings"

	"github.com/plumbline/plumbline/backends/message"
)

// Only its name tells what kind of quantity a metric is. A name with a word from the first list is
// an amount of work, unless it also has one from the second: a level, which falls as pods are added.
var (
	amountWords = strings.Fields(`backlog connections depth hits items jobs lag messages pending qps queue
		queued requests rps sessions tasks throughput`)
	levelWords = strings.Fields(`age average avg busy cpu delay duration error errors factor fraction latency load max
		mean median memory millis milliseconds minutes ms oldest pct percent percentage percentile pressure quantile
		ratio saturation score sec seconds secs time usage util utilisation utilization wait`)

	// wordPattern splits snake_case, kebab-case, CamelCase and SQSQueue alike.
	wordPattern = regexp.MustCompile(`[A-Z]?[a-z]+[0-9]*|[A-Z][0-9]+|[A-Z]{2,}\b`)
	// perSecond matches a rate, which is still an amount. Any other "per" divides it among pods or targets.
	perSecond  = regexp.MustCompile(`\bper (second|sec|s|minute|min)\b`)
	percentile = regexp.MustCompile(`^p[0-9]+$`)
)

// isAmount reports whether a metric's name marks it as an amount of work to share among pods.
func isAmount(name string) bool {
	text := strings.ToLower(strings.Join(wordPattern.FindAllString(strings.ReplaceAll(name, "_", " "), -1), " "))
	words := strings.Fields(perSecond.ReplaceAllString(text, "throughput"))
	return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(amountWords, word) }) &&
		!slices.ContainsFunc(words, func(word string) bool {
			return word == "per" || slices.Contains(levelWords, word) || percentile.MatchString(word)
		})
}

// checkValueTarget finds a total under a Value target. That is a guess from its name, so it is only a warning
// unless the HPA is multiplying the replicas now.
func (c *checker) checkValueTarget(m metric, r reading) {
	if !m.hasValueTarget() || !isAmount(m.Name) {
		return
	}
	const fix = "use type: AverageValue, with averageValue set to what one pod can handle"
	if r.Replicas != nil && !c.atZero() && *r.Replicas > c.target.Replicas {
		c.problem(valueTarget, fix,
			"by its name this is a total, but its target is a Value: each sync multiplies the replicas by %s/%s, however many there already are",
			message.Number(*r.Value), message.Number(r.Target))
		return
	}
	c.warning(valueTarget, fix,
		"by its name this is a total, but its target is a Value: replicas will swing between the bounds and not follow the load")
}

package replay

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/plumbline/plumbline/backends"
)

// podSuffix is what follows a workload's name in those of its pods: an ordinal or a random word, which
// in a Deployment comes after a hash. A hash has a digit or no vowel, unlike the word of a sibling such
// as "web-agent".
var podSuffix = regexp.MustCompile(`^-(([a-z0-9]*[0-9][a-z0-9]*|[^aeiou-]+)-[a-z0-9]{5}|[a-z0-9]+)$`)

// belongsTo reports whether a pod is a workload's. History keeps no pod's labels, so it goes by the name.
func belongsTo(pod, workload string) bool {
	// Kubernetes cuts a generated name to 58 characters before it adds five.
	const longest, kept = 63, 58
	if len(pod) == longest && len(workload) >= kept {
		return strings.HasPrefix(pod, workload[:kept])
	}
	suffix, ok := strings.CutPrefix(pod, workload)
	return ok && podSuffix.MatchString(suffix)
}

// podsIn returns the pods that a workload had at the time of a reading: those that reported, or whose
// scrape failed. A deleted pod is not among them, although a range still gives it a value.
//
// If none is known to have run, it returns what the reading has of the workload, for the verdict to say why.
func podsIn(reading backends.Reading, label, workload string) []string {
	running, named := map[string]bool{}, map[string]bool{}
	add := func(pod string, runs bool) {
		if belongsTo(pod, workload) {
			if named[pod] = true; runs {
				running[pod] = true
			}
		}
	}
	perPod := false
	for _, input := range reading.Inputs {
		for pod, samples := range input.Samples {
			add(pod, samples.Live > 0 || len(samples.Down) > 0)
		}
		perPod = perPod || (input.PerObject && input.Role == backends.InValue)
	}
	for _, series := range reading.Series {
		add(series.Labels.Object(label), !perPod)
	}
	switch {
	case len(running) > 0:
		return slices.Sorted(maps.Keys(running))
	case len(named) > 0:
		return slices.Sorted(maps.Keys(named))
	}
	return []string{"the pods of " + workload}
}

package prometheusadapter

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/file"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
	"github.com/plumbline/plumbline/config/manifest"
)

// Chart is a release of prometheus-adapter's Helm chart, with the chart's defaults applied.
type Chart struct {
	// Values are as written. They are nil if none can be read.
	Values *yaml.Node
	// Sections are those of the chart's ConfigMap. With Existing they only choose the APIs to register.
	Sections []file.Section
	// Existing names the ConfigMap that has the rules in their place.
	Existing string
	// Flags have no URL if the values do not tell it, and Unaddressed then says why.
	Flags       Flags
	Unaddressed []config.Problem
	// OtherArgs are the extraArguments that are not among Flags.
	OtherArgs []string
	Problems  []config.Problem
	// Escaped is true if names were written as $${1}. Sections have them as ${1}.
	Escaped bool
}

// chartValues are those that decide what the adapter answers.
type chartValues struct {
	Prometheus struct {
		URL  string `yaml:"url"`
		Port string `yaml:"port"`
		Path string `yaml:"path"`
	} `yaml:"prometheus"`
	RelistInterval string     `yaml:"metricsRelistInterval"`
	ExtraArguments []string   `yaml:"extraArguments"`
	Rules          chartRules `yaml:"rules"`
}

type chartRules struct {
	Default  bool       `yaml:"default"`
	Custom   *yaml.Node `yaml:"custom"`
	External *yaml.Node `yaml:"external"`
	Resource *yaml.Node `yaml:"resource"`
	Existing string     `yaml:"existing"`
}

// Charts returns the releases of the chart in an object, also as the dependency of another chart.
func Charts(object manifest.Object) (charts []Chart) {
	const deepestDependency = 2
	releases := object.Releases()
	for range deepestDependency + 1 {
		var below []manifest.Release
		for _, release := range releases {
			// A parent chart often has the name of the chart that it wraps.
			subcharts := release.Subcharts()
			if isChart(release) && (hasChartRules(release) || !slices.ContainsFunc(subcharts, isChart)) {
				charts = append(charts, readChart(object.Origin, release))
			} else if !IsNative(release.Values) {
				below = append(below, subcharts...)
			}
		}
		releases = below
	}
	return charts
}

var chartName = regexp.MustCompile(`(?i)(^|-)prometheus[-_]?adapter$`)

// isChart goes by the chart's name, or by keys that other charts' values do not have.
func isChart(r manifest.Release) bool {
	switch {
	case chartName.MatchString(r.Chart):
		return true
	case r.Values == nil || IsNative(r.Values):
		return false
	}
	hasURL, rules := strictyaml.Text(r.Values, "prometheus", "url") != "", strictyaml.Find(r.Values, customKey)
	if r.Chart == "" {
		return hasChartRules(r) || hasURL && strictyaml.IsEmpty(rules) && strictyaml.Find(r.Values, externalKey) == nil
	}
	holdsRule := func(key string) bool {
		list := strictyaml.Find(rules, key)
		return list != nil && slices.ContainsFunc(list.Content, func(rule *yaml.Node) bool { return strictyaml.Find(rule, "seriesQuery") != nil })
	}
	return hasChartRules(r) && (hasURL || holdsRule("custom") || holdsRule("external") || strictyaml.Find(rules, "resource", "cpu") != nil)
}

func hasChartRules(r manifest.Release) bool {
	return r.Values != nil && slices.ContainsFunc([]string{"default", "custom", "external", "resource", "existing"}, func(key string) bool {
		return strictyaml.Find(r.Values, customKey, key) != nil
	})
}

// IsNative reports whether a document, which may be nil, is in Plumbline's own format.
func IsNative(root *yaml.Node) bool {
	return root != nil && (strictyaml.Text(root, "apiVersion") == config.APIVersion ||
		slices.ContainsFunc([]string{"backends", "metrics"}, func(key string) bool {
			list := strictyaml.Find(root, key)
			return list != nil && list.Kind == yaml.SequenceNode
		}))
}

func readChart(origin string, release manifest.Release) Chart {
	c := Chart{Values: release.Values, Problems: slices.Clone(release.Gaps)}
	if c.Values == nil {
		return c
	}
	values := chartValues{RelistInterval: "1m", Rules: chartRules{Default: true}}
	values.Prometheus.URL, values.Prometheus.Port = "http://prometheus.default.svc", "9090"
	problems := strictyaml.DecodeKnown(c.Values, &values)
	// To Helm, a key without a value removes the default.
	if port := strictyaml.Find(c.Values, "prometheus", "port"); port != nil && strictyaml.IsEmpty(port) {
		values.Prometheus.Port = ""
	}
	if rules := strictyaml.Find(c.Values, customKey); !strictyaml.IsEmpty(rules) && len(problems) == 0 {
		// To a template, any text is true, even "false".
		if given := strictyaml.Find(rules, "default"); given != nil {
			values.Rules.Default = !strictyaml.IsEmpty(given) && (values.Rules.Default || given.Style != 0)
		}
		// The chart passes over a misspelled key, and with it over rules that are meant to be served.
		problems = strictyaml.Decode(rules, new(chartRules))
		for i, problem := range problems {
			problems[i].Path = slices.Concat([]string{customKey}, problem.Path)
		}
	}
	c.Problems, c.Existing = append(c.Problems, config.ProblemsIn(origin, problems...)...), values.Rules.Existing

	line := strictyaml.LinesOf(c.Values).Line
	add := func(key, written string, node *yaml.Node) {
		if !strictyaml.IsEmpty(node) {
			c.Escaped = unescapeNames(node) || c.Escaped
			c.Sections = append(c.Sections, file.Section{Origin: origin, Key: key, Line: line(customKey, written), Node: node})
		}
	}
	if values.Rules.Default {
		add(customKey, "default", defaultRules(line(customKey, "default")))
	}
	add(customKey, "custom", values.Rules.Custom)
	add(externalKey, "external", values.Rules.External)
	add(resourceKey, "resource", values.Rules.Resource)
	c.readArgs(manifest.Object{Origin: origin, Root: c.Values}, values)
	return c
}

func (c *Chart) readArgs(at manifest.Object, values chartValues) {
	address := values.Prometheus.URL
	if port := values.Prometheus.Port; port != "" && port != "0" {
		address += ":" + port
	}
	var err error
	c.Flags, c.OtherArgs, err = ParseArgs(append([]string{
		"--prometheus-url=" + address + values.Prometheus.Path, "--metrics-relist-interval=" + values.RelistInterval,
	}, values.ExtraArguments...))
	if err == nil {
		_, err = c.Flags.Backend()
	}
	switch {
	case strings.Contains(c.Flags.URL, "{{") || strings.Contains(c.Flags.URL, "${"):
		c.Flags.URL = ""
		c.Unaddressed = append(c.Unaddressed, at.Problem("is a template, which is not run; write the address there, or give --prometheus-url", "prometheus", "url"))
	case err != nil:
		c.Flags = Flags{}
		c.Problems = append(c.Problems, at.Problem(fmt.Sprintf("the chart joins url, port and path, adds extraArguments, and gets flags that do not work: %v", err), "prometheus"))
	}
}

// ParseArgs reads the arguments of prometheus-adapter's container, and returns those that are not among Flags.
func ParseArgs(args []string) (flags Flags, others []string, err error) {
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.AddFlags(set)
	for i := 0; i < len(args); i++ {
		name, value, joined := strings.Cut(strings.TrimPrefix(args[i], "--"), "=")
		flag := set.Lookup(name)
		if flag == nil {
			others = append(others, args[i])
			continue
		}
		if value = cmp.Or(value, flag.NoOptDefVal); !joined && value == "" && i+1 < len(args) {
			i++
			value = args[i]
		}
		// The flag's own error would repeat the value, which may be a secret.
		if flag.Value.Set(value) != nil {
			return flags, others, fmt.Errorf("--%s needs a %s", name, flag.Value.Type())
		}
	}
	return flags, others, nil
}

// readCharts takes the chart's values out of a file, and gives what the chart would have made of them.
// The flags' backend wins over that of the values, whose address often works only in the cluster.
func (s *Source) readCharts(objects []manifest.Object) (found file.Found) {
	for _, object := range objects {
		charts := Charts(object)
		if charts == nil {
			found.Others = append(found.Others, object)
		}
		for _, chart := range charts {
			problems := &found.Content.Problems
			if found.Any {
				*problems = append(*problems, object.Problem("this is a second release of prometheus-adapter; give each its own file"))
				continue
			}
			found.Any, *problems = true, chart.Problems
			if chart.Existing == "" {
				found.Sections = chart.Sections
			} else if !slices.ContainsFunc(objects, chart.Reads) {
				*problems = append(*problems, manifest.Object{Origin: object.Origin, Root: chart.Values}.Problem(
					"the rules are in the ConfigMap "+message.Quote(chart.Existing)+"; add its manifest to this file, after a line of ---", customKey, "existing"))
			}
			if backend, _ := chart.Flags.Backend(); backend != nil && s.flags.URL == "" {
				found.Content.Backends = []config.BackendDeclaration{{Spec: *backend, Place: config.Place{Origin: object.Origin}, Rank: config.Imported}}
			}
		}
	}
	return found
}

// Reads reports whether an object is the ConfigMap that rules.existing names.
func (c Chart) Reads(object manifest.Object) bool {
	return c.Existing != "" && object.Kind == "ConfigMap" && object.Name == c.Existing
}

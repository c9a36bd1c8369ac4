package prometheusadapter

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/file"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
)

// usageSource is the name in the store of the definitions behind metrics.k8s.io.
const usageSource = "metrics.k8s.io"

// resourceRulesSpec is the section resourceRules as written. Every key is optional.
type resourceRulesSpec struct {
	CPU    resourceRuleSpec  `yaml:"cpu"`
	Memory resourceRuleSpec  `yaml:"memory"`
	Window backends.Duration `yaml:"window"`

	// The rest is Plumbline's own, and means what it does in a metric.
	Backend     string             `yaml:"backend"`
	MaxAge      *backends.Duration `yaml:"maxAge"`
	CacheFor    *backends.Duration `yaml:"cacheFor"`
	MinCoverage *float64           `yaml:"minCoverage"`
}

type resourceRuleSpec struct {
	ContainerQuery string        `yaml:"containerQuery"`
	NodeQuery      string        `yaml:"nodeQuery"`
	ContainerLabel string        `yaml:"containerLabel"`
	Resources      resourcesSpec `yaml:"resources"`
}

// cAdvisorQueries read kubelet's usual series, where resourceRules has no query.
//
// A container has a second series while two jobs scrape its kubelet, and for minutes after it has
// restarted, so they take the max and not the sum. irate is right from a container's second sample on.
var cAdvisorQueries = map[config.Identity]string{
	{Resource: config.PodUsage, Name: config.CPU}:     `max by (<<.GroupBy>>) (irate(container_cpu_usage_seconds_total{<<.LabelMatchers>>,container!="",container!="POD"}[3m]))`,
	{Resource: config.PodUsage, Name: config.Memory}:  `max by (<<.GroupBy>>) (container_memory_working_set_bytes{<<.LabelMatchers>>,container!="",container!="POD"})`,
	{Resource: config.NodeUsage, Name: config.CPU}:    `max by (<<.GroupBy>>) (irate(container_cpu_usage_seconds_total{<<.LabelMatchers>>,id="/"}[3m]))`,
	{Resource: config.NodeUsage, Name: config.Memory}: `max by (<<.GroupBy>>) (container_memory_working_set_bytes{<<.LabelMatchers>>,id="/"})`,
}

// HasResourceRules reports whether the file, as last loaded, has any.
func (s *Source) HasResourceRules() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.resourceRules != nil
}

// RequireUsage keeps the definitions behind metrics.k8s.io in the store, also while the file has no
// resourceRules.
func (s *Source) RequireUsage() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.usageRequired = true
	s.publishUsage()
}

// receiveResourceRules takes the last section of that name, or notes that there is none. Its caller holds mu.
func (s *Source) receiveResourceRules(sections []file.Section) {
	had := s.resourceRules != nil
	s.resourceRules = nil
	for _, section := range sections {
		if section.Key == resourceKey && !isEmpty(section.Node) {
			s.resourceRules = &section
		}
	}
	if had || s.resourceRules != nil {
		s.publishUsage()
	}
}

// publishUsage needs mu held.
func (s *Source) publishUsage() {
	var content config.Content
	if s.resourceRules != nil || s.usageRequired {
		content = readResourceRules(s.resourceRules)
	}
	for i := range content.Metrics {
		spec := &content.Metrics[i].Spec
		spec.Backend = s.backendName(spec.Backend)
	}
	s.store.Set(usageSource, "", content)
}

// resourceRules is the section as far as it could be read.
type resourceRules struct {
	spec  resourceRulesSpec
	place config.Place
	// unread are the decoder's problems, which fault all four metrics.
	unread []config.Problem
}

// readResourceRules declares the four metrics of metrics.k8s.io. The section is nil if there is none.
func readResourceRules(section *file.Section) config.Content {
	rules := resourceRules{place: config.Place{Origin: "kubelet's cAdvisor series"}}
	if section != nil {
		rules.place = config.Place{Origin: section.Origin, Lines: strictyaml.LinesOf(section.Node)}
		for _, problem := range strictyaml.Decode(section.Node, &rules.spec) {
			problem.Path = slices.Concat([]string{resourceKey}, problem.Path)
			rules.unread = append(rules.unread, config.ProblemsIn(section.Origin, problem)...)
		}
	}
	content := config.Content{Problems: rules.unread}
	for _, resource := range []string{config.PodUsage, config.NodeUsage} {
		for _, name := range []string{config.CPU, config.Memory} {
			declaration, problem := rules.declare(config.Identity{Resource: resource, Name: name})
			content.Metrics = append(content.Metrics, declaration)
			if problem != nil && !slices.ContainsFunc(content.Problems, problem.Equal) {
				content.Problems = append(content.Problems, *problem)
			}
		}
	}
	return content
}

// declare returns one of the four metrics. With a problem, it answers InvalidConfig.
func (r resourceRules) declare(id config.Identity) (config.Declaration, *config.Problem) {
	query, problem := r.query(id)
	window := time.Duration(r.spec.Window)
	if len(r.unread) > 0 {
		problem = &r.unread[0]
	}
	if problem == nil {
		window = cmp.Or(query.longestRange, window)
	}
	return config.Declaration{
		Spec: config.MetricSpec{
			Name: id.Name, Backend: r.spec.Backend, Object: &config.Object{Resource: id.Resource, Label: strings.Join(query.groupBy, ",")},
			// A query that does not aggregate has a second series for a container that restarted.
			Policy: config.Policy{Reduce: config.Max, MaxAge: r.spec.MaxAge, CacheFor: r.spec.CacheFor, MinCoverage: r.spec.MinCoverage},
		},
		Rank: config.Imported, Place: r.place,
		Import: &config.Import{
			Kind: backendKind, Digest: fmt.Sprint(query.text, problem), Window: window,
			Compile: func(options backends.Options) (backends.Template, []backends.Problem) {
				return newUsageTemplate(query, problem, options), nil
			},
		},
	}, problem
}

func (r resourceRules) query(id config.Identity) (usageQuery, *config.Problem) {
	block := r.spec.CPU
	if id.Name == config.Memory {
		block = r.spec.Memory
	}
	problemAt := func(err error, keys ...string) *config.Problem {
		keys = slices.Concat([]string{id.Name}, keys)
		return &config.ProblemsIn(r.place.Origin, config.Problem{
			Line: r.place.Line(keys...), Path: slices.Concat([]string{resourceKey}, keys), Message: err.Error(),
		})[0]
	}
	labels, labelsErr := block.Resources.labels()
	key, query := "nodeQuery", usageQuery{text: block.NodeQuery, groupBy: []string{labels("node")}}
	if id.Resource == config.PodUsage {
		key, query = "containerQuery", usageQuery{
			text: block.ContainerQuery, groupBy: []string{labels("namespace"), labels("pod"), cmp.Or(block.ContainerLabel, "container")},
		}
	}
	query.text = cmp.Or(strings.TrimSpace(query.text), cAdvisorQueries[id])
	if labelsErr != nil {
		return query, problemAt(labelsErr, "resources", "template")
	}
	if err := query.parse(key); err != nil {
		return query, problemAt(err, key)
	}
	return query, nil
}

// labels returns what gives the label for a core resource in the singular. If none is mapped to it,
// that is the word itself.
func (spec resourcesSpec) labels() (func(singular string) string, error) {
	r := &rule{spec: ruleSpec{Resources: spec}, overridden: slices.Sorted(maps.Keys(spec.Overrides))}
	var err error
	if spec.Template != "" {
		if r.label, err = newTemplate("template", spec.Template); err == nil {
			_, err = r.labelFor(builtIn[0])
		}
	}
	mapped := r.labelling(builtIn)
	return func(singular string) string {
		if labels := mapped[singular+"s"]; labels != nil {
			return labels[0]
		}
		return singular
	}, err
}

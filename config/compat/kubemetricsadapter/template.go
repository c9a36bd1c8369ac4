package kubemetricsadapter

import (
	"fmt"
	"slices"
	"strings"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/prometheus"
)

// switchboard is the template of one metric name. It gives each question the query of the HPA that
// asks it, and a faulty query fails only that question.
type switchboard struct {
	resolvers map[question]resolver
	// example is a question that has an answer.
	example question
	traits  backends.Traits
}

type resolver func(backends.Request) (backends.Query, error)

func compile(routes []route, options backends.Options, count counter) (backends.Template, []backends.Problem) {
	s := &switchboard{resolvers: map[question]resolver{}, example: routes[0].question}
	var texts []string
	for _, r := range routes {
		template, problem := r.compile(options)
		if problem != "" && len(routes) == 1 {
			return nil, []backends.Problem{{Message: problem}}
		}
		if problem != "" {
			failure := backends.Errorf(backends.InvalidConfig, "correct the HPA's annotations", "%s: %s", r.origin(), problem)
			s.resolvers[r.question] = func(backends.Request) (backends.Query, error) { return nil, failure }
			s.traits.Warnings = append(s.traits.Warnings, r.origin()+" gets InvalidConfig: "+problem)
			continue
		}
		traits := template.Traits()
		s.traits.MaxAge, s.traits.CacheFor = traits.MaxAge, traits.CacheFor
		s.traits.Warnings, texts = append(s.traits.Warnings, traits.Warnings...), append(texts, traits.Text)
		resolve := template.Resolve
		if r.PerReplica {
			resolve = perReplica(r, options, count)
		}
		if r.away {
			resolve = via(r.backend.Name, resolve)
		}
		s.resolvers[r.question] = resolve
	}
	s.traits.Text = strings.Join(texts, "\n")
	s.traits.Warnings = slices.Compact(slices.Sorted(slices.Values(s.traits.Warnings)))
	return s, nil
}

func (r route) compile(options backends.Options) (template backends.Template, problem string) {
	if r.Problem != "" {
		return nil, r.Problem
	}
	template, problems := prometheus.Compile(prometheus.Spec{Query: r.PromQL}, "", options)
	if len(problems) > 0 {
		return nil, "query: " + problems[0].Message
	}
	return template, ""
}

// Traits implements backends.Template.
func (s *switchboard) Traits() backends.Traits { return s.traits }

// Resolve implements backends.Template. The selector is used up in choosing the query.
func (s *switchboard) Resolve(request backends.Request) (backends.Query, error) {
	question := asked(request)
	resolve, known := s.resolvers[question]
	if !known {
		return nil, backends.Errorf(backends.BadSelector,
			fmt.Sprintf("add the annotation with its query to the HPA, or ask as another does, with %s", s.example),
			"no HPA's annotations describe this metric for %s", question)
	}
	request.Selector = nil
	return resolve(request)
}

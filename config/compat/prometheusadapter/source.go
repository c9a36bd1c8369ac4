package prometheusadapter

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"k8s.io/utils/lru"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/file"
)

// The names in the store. Discovery has one of its own, which counts as loaded only once Prometheus
// has answered. Nothing awaits it, since readiness must not depend on a backend.
const (
	flagsSource     = "--prometheus-url"
	rulesSource     = "prometheus-adapter rules"
	discoverySource = "discovery of prometheus-adapter rules"
)

// Source keeps the metrics of a file's rules in a store. Without rules, it is not in the store's status.
type Source struct {
	store    *config.Store
	flags    Flags
	env      backends.Env
	resolved *lru.Cache
	// reloaded is signalled once new rules are in force, with the backends of their file.
	reloaded chan struct{}

	mu    sync.Mutex
	rules []*rule
	// written holds the problems found in reading the rules, before any discovery.
	written []config.Problem
	// kinds are those in force, and listed those that the cluster named in the latest round.
	kinds, listed kinds
	listings      map[search]*listing
	failures      map[search]*backends.Error
	// delivered is true once discovery counts as loaded.
	delivered bool
	// metrics and problems are what the store has.
	metrics  []metric
	problems []config.Problem
	// resourceRules is nil if the file has none. With usageRequired, cAdvisor's series then stand in.
	resourceRules *file.Section
	usageRequired bool
}

// New puts the flags' backend in the store, if they name one. Discovery reaches its server through env.
func New(store *config.Store, flags Flags, env backends.Env) (*Source, error) {
	if flags.RelistInterval < 0 || flags.MaxAge < 0 {
		return nil, errors.New("--metrics-relist-interval and --metrics-max-age cannot be negative")
	}
	backend, err := flags.Backend()
	if err != nil {
		return nil, err
	}
	if backend != nil {
		store.Set(flagsSource, "", config.Content{Backends: []config.BackendDeclaration{
			{Spec: *backend, Place: config.Place{Origin: flagsSource}, Rank: config.Imported},
		}})
	}
	flags.RelistInterval = cmp.Or(flags.RelistInterval, defaultRelistInterval)
	flags.MaxAge = cmp.Or(flags.MaxAge, flags.RelistInterval)
	return &Source{
		store: store, flags: flags, env: env, resolved: lru.New(maxResolved), reloaded: make(chan struct{}, 1),
		kinds: builtIn, listings: map[search]*listing{}, failures: map[search]*backends.Error{},
	}, nil
}

// ReadRules is the option that makes a file hand its rules to the source, also those in the chart's values.
func (s *Source) ReadRules() file.Option { return file.With(s.format()) }

func (s *Source) format() file.Format {
	return file.Format{Keys: []string{customKey, externalKey, resourceKey}, Extract: s.readCharts, Receive: s.receive, InForce: func() {
		select {
		case s.reloaded <- struct{}{}:
		default:
		}
	}}
}

// receive puts new rules in force at once, with the names that are already known for them.
func (s *Source) receive(sections []file.Section) {
	rules, problems := read(sections)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case len(s.rules) == 0 && len(rules) > 0:
		s.store.Fail(discoverySource, nil) // It is now listed, as not yet loaded.
	case len(s.rules) > 0 && len(rules) == 0:
		s.store.Set(discoverySource, "", config.Content{})
	}
	s.rules, s.written = rules, problems
	searches := map[search]bool{}
	for _, r := range rules {
		searches[r.search] = true
	}
	maps.DeleteFunc(s.listings, func(key search, _ *listing) bool { return !searches[key] })
	maps.DeleteFunc(s.failures, func(key search, _ *backends.Error) bool { return !searches[key] })
	s.publish()
	s.receiveResourceRules(sections)
}

// publish hands the store what the rules give now, and reports whether that has changed. Its caller holds mu.
func (s *Source) publish() bool {
	metrics, problems := expand(s.rules, s.listings, s.kinds)
	problems = slices.Concat(s.written, problems, s.failureProblems())
	if slices.Equal(metrics, s.metrics) && slices.EqualFunc(problems, s.problems, config.Problem.Equal) {
		return false
	}
	s.metrics, s.problems = metrics, problems
	content := config.Content{Metrics: make([]config.Declaration, len(metrics)), Problems: problems}
	for i, m := range metrics {
		content.Metrics[i] = m.declare(s.resolved)
		content.Metrics[i].Spec.Backend = s.backendName(m.rule.spec.Backend)
	}
	s.store.Set(rulesSource, "", content)
	return true
}

// failureProblems reports each cause once, at the first rule that it holds up. Its caller holds mu.
func (s *Source) failureProblems() []config.Problem {
	var causes []backends.Error
	held := map[backends.Error][]*rule{}
	for _, r := range s.rules {
		if failure := s.failures[r.search]; failure != nil {
			if held[*failure] == nil {
				causes = append(causes, *failure)
			}
			held[*failure] = append(held[*failure], r)
		}
	}
	problems := make([]config.Problem, len(causes))
	for i, cause := range causes {
		rules, whose := held[cause], "its series"
		if len(rules) > 1 {
			whose = fmt.Sprintf("the series of %d rules, from this one on,", len(rules))
		}
		problems[i] = rules[0].problem("seriesQuery", "%s cannot be discovered: %v", whose, &cause)
	}
	return problems
}

// backendName is that of a rule's backend: the one it names, else that of the flags. It is empty
// for the file's first.
func (s *Source) backendName(written string) string {
	if written == "" && s.flags.URL != "" {
		return BackendName
	}
	return written
}

// Offline is for a caller that validates the loaded rules, and evaluates nothing. It spares them
// the need for a backend, whose address is usually among the flags of their Deployment.
func (s *Source) Offline() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if (len(s.rules) > 0 || s.resourceRules != nil) && !slices.ContainsFunc(s.store.Catalog().Backends(), isPrometheus) {
		s.store.Set(flagsSource, "", config.Content{Backends: []config.BackendDeclaration{offlineBackend()}})
	}
}

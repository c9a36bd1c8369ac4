package prometheusadapter

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"k8s.io/client-go/discovery"
	"k8s.io/klog/v2"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/backends/prometheus"
	"github.com/plumbline/plumbline/config"
)

const (
	// A failed search is tried again after firstRetry, and then ever more slowly up to lastRetry.
	firstRetry = time.Second
	lastRetry  = 15 * time.Second
	// listTimeout is the least time that one call gets. No HPA waits for it, and a catch-all
	// selector is slow on a large server.
	listTimeout = time.Minute
	// announceEvery is how long the results of quick searches wait for those of slow ones.
	announceEvery = 5 * time.Second
	// repeatFirstAfter is when the first round is repeated, in case the API server was starting too, and
	// left out its CRDs.
	repeatFirstAfter = 30 * time.Second

	concurrentSearches = 8
	maxLogged          = 50
)

// Run discovers now, after each reload and at each relist interval, until ctx ends. If cluster is
// nil, labels can stand for the common built-in resources, and for those under overrides.
func (s *Source) Run(ctx context.Context, cluster discovery.ServerResourcesInterfaceWithContext) {
	logger := klog.FromContext(ctx)
	relist := time.NewTicker(s.flags.RelistInterval)
	defer relist.Stop()
	var again <-chan time.Time
	if cluster != nil {
		again = time.After(repeatFirstAfter)
	}
	logged := s.store.Catalog().ProblemsOf(rulesSource, "") // These were logged with the file's own.
	for all, delay := true, firstRetry; ctx.Err() == nil; {
		if all {
			select {
			case <-s.reloaded: // This round covers it.
			default:
			}
		}
		kindsErr := s.learnKinds(ctx, cluster, all)
		if kindsErr != nil && all {
			logger.Error(kindsErr, "Cannot list the cluster's resources; the rules go on with those known so far")
		}
		var retry <-chan time.Time
		if failed := s.discover(ctx, all); failed || kindsErr != nil {
			retry, delay = time.After(delay), min(2*delay, lastRetry)
		} else {
			delay = firstRetry
		}
		logged = s.logProblems(logger, logged)
		select {
		case <-retry:
			all = kindsErr != nil
		case <-again:
			all = true
		case <-relist.C:
			all = true
		case <-s.reloaded:
			all = true
		case <-ctx.Done():
		}
	}
}

// Discover is one round of Run, without a cluster or a log. What fails is among the catalog's problems.
func (s *Source) Discover(ctx context.Context) { s.discover(klog.NewContext(ctx, klog.Logger{}), true) }

func (s *Source) learnKinds(ctx context.Context, cluster discovery.ServerResourcesInterfaceWithContext, due bool) error {
	s.mu.Lock()
	needed := slices.ContainsFunc(s.rules, func(r *rule) bool { return !r.external })
	s.mu.Unlock()
	if cluster == nil || !needed || !due {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*announceEvery)
	defer cancel()
	listed, err := kindsOf(ctx, cluster)
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		// An API server that is starting leaves out its CRDs, so a kind must be missed twice.
		s.kinds, s.listed = listed.with(s.listed), listed
	}
	return err
}

// logProblems logs those that are new, and returns them all.
func (s *Source) logProblems(logger klog.Logger, logged []config.Problem) []config.Problem {
	s.mu.Lock()
	problems := s.problems
	s.mu.Unlock()
	for _, problem := range problems[:min(len(problems), maxLogged)] {
		if !slices.ContainsFunc(logged, problem.Equal) {
			logger.Error(nil, "Faulty rule", "source", problem.Source, "problem", problem.Message)
		}
	}
	return problems
}

// task is a search with what it needs to run.
type task struct {
	selector []*labels.Matcher
	wanted   map[string]bool
}

// tasks returns all searches, or those that have failed.
func (s *Source) tasks(all bool) map[search]task {
	s.mu.Lock()
	defer s.mu.Unlock()
	tasks := map[search]task{}
	for _, r := range s.rules {
		key := r.search
		if r.selector == nil || !all && s.failures[key] == nil {
			continue
		}
		if _, planned := tasks[key]; !planned {
			tasks[key] = task{r.selector, map[string]bool{}}
		}
		for _, label := range r.wantedLabels(s.kinds) {
			tasks[key].wanted[label] = true
		}
	}
	return tasks
}

// discover runs the searches, and reports whether any has failed. Unless one is slow, their results take
// effect together. Otherwise a catch-all rule would briefly answer for names that a later rule overrides.
func (s *Source) discover(ctx context.Context, all bool) (failed bool) {
	tasks := s.tasks(all)
	indexes := indexes{source: s, open: map[string]*prometheus.Index{}}
	defer indexes.close()
	var group sync.WaitGroup
	slots := make(chan struct{}, concurrentSearches)
	for key, t := range tasks {
		index, err := indexes.get(key.backend)
		if err != nil {
			s.record(key, nil, err)
			continue
		}
		group.Go(func() {
			slots <- struct{}{}
			defer func() { <-slots }()
			found, err := list(ctx, index, t.selector, t.wanted, time.Now().Add(-s.flags.MaxAge))
			if ctx.Err() == nil {
				s.record(key, found, err)
			}
		})
	}
	done := make(chan struct{})
	go func() {
		group.Wait()
		close(done)
	}()
	for {
		select {
		case <-time.After(announceEvery):
			s.announce(klog.FromContext(ctx))
		case <-done:
			s.announce(klog.FromContext(ctx))
			return s.conclude()
		}
	}
}

// record keeps a failed search's last good names.
func (s *Source) record(key search, found []foundSeries, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case !slices.ContainsFunc(s.rules, func(r *rule) bool { return r.search == key }):
	case err != nil:
		s.failures[key] = backends.AsError(err)
	default:
		s.listings[key] = s.listings[key].with(found, time.Now())
		delete(s.failures, key)
	}
}

func (s *Source) announce(logger klog.Logger) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.publish() {
		logger.Info("Discovered the metrics of the rules", "metrics", len(s.metrics), "problems", len(s.problems))
	}
}

// conclude tells the store how discovery stands, and reports whether any search has failed.
func (s *Source) conclude() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.rules) == 0 {
		return false
	}
	var failure error
	if i := slices.IndexFunc(s.rules, func(r *rule) bool { return s.failures[r.search] != nil }); i >= 0 {
		failure = s.failures[s.rules[i].search]
	}
	if !s.delivered && (failure == nil || len(s.listings) > 0) {
		s.store.Set(discoverySource, "", config.Content{})
		s.delivered = true
	}
	s.store.Fail(discoverySource, failure)
	return failure != nil
}

// indexes opens each backend once for a round.
type indexes struct {
	source *Source
	open   map[string]*prometheus.Index
}

func (x indexes) get(written string) (*prometheus.Index, error) {
	if index := x.open[written]; index != nil {
		return index, nil
	}
	name, all := x.source.backendName(written), x.source.store.Catalog().Backends()
	i := slices.IndexFunc(all, func(b *config.Backend) bool { return isPrometheus(b) && (name == "" || name == b.Name) })
	switch {
	case i < 0 && name == "":
		return nil, backends.Errorf(backends.InvalidConfig, "give --prometheus-url, or add one under backends", "the rules have no Prometheus to ask")
	case i < 0:
		return nil, backends.Errorf(backends.InvalidConfig, "correct the rule's backend", "there is no prometheus backend named %q", message.Clip(name, 80))
	case len(all[i].Problems) > 0:
		return nil, backends.Errorf(backends.InvalidConfig, "correct it", "backend %s is faulty: %s", all[i].Name, all[i].Problems[0])
	}
	settings := *all[i].Settings.(*prometheus.Settings)
	settings.Timeout = max(settings.Timeout, backends.Duration(listTimeout))
	x.open[written] = settings.OpenIndex(x.source.env)
	return x.open[written], nil
}

func (x indexes) close() {
	for _, index := range x.open {
		index.Close()
	}
}

func isPrometheus(b *config.Backend) bool { return b.Kind == backendKind }

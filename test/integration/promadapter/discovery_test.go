package promadapter_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/compat/prometheusadapter"
	"github.com/plumbline/plumbline/test/memnet"
	"github.com/plumbline/plumbline/test/promtest"
)

// pattern is an external rule for each series whose name has a prefix.
func pattern(prefix string, more ...string) string {
	return fmt.Sprintf("- {seriesQuery: '{__name__=~\"%s.*\"}', resources: {namespaced: false}, metricsQuery: %q, %s}\n", prefix, each, strings.Join(more, ", "))
}

const externalRules = "externalRules:\n"

func (s *setup) discovery() config.SourceStatus {
	s.tb.Helper()
	all := s.store.Status()
	i := slices.IndexFunc(all, func(status config.SourceStatus) bool { return strings.HasPrefix(status.Name, "discovery") })
	if i < 0 {
		s.tb.Fatalf("discovery is not among %v", all)
	}
	return all[i]
}

// troubleListing gives the listings for a prefix to another handler.
func (s *setup) troubleListing(prefix string, handle http.HandlerFunc) {
	s.intercept(func(w http.ResponseWriter, r *http.Request) bool {
		troubled := strings.Contains(r.URL.Query().Get("match[]"), `~"`+prefix)
		if troubled {
			handle(w, r)
		}
		return troubled
	})
}

func TestDiscovery(t *testing.T) {
	scenario(t, "it asks for names, in calls that do not grow with their number", func(t *testing.T, s *setup) {
		for i := range 40 {
			s.prom.Gauge(fmt.Sprintf(`m%d{namespace="shop",pod="p",service="s"}`, i), 1, promtest.Span{From: time.Second})
		}
		s.serve(catchAll)
		// Each of two selectors lists names, and one goes on to its labels and two of those.
		if got := len(s.received()); got != 5 || len(s.store.Catalog().Definitions()) != 120 {
			t.Errorf("got %d metrics in %d calls, want 120 in 5", len(s.store.Catalog().Definitions()), got)
		}
		if slices.ContainsFunc(s.received(), func(r *http.Request) bool { return !strings.Contains(r.URL.Path, "/label") }) {
			t.Error("it has called more than the label endpoints")
		}
	})
	scenario(t, "a new series is served after the relist interval", func(t *testing.T, s *setup) {
		s.serve(externalRules + pattern("a"))
		s.prom.SetGauge("a1", 1)
		s.wantError("a1", backends.NotConfigured)
		pass(time.Minute)
		s.want("a1", "1")
		catalog := s.store.Catalog()
		if pass(time.Minute); s.store.Catalog() != catalog {
			t.Error("a round that found nothing new has replaced the catalog")
		}
	})
	scenario(t, "a vanished series is explained, and is served the moment that it is back", func(_ *testing.T, s *setup) {
		s.prom.SetGauge("a1", 1)
		s.serve(externalRules + pattern("a"))
		s.prom.Stop("a1")
		pass(10 * time.Minute)
		s.wantError("a1", backends.Stale, "a1")
		s.prom.SetGauge("a1", 2)
		s.want("a1", "2")
	})
	scenario(t, "while Prometheus is down, the adapter is ready and tries again soon", func(t *testing.T, s *setup) {
		s.prom.SetGauge("a1", 1)
		s.prom.Behave(promtest.Behavior{Status: http.StatusBadGateway})
		s.serve(external(each) + pattern("a"))
		if status := s.discovery(); !s.store.Synced() || !status.LoadedAt.IsZero() || !strings.Contains(status.Error, "502") {
			t.Errorf("synced is %t with %+v; want a ready store whose discovery has failed", s.store.Synced(), status)
		}
		s.wantError("depth", backends.BackendUnavailable, "502")
		s.wantError("a1", backends.BackendUnavailable, "discovery", "502")
		s.prom.Behave(promtest.Behavior{})
		pass(time.Second)
		s.want("a1", "1")
		s.wantProblems()
		if status := s.discovery(); status.LoadedAt.IsZero() || status.Error != "" {
			t.Errorf("got %+v, want it loaded", status)
		}
	})
	scenario(t, "a failing rule keeps its names, and the others go on", func(_ *testing.T, s *setup) {
		s.prom.SetGauge("a1", 1)
		s.serve(externalRules + pattern("a") + pattern("b"))
		s.troubleListing("a", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) })
		s.prom.SetGauge("b1", 2)
		pass(time.Minute)
		s.want("a1", "1")
		s.want("b1", "2")
		s.wantProblems("config.yaml:2: seriesQuery: its series cannot be discovered: BackendUnavailable")
	})
	scenario(t, "a rule that hangs holds up the others for seconds only", func(_ *testing.T, s *setup) {
		s.prom.SetGauge("b1", 2)
		s.troubleListing("a", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		s.serve(externalRules + pattern("a") + pattern("b"))
		pass(5 * time.Second)
		s.want("b1", "2")
	})
	scenario(t, "a server that ignores the selector adds no names", func(_ *testing.T, s *setup) {
		s.troubleListing("a", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"status":"success","data":["a1","zz"]}`) })
		s.serve(externalRules + pattern("a"))
		s.wantNames("a1")
	})
	scenario(t, "an empty name is explained once", func(_ *testing.T, s *setup) {
		s.prom.SetGauge("a1", 1)
		s.prom.SetGauge("a2", 1)
		s.serve(externalRules + pattern("a", "name: {matches: (.*), as: $1_rate}"))
		s.wantProblems("write a group as ${1}")
	})
	scenario(t, "of two labels for a resource, the one that the series has is used", func(_ *testing.T, s *setup) {
		s.prom.SetGauge(`depth{ns="shop",pod_name="p1"}`, 3)
		s.serve(strings.Replace(custom(perPod), "template: <<.Resource>>",
			"overrides: {namespace: {resource: namespace}, ns: {resource: namespace}, pod: {resource: pod}, pod_name: {resource: pod}}", 1))
		s.want("pods/*/depth", "p1 3")
	})
}

func TestWhichRuleWins(t *testing.T) {
	scenario(t, "the last rule, and its last series", func(_ *testing.T, s *setup) {
		s.prom.SetGauge("a1", 1)
		s.prom.SetGauge("a2", 2)
		s.prom.SetGauge("b1", 3)
		s.serve(externalRules + pattern("b", "name: {as: x}") + pattern("a", "name: {as: x}"))
		s.want("x", "2")
	})
	scenario(t, "an earlier one, if the last has no series", func(_ *testing.T, s *setup) {
		s.prom.SetGauge("a1", 1)
		s.serve(externalRules + pattern("a", "name: {as: depth}") + strings.TrimPrefix(external(each), externalRules))
		s.want("depth", "1")
	})
	scenario(t, "the one in lower case, which HPAs have been reading", func(_ *testing.T, s *setup) {
		s.prom.SetGauge("a1", 1)
		s.prom.SetGauge("b1", 2)
		s.serve(externalRules + pattern("a", "name: {as: x}") + pattern("b", "name: {as: X}"))
		s.want("X", "1")
	})
	scenario(t, "a faulty rule keeps its name from a catch-all, and harms no other", func(_ *testing.T, s *setup) {
		s.prom.SetGauge("a1", 1)
		s.prom.SetGauge("a2", 2)
		s.prom.SetGauge("a3", 3)
		s.serve(externalRules + pattern("a") + pattern("a2", "maxAge: soon") + pattern("(", "name: {as: a3}"))
		s.want("a1", "1")
		s.wantError("a2", backends.InvalidConfig, "config.yaml:3", "soon")
		s.wantError("a3", backends.InvalidConfig, "config.yaml:4", "seriesQuery")
		s.wantProblems("maxAge", "seriesQuery")
	})
}

func TestReload(t *testing.T) {
	scenario(t, "an edit takes effect at once, even while names cannot be listed", func(_ *testing.T, s *setup) {
		s.prom.SetGauge("a1", 1)
		s.serve(externalRules + pattern("a"))
		s.want("a1", "1")
		s.prom.Behave(promtest.Behavior{NoLabelAPIs: true})
		s.load(externalRules + strings.Replace(pattern("a"), each, "7 * "+each, 1))
		s.want("a1", "7")
	})
	scenario(t, "a new rule is discovered at once, and a removed one is gone", func(_ *testing.T, s *setup) {
		s.prom.SetGauge("a1", 1)
		s.prom.SetGauge("b1", 2)
		s.serve(externalRules + pattern("a"))
		s.load(externalRules + pattern("b"))
		pass(0)
		s.wantNames("b1")
		s.load("metrics: []")
		s.wantNames()
	})
}

func TestWhichBackend(t *testing.T) {
	const native = "backends:\n- {name: first, prometheus: {url: '" + memnet.URL + "?via=first'}}\n- {name: second, prometheus: {url: '" + memnet.URL + "?via=second'}}\n"
	flags := prometheusadapter.Flags{URL: memnet.URL + "?via=flags"}
	for name, test := range map[string]struct {
		flags     prometheusadapter.Flags
		key, want string
	}{
		"that of the flags":          {flags, "", "flags"},
		"else the file's first":      {prometheusadapter.Flags{}, "", "first"},
		"or the one that rule names": {flags, "backend: second", "second"},
	} {
		t.Run(name, func(t *testing.T) {
			s := prepare(t, test.flags)
			s.prom.SetGauge("a1", 1)
			s.load(native + externalRules + pattern("a", test.key))
			s.source.Discover(t.Context())
			s.want("a1", "1")
			for _, r := range s.received() {
				if got := r.URL.Query().Get("via"); got != test.want {
					t.Errorf("%s went to %s, want %s", r.URL.Path, got, test.want)
				}
			}
		})
	}
	t.Run("none is one error that names the flag", func(t *testing.T) {
		s := prepare(t, prometheusadapter.Flags{})
		s.load(externalRules + pattern("a") + pattern("b"))
		s.source.Discover(t.Context())
		s.wantProblems("the series of 2 rules, from this one on, cannot be discovered: InvalidConfig: the rules have no Prometheus to ask; give --prometheus-url")
	})
}

package usage_test

import (
	_ "embed"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/cluster"
	"github.com/plumbline/plumbline/adapter/debug"
	"github.com/plumbline/plumbline/adapter/server"
	"github.com/plumbline/plumbline/adapter/server/usage"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/test/promtest"
	"github.com/plumbline/plumbline/test/rig"
)

//go:embed testdata/node-exporter.yaml
var nodeExporterRules string

const rateRules = `resourceRules:
  cpu: {containerQuery: 'sum(rate(container_cpu_usage_seconds_total{<<.LabelMatchers>>}[4m])) by (<<.GroupBy>>)'}
`

var (
	inShop   = usage.Request{Resource: config.PodUsage, Namespace: "shop"}
	allPods  = usage.Request{Resource: config.PodUsage}
	allNodes = usage.Request{Resource: config.NodeUsage}
)

// scenario runs a test on a fake clock, with the healthy pod shop/web-1.
func scenario(t *testing.T, name, rules string, test func(*testing.T, *setup)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			s := start(t, rules, adapter.Options{})
			s.addPod("shop/web-1", "app")
			s.use(labelsOf("shop/web-1/app"), 0.5, 100, steady)
			test(t, s)
		})
	})
}

func TestWhatAPodNeedsToBeServed(t *testing.T) {
	const app, proxy = "shop/web-2/app", "shop/web-2/proxy"
	const served = "shop/web-2 0.25:200 0.1:20"
	for _, row := range []struct {
		name, rules string
		// proxy writes the series of the pod's second container.
		proxy func(*setup)
		want  string
	}{
		{"both numbers of every container", "", func(s *setup) { s.use(labelsOf(proxy), 0.1, 20, steady) }, served},
		{"an idle container is a true zero", "", func(s *setup) { s.use(labelsOf(proxy), 0, 20, steady) }, "shop/web-2 0.25:200 0:20"},
		{"two samples are enough for a new one", "", func(s *setup) { s.use(labelsOf(proxy), 0.1, 20, promtest.Span{From: 30 * time.Second}) }, served},
		{"a scrape a minute is enough", "", func(s *setup) {
			s.use(labelsOf(proxy), 0.1, 20, promtest.Span{From: 20*time.Minute + 70*time.Second, To: 70 * time.Second, Every: time.Minute})
		}, served},
		{"the pod's own cgroup and its pause container do not count", "", func(s *setup) {
			s.use(labelsOf(proxy), 0.1, 20, steady)
			s.use(labelsOf("shop/web-2/"), 9, 9000, steady)
			s.use(labelsOf("shop/web-2/POD"), 9, 9000, steady)
		}, served},
		{"a kubelet that two jobs scrape counts once", "", func(s *setup) {
			s.use(labelsOf(proxy, `job="a"`), 0.1, 20, steady)
			s.use(labelsOf(proxy, `job="b"`), 0.1, 20, steady)
		}, served},
		{"a restart leaves a series with no stale marker, which counts no more", "", func(s *setup) {
			s.use(labelsOf(proxy, `id="old"`), 0.05, 15, promtest.Span{From: 20 * time.Minute, To: 75 * time.Second})
			s.use(labelsOf(proxy, `id="new"`), 0.1, 20, promtest.Span{From: time.Minute})
		}, served},
		{"a container silent for three minutes", "", func(s *setup) {
			s.use(labelsOf(proxy), 0.1, 20, promtest.Span{From: 20 * time.Minute, To: 3 * time.Minute})
		}, "not web-2: Stale: for the cpu of shop/web-2/proxy, …"},
		{"the same under a range that still holds its samples", rateRules, func(s *setup) {
			s.use(labelsOf(proxy), 0.1, 20, promtest.Span{From: 20 * time.Minute, To: 3 * time.Minute})
		}, "not web-2: Stale: for the cpu of shop/web-2/proxy, …"},
		{"a container without memory", "", func(s *setup) { s.prom.Counter(cpuSeries+labelsOf(proxy), 0.1, steady) },
			"not web-2: NoData: for the memory of shop/web-2/proxy, …kubelet…"},
		{"a container without CPU", "", func(s *setup) { s.prom.Gauge(memorySeries+labelsOf(proxy), 20, steady) },
			"not web-2: NoData: for the cpu of shop/web-2/proxy, …kubelet…"},
		{"a container without any series", "", func(*setup) {}, "not web-2: NoData: for the cpu of shop/web-2/proxy, …"},
		{"NaN", "", func(s *setup) { s.use(labelsOf(proxy), 0.1, math.NaN(), steady) }, "not web-2: NotANumber: for the memory of shop/web-2/proxy, …"},
		{"a negative value", "", func(s *setup) { s.use(labelsOf(proxy), 0.1, -1, steady) }, "not web-2: OutOfRange: …"},
		{"a rate whose range is not yet filled", rateRules, func(s *setup) { s.use(labelsOf(proxy), 0.1, 20, promtest.Span{From: time.Minute}) },
			"not web-2: PartialResult: for the cpu of shop/web-2/proxy, …"},
	} {
		scenario(t, row.name, row.rules, func(t *testing.T, s *setup) {
			s.addPod("shop/web-2", "app", "proxy")
			s.use(labelsOf(app), 0.25, 200, steady)
			row.proxy(s)
			s.want(inShop, "shop/web-1 0.5:100\n"+row.want)

			page := httptest.NewRecorder()
			debug.Queries(s.Engine).ServeHTTP(page, httptest.NewRequest(http.MethodGet, debug.QueriesPath, nil))
			if shown := strings.Contains(page.Body.String(), proxy+" is left out"); shown != strings.HasPrefix(row.want, "not") {
				t.Errorf("the debug report names it: %t", shown)
			}
			if got := s.read(inShop) + page.Body.String(); strings.Contains(got, "onEmpty") || strings.Contains(got, "onNaN") {
				t.Errorf("it advises a key that resourceRules lack: %.500s", got)
			}
		})
	}
}

func TestRequests(t *testing.T) {
	pods := func(namespace, name, selector string) usage.Request {
		return usage.Request{Resource: config.PodUsage, Namespace: namespace, Name: name, Selector: rig.Selector(t, selector)}
	}
	const bank, db, web = "bank/web-1 2:300", "shop/db-0 1:200", "shop/web-1 0.5:100"
	for _, row := range []struct {
		name    string
		request usage.Request
		want    string
	}{
		{"a namespace has its running pods, and none that is gone", inShop, db + "\n" + web},
		{"namesakes in two namespaces stay apart", allPods, bank + "\n" + db + "\n" + web + "\nnot new-1: NoData: …"},
		{"a selector", pods("shop", "", "app=web"), web},
		{"a selector across namespaces", pods("", "", "app in (web)"), bank + "\n" + web},
		{"a field selector", usage.Request{Resource: config.PodUsage, Fields: fields.OneTermEqualSelector("metadata.name", "db-0")}, db},
		{"one pod", pods("bank", "web-1", ""), bank},
		{"a pod that is gone", pods("shop", "gone-1", ""), ""},
		{"a selector that matches none", pods("shop", "", "app=none"), ""},
		{"if all are left out, the cause is the answer", pods("test", "", ""), "NoData: for the cpu of test/new-1/app, …"},
		{"nodes", allNodes, "a 3:4000\nnot b: Stale: …"},
		{"one node", usage.Request{Resource: config.NodeUsage, Name: "a"}, "a 3:4000"},
	} {
		scenario(t, row.name, "", func(_ *testing.T, s *setup) {
			s.addPod("shop/db-0", "app")
			s.addPod("bank/web-1", "app")
			s.addPod("test/new-1", "app")
			s.use(labelsOf("shop/db-0/app"), 1, 200, steady)
			s.use(labelsOf("bank/web-1/app"), 2, 300, steady)
			s.use(labelsOf("shop/gone-1/app"), 9, 900, steady)
			s.nodes = []*cluster.Consumer{{ObjectMeta: metav1.ObjectMeta{Name: "b"}}, {ObjectMeta: metav1.ObjectMeta{Name: "a"}}}
			s.use(`{node="a",id="/"}`, 3, 4000, steady)
			s.use(`{node="a",id="/kubepods"}`, 2, 3000, steady)
			s.use(`{node="b",id="/"}`, 3, 4000, promtest.Span{From: 20 * time.Minute, To: 3 * time.Minute})
			s.want(row.request, row.want)
		})
	}
}

func TestTheTimeAndTheWindowAreTrue(t *testing.T) {
	for _, row := range []struct {
		name, rules string
		window      time.Duration
	}{
		{"of cAdvisor's series", "", 3 * time.Minute},
		{"the query's range counts, not the key", nodeExporterRules, 2 * time.Minute},
		{"the key counts where the query has no range", "resourceRules: {window: 90s, cpu: {containerQuery: 'recorded{<<.LabelMatchers>>}'}}", 90 * time.Second},
	} {
		scenario(t, row.name, row.rules, func(t *testing.T, s *setup) {
			s.pods = nil
			s.addPod("shop/late-1", "app", "proxy")
			for container, age := range map[string]time.Duration{"app": 5 * time.Second, "proxy": 20 * time.Second} {
				span := promtest.Span{From: 20*time.Minute + age, To: age}
				s.use(labelsOf("shop/late-1/"+container), 1, 1, span)
				s.prom.Gauge("recorded"+labelsOf("shop/late-1/"+container), 1, span)
			}
			answer, err := s.Read(t.Context(), inShop)
			if err != nil {
				t.Fatal(err)
			}
			if item := answer.Items[0]; item.Window != row.window || time.Since(item.Time).Round(time.Second) != 20*time.Second {
				t.Errorf("a window of %v, and an age of %v", item.Window, time.Since(item.Time))
			}
		})
	}
}

func TestResourceRules(t *testing.T) {
	scenario(t, "nodes from node_exporter", nodeExporterRules, func(_ *testing.T, s *setup) {
		s.nodes = []*cluster.Consumer{{ObjectMeta: metav1.ObjectMeta{Name: "a"}}, {ObjectMeta: metav1.ObjectMeta{Name: "w"}}}
		s.prom.Gauge(`exporter_node:info{namespace="monitoring",pod="exporter-1",node="a"}`, 1, steady)
		s.prom.Counter(`node_cpu_seconds_total{namespace="monitoring",pod="exporter-1",mode="idle",cpu="0"}`, 0.75, steady)
		s.prom.Counter(`node_cpu_seconds_total{namespace="monitoring",pod="exporter-1",mode="idle",cpu="1"}`, 0.5, steady)
		s.prom.Gauge(`node_memory_MemTotal_bytes{instance="a"}`, 1000, steady)
		s.prom.Gauge(`node_memory_MemAvailable_bytes{instance="a"}`, 400, steady)
		s.want(allNodes, "a 0.75:600\nnot w: NoData: …")
		s.want(inShop, "shop/web-1 0.5:100")

		s.prom.Counter(`windows_cpu_time_total{node="w",mode="idle"}`, 0.9, steady)
		s.prom.Gauge(`windows_memory_total_bytes{instance="w"}`, 50, steady)
		s.prom.Gauge(`windows_memory_available_bytes{instance="w"}`, 20, steady)
		time.Sleep(rig.Period)
		s.want(allNodes, "a 0.75:600\nw 0.1:30")
	})
	scenario(t, "labels of other names", `resourceRules:
  cpu: &old {containerLabel: container_name, resources: {template: "k8s_<<.Resource>>", overrides: {pod_name: {resource: pod}}},
    containerQuery: 'sum by (<<.GroupBy>>) (used{<<.LabelMatchers>>})'}
  memory: *old`, func(_ *testing.T, s *setup) {
		s.prom.Gauge(`used{k8s_namespace="shop",pod_name="web-1",container_name="app"}`, 7, steady)
		s.want(inShop, "shop/web-1 7:7")
	})
	scenario(t, "a query that loses the container", "resourceRules: {memory: {containerQuery: 'sum by (pod) (container_memory_working_set_bytes)'}}",
		func(_ *testing.T, s *setup) { s.want(inShop, "DimensionMismatch: …namespace,pod,container…") })
	scenario(t, "a faulty query gives no other number, and an edit mends it", "resourceRules: {cpu: {containerQuery: 'sum('}}", func(_ *testing.T, s *setup) {
		s.want(inShop, "InvalidConfig: config.yaml:2: resourceRules.cpu.containerQuery: …")
		s.load("")
		s.want(inShop, "shop/web-1 0.5:100")
	})
}

func TestAnOutageIsAnErrorAndNoEmptyList(t *testing.T) {
	scenario(t, "of Prometheus", "", func(_ *testing.T, s *setup) {
		s.prom.Behave(promtest.Behavior{Status: http.StatusBadGateway})
		s.want(allPods, "BackendUnavailable: …502…")
	})
}

func TestWithoutAClusterTheResultsNameThePods(t *testing.T) {
	scenario(t, "standalone", "", func(t *testing.T, s *setup) {
		s.Cluster = nil
		s.use(labelsOf("bank/web-1/app"), 2, 300, steady)
		s.prom.Gauge(memorySeries+labelsOf("bank/half-1/app"), 1, steady)
		s.want(allPods, "bank/web-1 2:300\nshop/web-1 0.5:100\nnot half-1: NoData: …")
		s.want(inShop, "shop/web-1 0.5:100")
		s.want(usage.Request{Resource: config.PodUsage, Selector: rig.Selector(t, "app=web")}, "BadSelector: …")
	})
}

func TestTheHPAsOfANamespaceShareTwoQueries(t *testing.T) {
	scenario(t, "from the cache", "", func(t *testing.T, s *setup) {
		s.addPod("shop/db-0", "app")
		s.use(labelsOf("shop/db-0/app"), 1, 200, steady)
		s.want(usage.Request{Resource: config.PodUsage, Namespace: "shop", Selector: rig.Selector(t, "app=web")}, "shop/web-1 0.5:100")
		calls := s.prom.Calls()
		s.want(usage.Request{Resource: config.PodUsage, Namespace: "shop", Selector: rig.Selector(t, "app=db")}, "shop/db-0 1:200")
		if s.prom.Calls() != calls || s.Engine.CacheEntries() != 2 {
			t.Errorf("%d more calls, and %d entries", s.prom.Calls()-calls, s.Engine.CacheEntries())
		}
	})
}

func TestTheOtherAPIsDoNotServeUsage(t *testing.T) {
	scenario(t, "by name or in discovery", "", func(t *testing.T, s *setup) {
		for _, resource := range []string{"", "pods", config.PodUsage} {
			rig.WantError(t, s.Engine.Answer(t.Context(), adapter.Request{Namespace: "shop", Resource: resource, Metric: config.CPU}), backends.NotConfigured)
		}
		for _, info := range (server.Provider{Engine: s.Engine}).ListAllMetrics() {
			if info.Metric == config.CPU {
				t.Errorf("discovery lists %v", info)
			}
		}
	})
}

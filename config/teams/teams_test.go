package teams

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"

	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/budget"
	"github.com/plumbline/plumbline/config/file"
)

const openToAll = `backends: [{name: prom, prometheus: {url: "http://prom"}, tenants: {namespaces: ["*"]}}]`

func metric(name string) string { return "metrics: [{name: " + name + ", prometheus: {query: up}}]" }

// cluster is a fake API server, with one adapter or more.
type cluster struct {
	*testing.T
	client  *fake.Clientset
	version int
	// namespace is where ConfigMaps are written, and memory the budget of the next adapter, if it is not 0.
	namespace string
	memory    int
}

func inCluster(t *testing.T, test func(*cluster)) {
	// These pace themselves by a time taken outside the bubble, and would sleep for years.
	utilruntime.ErrorHandlers = nil
	synctest.Test(t, func(t *testing.T) { test(&cluster{T: t, client: fake.NewSimpleClientset(), namespace: "shop"}) })
}

func (c *cluster) start() (*config.Store, *file.Source) {
	store := config.NewStore()
	if c.memory > 0 {
		store.Budget = budget.New(c.memory)
	}
	admin := file.New("config.yaml", store)
	c.must(admin.LoadBytes([]byte(openToAll)))
	source := New(c.client, store)
	if store.Synced() {
		c.Error("synced before the first list")
	}
	ctx, cancel := context.WithCancel(klog.NewContext(context.Background(), ktesting.NewLogger(c, ktesting.NewConfig())))
	done := make(chan struct{})
	go func() { source.Run(ctx); close(done) }()
	c.Cleanup(func() { cancel(); <-done })
	c.settle()
	return store, admin
}

// settle waits for less than the two seconds within which a change must be in force.
func (c *cluster) settle() { time.Sleep(time.Second); synctest.Wait() }

func (c *cluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

// apply writes a labelled ConfigMap from pairs of key and text.
func (c *cluster) apply(name string, data ...string) {
	c.edit(name, func(cm *corev1.ConfigMap) {
		cm.Labels, cm.Data = map[string]string{config.TeamLabel: "true"}, map[string]string{}
		for pair := range slices.Chunk(data, 2) {
			cm.Data[pair[0]] = pair[1]
		}
	})
}

func (c *cluster) edit(name string, change func(*corev1.ConfigMap)) {
	configMaps := c.client.CoreV1().ConfigMaps(c.namespace)
	cm, missing := configMaps.Get(c.Context(), name, metav1.GetOptions{})
	if missing != nil {
		cm = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: name}}
	}
	c.version++
	cm.ResourceVersion = fmt.Sprint(c.version)
	change(cm)
	var err error
	if missing != nil {
		_, err = configMaps.Create(c.Context(), cm, metav1.CreateOptions{})
	} else {
		_, err = configMaps.Update(c.Context(), cm, metav1.UpdateOptions{})
	}
	c.must(err)
	c.settle()
}

// events returns "configmap: message" for each Warning, oldest first.
func (c *cluster) events() []string {
	list, err := c.client.CoreV1().Events("shop").List(c.Context(), metav1.ListOptions{})
	c.must(err)
	slices.SortFunc(list.Items, func(a, b corev1.Event) int { return a.FirstTimestamp.Compare(b.FirstTimestamp.Time) })
	var all []string
	for _, event := range list.Items {
		if event.Type == corev1.EventTypeWarning && event.InvolvedObject.Kind == "ConfigMap" {
			all = append(all, event.InvolvedObject.Name+": "+event.Message)
		}
	}
	return all
}

// served lists the metrics of shop, with a ! after each faulty one.
func served(store *config.Store) string {
	var names []string
	for _, def := range store.Catalog().Definitions() {
		if def.Scope == "shop" && def.Team {
			names = append(names, def.Name+strings.Repeat("!", min(len(def.Problems), 1)))
		}
	}
	return strings.Join(names, " ")
}

func TestLifeOfAConfigMap(t *testing.T) {
	inCluster(t, func(c *cluster) {
		store, admin := c.start()
		if !store.Synced() {
			c.Error("not synced in a cluster without ConfigMaps")
		}
		steps := []struct {
			name   string
			change func()
			want   string
			events int
		}{
			{"each key adds its metrics", func() { c.apply("one", "a", metric("a"), "b", metric("b")) }, "a b", 0},
			{"a broken key keeps its last good metrics, and harms no other", func() { c.apply("one", "a", "metrics: [", "b", metric("c")) }, "a c", 1},
			{"a change that leaves the data alone is not reported", func() {
				c.edit("one", func(cm *corev1.ConfigMap) { cm.Labels["owner"] = "shop" })
			}, "a c", 1},
			{"nor is another ConfigMap's", func() { c.apply("two", "d", metric("d")) }, "a c d", 1},
			{"another broken text is", func() { c.apply("one", "a", "metrics:  [", "b", metric("c")) }, "a c d", 2},
			{"removing the key removes its metrics", func() { c.apply("one", "b", metric("c")) }, "c d", 2},
			{"a name in two ConfigMaps faults both, and tells both", func() { c.apply("two", "d", metric("c")) }, "c! c!", 4},
			{"removing the label removes the metrics", func() { c.edit("two", func(cm *corev1.ConfigMap) { cm.Labels = nil }) }, "c", 4},
			{"binary data is read too", func() {
				c.edit("one", func(cm *corev1.ConfigMap) { cm.BinaryData = map[string][]byte{"e": []byte(metric("e"))} })
			}, "c e", 4},
			{"closing the backend is reported to the team", func() {
				c.must(admin.LoadBytes([]byte(strings.Replace(openToAll, `"*"`, "billing", 1))))
			}, "c! e!", 5},
			{"deleting it removes the metrics", func() {
				c.must(c.client.CoreV1().ConfigMaps("shop").Delete(c.Context(), "one", metav1.DeleteOptions{}))
			}, "", 5},
		}
		for _, step := range steps {
			step.change()
			c.settle()
			if got, events := served(store), c.events(); got != step.want || len(events) != step.events {
				c.Fatalf("%s: got %q, want %q; want %d events, got\n%s", step.name, got, step.want, step.events, strings.Join(events, "\n"))
			}
		}
	})
}

func TestReplicasWriteOneEvent(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.start()
		c.start()
		c.apply("one", "metrics.yaml", "metrics:\n- name: depth\n  prometheus: {qeury: up}")
		c.start()
		want := []string{`one: configmap/shop/one[metrics.yaml]:3: metric "depth": prometheus: unknown key "qeury"; did you mean "query"?`}
		if got := c.events(); !slices.Equal(got, want) {
			c.Errorf("got %q", got)
		}
	})
}

func TestFirstSyncIsOneSwapAndWaitsForTheAPIServer(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.apply("one", "a", metric("a"))
		c.apply("two", "b", metric("b"))
		c.edit("unlabelled", func(cm *corev1.ConfigMap) { cm.Data = map[string]string{"c": metric("c")} })
		var up atomic.Bool
		c.client.PrependReactor("list", "configmaps", func(clienttesting.Action) (bool, runtime.Object, error) {
			return !up.Load(), nil, errors.New("connection refused")
		})
		store, _ := c.start()
		if failure := store.Status()[1].Error; store.Synced() || failure != "cannot list ConfigMaps: connection refused" {
			c.Errorf("synced: %t, with the error %q", store.Synced(), failure)
		}
		swaps := make(chan string, 10)
		store.OnChange(func(*config.Catalog) { swaps <- served(store) })
		up.Store(true)
		if first := <-swaps; first != "a b" || !store.Synced() || store.Status()[1].Error != "" {
			c.Errorf("the first catalog has %q, and the status is %+v", first, store.Status())
		}
	})
}

func TestEventIsRetried(t *testing.T) {
	for name, failure := range map[string]error{
		"while the API server is down":           errors.New("connection refused"),
		"while it starts, and refuses everybody": apierrors.NewForbidden(corev1.Resource("events"), "", errors.New("no role yet")),
	} {
		t.Run(name, func(t *testing.T) {
			inCluster(t, func(c *cluster) {
				var calls atomic.Int32
				c.client.PrependReactor("create", "events", func(clienttesting.Action) (bool, runtime.Object, error) {
					return calls.Add(1) < 3, nil, failure
				})
				c.start()
				c.apply("one", "a", "metrics: [")
				time.Sleep(time.Minute)
				if got := c.events(); len(got) != 1 {
					c.Errorf("got %q", got)
				}
			})
		})
	}
}

func TestManyKeysAndProblemsAreBounded(t *testing.T) {
	inCluster(t, func(c *cluster) {
		store, _ := c.start()
		var data []string
		for i := range maxKeys + 1 {
			data = append(data, fmt.Sprintf("key-%03d", i), fmt.Sprintf("metrics: [{name: m%d}]", i))
		}
		c.apply("one", data...)
		if got := len(store.Catalog().Definitions()); got != maxKeys {
			c.Errorf("%d metrics are in force", got)
		}
		event := strings.TrimPrefix(c.events()[0], "one: ")
		if len(event) > maxEventBytes || !strings.Contains(event, `those after "key-099" are left out`) || !strings.HasSuffix(event, " more") {
			c.Errorf("got %d bytes: %s", len(event), event)
		}
	})
}

func TestMetricsPastTheLimitAreFaultyUntilThereIsRoom(t *testing.T) {
	inCluster(t, func(c *cluster) {
		store, _ := c.start()
		many := func(prefix string) string {
			var text strings.Builder
			for i := range 400 {
				fmt.Fprintf(&text, "- {name: %s%d, prometheus: {query: up}}\n", prefix, i)
			}
			return "metrics:\n" + text.String()
		}
		want := func(when string, count int, faulty bool, names ...string) {
			for _, name := range names {
				def, got := store.Catalog().Lookup("shop", "", name), len(store.Catalog().Definitions())
				if got != count || strings.Contains(fmt.Sprint(def.Problems), "limit of 500 metrics") != faulty {
					c.Errorf("%s: %d metrics are in force, and %s has %v", when, got, name, def.Problems)
				}
			}
		}
		c.apply("a", "key", many("a"))
		c.apply("b", "key", many("b"))
		c.apply("c", "first", metric("c"), "second", metric("d"))
		want("within the limit", config.MaxTeamMetrics, false, "a399", "b99")
		want("past it", config.MaxTeamMetrics, true, "b100", "b399", "c", "d")
		c.apply("a", "key", metric("a"))
		want("with room", 403, false, "b399", "c", "d")
	})
}

func TestYAMLThatIsBrokenAtTheStartHidesAClusterWideMetric(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.apply("one", "broken", strings.TrimSuffix(metric("depth"), "]"), "sound", metric("own"))
		store, admin := c.start()
		c.must(admin.LoadBytes([]byte(openToAll + "\n" + metric("depth"))))
		if def := store.Catalog().Lookup("shop", "", "depth"); !strings.Contains(fmt.Sprint(def.Problems), "configmap/shop/one[broken]") || served(store) != "own" {
			c.Errorf("depth is defined at %s, with problems %v; the team has %q", def.Source, def.Problems, served(store))
		}
	})
}

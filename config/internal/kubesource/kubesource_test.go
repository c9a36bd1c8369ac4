package kubesource

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/klog/v2"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/prometheus"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/budget"
	"github.com/plumbline/plumbline/config/kubewatch"
)

func object(namespace, name, value string, age time.Duration) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, CreationTimestamp: metav1.NewTime(time.Unix(1e9, 0).Add(-age))},
		Data:       map[string]string{"value": value},
	}
}

func valueOf(cm *corev1.ConfigMap) (string, bool) { return cm.Data["value"], cm.Data["value"] != "" }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestWhatARelistDelivers(t *testing.T) {
	shop, billing := object("shop", "a", "1", 0), object("billing", "a", "2", 0)
	tests := []struct {
		name  string
		items []any
		want  string
	}{
		{"nothing, if nothing has changed", []any{shop, billing}, ""},
		{"only the namespace that has", []any{object("shop", "a", "3", 0), billing}, "shop[3]"},
		{"an object that was deleted meanwhile", []any{shop}, "billing[]"},
		{"older objects first", []any{shop, billing, object("shop", "z", "old", time.Hour)}, "shop[old 1]"},
		{"no object that means nothing", []any{shop, billing, object("web", "a", "", 0)}, ""},
		{"none outside a namespace", []any{shop, billing, object("", "a", "4", 0)}, ""},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			objects := newTable(valueOf)
			must(t, objects.Replace([]any{shop, billing}, ""))
			objects.take()
			objects.release("shop")
			objects.release("billing")
			must(t, objects.Replace(test.items, ""))
			got := ""
			taken, _ := objects.take()
			for _, namespace := range slices.Sorted(maps.Keys(taken)) {
				var values []string
				for _, e := range taken[namespace] {
					values = append(values, e.Value)
				}
				got += fmt.Sprint(namespace, values)
			}
			if got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

const slow = time.Minute

// importing is a source of imports, in which each object has the name of its metric as its value.
type importing struct {
	*testing.T
	store  *config.Store
	client *fake.Clientset
}

func startImporting(t *testing.T, store *config.Store) importing {
	declare := func(names []string, list []*config.Backend) (metrics []config.Declaration) {
		for _, name := range names {
			d := config.Declaration{Spec: config.MetricSpec{Name: name}, Import: &config.Import{
				Kind: "prometheus",
				Compile: func(options backends.Options) (backends.Template, []backends.Problem) {
					if name == "costly" {
						time.Sleep(slow)
					}
					return prometheus.Compile(prometheus.Spec{Query: "up"}, "", options)
				},
			}}
			Assign(&d, DefaultBackend(list, "prometheus", ""))
			metrics = append(metrics, d)
		}
		return metrics
	}
	backend := config.BackendSpec{Name: "prom", Prometheus: &prometheus.Settings{URL: "http://prom"}}
	store.Set("file", "", config.Content{Backends: []config.BackendDeclaration{{Spec: backend}}})
	client := fake.NewClientset()
	all := client.CoreV1().ConfigMaps(metav1.NamespaceAll)
	list := func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return all.List(ctx, options)
	}
	go New(store, Format[*corev1.ConfigMap, string]{
		Name: "test", Resource: kubewatch.Resource{Client: client, List: list, Watch: all.Watch}, Read: valueOf, NewNamespace: Imports("test", declare),
	}).Run(klog.NewContext(t.Context(), klog.Logger{}))
	return importing{t, store, client}
}

func (i importing) add(namespace string, names ...string) {
	for _, name := range names {
		synctest.Wait()
		must(i.T, i.client.Tracker().Add(object(namespace, name, name, 0)))
	}
	synctest.Wait()
}

func (i importing) served(namespace, name string) bool {
	def := i.store.Catalog().Lookup(namespace, "", name)
	return def != nil && def.Problems == nil
}

func TestANamespaceThatIsSlowToCompileDelaysNoOtherChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := startImporting(t, config.NewStore())
		i.add("shop", "costly", "later")
		if i.add("billing", "quick"); !i.served("billing", "quick") || i.served("shop", "costly") {
			t.Error("another namespace's change is not in force at once")
		}
		time.Sleep(slow)
		if synctest.Wait(); !i.served("shop", "costly") || !i.served("shop", "later") || !i.served("billing", "quick") {
			t.Errorf("a change was lost, or compiled twice: %d metrics are in force", len(i.store.Catalog().Definitions()))
		}
	})
}

func TestImportsPastTheBudgetAreLeftOutByName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := config.NewStore()
		store.Budget = budget.New(4 * 2 * (&config.Declaration{Spec: config.MetricSpec{Name: "a"}}).Size())
		i := startImporting(t, store)
		clusterWide := func(name string, rank config.Rank) config.Declaration {
			return config.Declaration{Spec: config.MetricSpec{Name: name, Prometheus: &prometheus.Spec{Query: "up"}}, Rank: rank}
		}
		store.Set("file", "metrics", config.Content{Metrics: []config.Declaration{clusterWide("c", config.Imported), clusterWide("d", config.Native)}})
		i.add("shop", "a", "b", "c", "d")
		if def := store.Catalog().Lookup("shop", "", "c"); !i.served("shop", "b") || !strings.Contains(fmt.Sprint(def.Problems), "has no room") {
			t.Errorf("the first that is left out is %+v", def)
		}
		if !i.served("shop", "d") {
			t.Error("one that is left out hides a native metric, which would have won")
		}
	})
}

package teams

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/file"
	"github.com/plumbline/plumbline/config/internal/kubesource"
)

// largeMetrics are named m0, m1 and so on. Each counts for about 11 kB.
func largeMetrics(count int) string {
	text := "metrics:\n"
	for i := range count {
		text += fmt.Sprintf("- {name: m%d, prometheus: {query: 'up{a=\"%s\"}'}}\n", i, strings.Repeat("a", 2000))
	}
	return text
}

func working(store *config.Store, namespace string) (count int) {
	for _, def := range store.Catalog().Definitions() {
		if def.Scope == namespace && len(def.Problems) == 0 {
			count++
		}
	}
	return count
}

func TestTeamsTogetherStayWithinTheBudgetAndTakeNothingFromEachOther(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.memory = 2 << 20
		store, admin := c.start()
		c.must(admin.LoadBytes([]byte(openToAll + "\n" + metric("m39"))))
		write := func(namespace string, count int) {
			c.namespace = namespace
			c.apply("metrics", "key", largeMetrics(count))
		}
		write("working", 20)
		costly, total := []string{"a", "b", "c", "d", "shop"}, 0
		for _, namespace := range costly {
			write(namespace, 40)
			total += working(store, namespace)
		}
		if total < 80 || total > 110 || working(store, "working") != 20 {
			c.Fatalf("the costly teams have %d metrics, and the one before them %d", total, working(store, "working"))
		}
		if def := store.Catalog().Lookup("shop", "", "m39"); !strings.Contains(fmt.Sprint(def.Problems), "has no room") || len(c.events()) != 1 {
			c.Errorf("a metric that is left out is defined at %s, with %v; the events are %q", def.Source, def.Problems, c.events())
		}
		if write("newcomer", 2); working(store, "newcomer") != 2 {
			c.Error("an ordinary team cannot add metrics")
		}
		if write("working", 25); working(store, "working") < 20 {
			c.Errorf("a team that cannot grow is left with %d metrics", working(store, "working"))
		}
		if restarted, _ := c.start(); working(restarted, "working") != 25 || working(restarted, "newcomer") != 2 || working(restarted, "shop") == 40 {
			c.Error("after a restart, the smaller teams do not go first")
		}
		for _, namespace := range costly[:4] {
			c.must(c.client.CoreV1().ConfigMaps(namespace).Delete(c.Context(), "metrics", metav1.DeleteOptions{}))
		}
		if c.settle(); working(store, "shop") != 40 || working(store, "working") != 25 || store.Catalog().Problems() != nil {
			c.Errorf("with room again, there are still these problems: %v", store.Catalog().Problems())
		}
	})
}

// BenchmarkCostliestTeams reports the heap that is kept for 50 teams, each at its limit of PromQL, in
// the form that costs the most.
func BenchmarkCostliestTeams(b *testing.B) {
	texts := map[string]string{}
	for key := range 4 {
		text := "metrics:\n"
		for i := range 8 {
			text += fmt.Sprintf("- {name: m%d-%d, prometheus: {query: 'x{%s}'}}\n", key, i, strings.Repeat(`a="<<b>>",`, 1600))
		}
		texts[fmt.Sprint(key)] = text
	}
	for b.Loop() {
		store := config.NewStore()
		if err := file.New("config.yaml", store).LoadBytes([]byte(openToAll)); err != nil {
			b.Fatal(err)
		}
		for i := range 50 {
			t := team{namespace: fmt.Sprint("team-", i), turns: make(chan struct{}, 1)}
			store.SetParts(sourceName, t.Declare([]kubesource.Entry[data]{{Name: "metrics", Value: data{texts: texts}}}, store.Budget.Open()))
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		b.ReportMetric(float64(stats.HeapAlloc>>20), "live-MiB")
		b.ReportMetric(float64(len(store.Catalog().Definitions())), "metrics")
	}
}

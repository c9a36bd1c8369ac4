package follow

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline/plumbline/config"
)

func object(namespace, name, meaning string, age time.Duration) any {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, CreationTimestamp: metav1.NewTime(time.Unix(1e9, 0).Add(-age))},
		Data:       map[string]string{"meaning": meaning},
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
			objects := newTable(func(cm *corev1.ConfigMap) (string, bool) { return cm.Data["meaning"], cm.Data["meaning"] != "" })
			objects.replace([]any{shop, billing})
			objects.take()
			objects.replace(test.items)
			got, taken := "", objects.take()
			for _, namespace := range slices.Sorted(maps.Keys(taken)) {
				var meanings []string
				for _, e := range taken[namespace] {
					meanings = append(meanings, e.meaning)
				}
				if namespace != "" || meanings != nil {
					got += fmt.Sprint(namespace, meanings)
				}
			}
			if got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestANamespaceIsBounded(t *testing.T) {
	f := follower[*corev1.ConfigMap, int]{Source: Source[*corev1.ConfigMap, int]{
		Declare: func(counts []int, _ Backends) []config.Declaration { return make([]config.Declaration, counts[0]) },
	}}
	if metrics, problems := f.content("shop", []entry[int]{{meaning: maxMetrics}}).Derive(nil); len(metrics) != maxMetrics || problems != nil {
		t.Errorf("at the limit: %d metrics and problems %v", len(metrics), problems)
	}
	metrics, problems := f.content("shop", []entry[int]{{meaning: maxMetrics + 1}}).Derive(nil)
	if len(metrics) != maxMetrics || !strings.Contains(fmt.Sprint(problems), "namespace shop has reached its limit") {
		t.Errorf("past the limit: %d metrics and problems %v", len(metrics), problems)
	}
}

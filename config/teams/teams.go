// Package teams serves the metrics that teams declare in labelled ConfigMaps, each for its own
// namespace.
package teams

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"

	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/internal/kubesource"
	"github.com/plumbline/plumbline/config/kubewatch"
)

// sourceName is what the store knows this source by. Each ConfigMap is a part of it.
const sourceName = "team ConfigMaps"

// maxKeys bounds the data keys of one ConfigMap.
const maxKeys = 100

// Source follows the labelled ConfigMaps of every namespace.
type Source struct {
	objects *kubesource.Source[*corev1.ConfigMap, data]
	events  *reporter
}

// New returns a source that the store awaits until Run has listed every ConfigMap.
func New(client kubernetes.Interface, store *config.Store) *Source {
	const selector = config.TeamLabel + "=true"
	configMaps, events := client.CoreV1().ConfigMaps(metav1.NamespaceAll), newReporter(client)
	return &Source{events: events, objects: kubesource.New(store, kubesource.Format[*corev1.ConfigMap, data]{
		Name: sourceName,
		Resource: kubewatch.Resource{
			Name: "ConfigMaps", Client: client,
			List: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				options.LabelSelector = selector
				return configMaps.List(ctx, options)
			},
			Watch: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				options.LabelSelector = selector
				return configMaps.Watch(ctx, options)
			},
		},
		Read:         dataOf,
		NewNamespace: func(name string) kubesource.Namespace[data] { return &team{namespace: name, events: events} },
	})}
}

// Run keeps the store up to date until ctx ends. It is called once.
func (s *Source) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { s.events.run(ctx) })
	s.objects.Run(ctx)
}

// data is what matters of a ConfigMap.
type data struct {
	uid   types.UID
	texts map[string]string
}

func dataOf(cm *corev1.ConfigMap) (data, bool) {
	d := data{cm.UID, map[string]string{}}
	maps.Copy(d.texts, cm.Data)
	// kubectl create configmap --from-file puts a UTF-16 file under binaryData.
	for key, bytes := range cm.BinaryData {
		d.texts[key] = string(bytes)
	}
	return d, cm.Labels[config.TeamLabel] == "true"
}

// team is the ConfigMaps of one namespace.
type team struct {
	namespace string
	events    *reporter
	// known goes by the name of the part, which is namespace/name.
	known map[string]*configMap
}

// configMap is what is remembered of one.
type configMap struct {
	kubesource.Entry[data]
	// lastGood holds the metrics of each data key, from its last text that could be read.
	lastGood map[string][]config.Declaration
	// kept counts the metrics that were handed over, and cut is true if it has more.
	kept int
	cut  bool
	// reported is a digest of the problems that it was last told of.
	reported string
}

// Declare implements kubesource.Namespace.
func (t *team) Declare(entries []kubesource.Entry[data]) map[string]config.Content {
	changed, before := map[string]config.Content{}, t.known
	t.known = make(map[string]*configMap, len(entries))
	// A metric takes far more memory than its text, so those that the store would leave out are not
	// kept. The first of them is, for the store to report.
	room := config.MaxTeamMetrics + 1
	for _, entry := range entries {
		part := t.namespace + "/" + entry.Name
		cm := before[part]
		if cm == nil || cm.Value.uid != entry.Value.uid {
			cm = &configMap{}
		}
		if cm.lastGood == nil || !maps.Equal(cm.Value.texts, entry.Value.texts) || cm.kept > room || cm.cut && cm.kept < room {
			cm.Entry = entry
			changed[part] = cm.read(t.namespace, room)
		}
		t.known[part], room = cm, max(room-cm.kept, 1)
	}
	for part := range before {
		if t.known[part] == nil {
			changed[part] = config.Content{}
		}
	}
	return changed
}

// read parses each data key, and keeps as many metrics as there is room for. A key that cannot be read
// keeps its last good metrics.
func (cm *configMap) read(namespace string, room int) config.Content {
	origin, content := "configmap/"+namespace+"/"+cm.Name, config.Content{Created: cm.Created}
	keys := slices.Sorted(maps.Keys(cm.Value.texts))
	if len(keys) > maxKeys {
		content.Problems = []config.Problem{{Source: origin, Message: fmt.Sprintf(
			"it has more than the limit of %d data keys, so those after %q are left out; join some", maxKeys, keys[maxKeys-1])}}
		for _, key := range keys[maxKeys:] {
			content.Add(config.Mentioned(namespace, []byte(cm.Value.texts[key])))
		}
		keys = keys[:maxKeys]
	}
	lastGood := make(map[string][]config.Declaration, len(keys))
	cm.cut = false
	for _, key := range keys {
		read := config.ReadTeam(origin+"["+key+"]", namespace, []byte(cm.Value.texts[key]))
		if len(read.Problems) > 0 && len(cm.lastGood[key]) > 0 {
			read.Metrics = cm.lastGood[key]
			read.Problems[0].Message += " (the key's last good metrics stay in force)"
		}
		if left := room - len(content.Metrics); len(read.Metrics) > left {
			read.Metrics, cm.cut = slices.Clone(read.Metrics[:left]), true
		}
		lastGood[key] = read.Metrics
		content.Add(read)
	}
	cm.lastGood, cm.kept = lastGood, len(content.Metrics)
	return content
}

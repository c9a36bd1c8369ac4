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
	"github.com/plumbline/plumbline/config/budget"
	"github.com/plumbline/plumbline/config/internal/kubesource"
	"github.com/plumbline/plumbline/config/kubewatch"
)

// sourceName is what the store knows this source by. Each ConfigMap is a part of it.
const sourceName = "team ConfigMaps"

const (
	// maxKeys bounds the data keys of one ConfigMap, and maxProblems those of its keys that cannot be read.
	maxKeys     = 100
	maxProblems = 25
	// Parsing takes up to a hundred times the memory of a text, so those above largeText take turns.
	largeText    = 16 << 10
	largeAtATime = 2
)

// Source follows the labelled ConfigMaps of every namespace.
type Source struct {
	objects *kubesource.Source[*corev1.ConfigMap, data]
	events  *reporter
}

// New returns a source that the store awaits until Run has listed every ConfigMap.
func New(client kubernetes.Interface, store *config.Store) *Source {
	const selector = config.TeamLabel + "=true"
	configMaps, events := client.CoreV1().ConfigMaps(metav1.NamespaceAll), newReporter(client)
	turns := make(chan struct{}, largeAtATime)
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
		Read: dataOf,
		NewNamespace: func(name string) kubesource.Namespace[data] {
			return &team{namespace: name, events: events, turns: turns}
		},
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
	// turns is the semaphore for large texts, which all teams share.
	turns chan struct{}
	// known is keyed by the name of the part, which is namespace/name.
	known map[string]*configMap
}

// configMap is what a team remembers of one ConfigMap between changes.
type configMap struct {
	kubesource.Entry[data]
	// lastGood holds the metrics of each data key, from its last text that could be read.
	lastGood map[string][]config.Declaration
	// reported is a digest of the problems in its last Event.
	reported string
}

// Declare implements kubesource.Namespace.
func (t *team) Declare(entries []kubesource.Entry[data], memory *budget.Account) map[string]config.Content {
	parts, before := map[string]config.Content{}, t.known
	for part := range before {
		parts[part] = config.Content{}
	}
	t.known = make(map[string]*configMap, len(entries))
	// A metric takes far more memory than its text, so those that the store would leave out are not
	// kept. The first of them in each ConfigMap is, for the store to report.
	room := config.MaxTeamMetrics + 1
	for _, entry := range entries {
		part := t.namespace + "/" + entry.Name
		cm := before[part]
		if cm == nil || cm.Value.uid != entry.Value.uid {
			cm = &configMap{}
		}
		cm.Entry, t.known[part] = entry, cm
		parts[part] = t.read(cm, room, memory)
		room = max(room-len(parts[part].Metrics), 1)
	}
	return parts
}

// read parses each data key, and keeps the metrics that there is room and memory for. A key that cannot
// be read keeps its last good metrics.
func (t *team) read(cm *configMap, room int, memory *budget.Account) config.Content {
	origin, content := "configmap/"+t.namespace+"/"+cm.Name, config.Content{Created: cm.Created}
	keys := slices.Sorted(maps.Keys(cm.Value.texts))
	if len(keys) > maxKeys {
		content.Problems = []config.Problem{{Source: origin, Message: fmt.Sprintf(
			"it has more than the limit of %d data keys, so those after %q are left out; join some", maxKeys, keys[maxKeys-1])}}
		for _, key := range keys[maxKeys:] {
			content.Add(config.Mentioned(t.namespace, []byte(cm.Value.texts[key])))
		}
		keys = keys[:maxKeys]
	}
	lastGood, outOfMemory := make(map[string][]config.Declaration, len(keys)), false
	for _, key := range keys {
		read := t.parse(origin+"["+key+"]", cm.Value.texts[key])
		if len(read.Problems) > 0 && len(cm.lastGood[key]) > 0 {
			read.Metrics = cm.lastGood[key]
			read.Problems[0].Message += " (the key's last good metrics stay in force)"
		}
		read.Problems = read.Problems[:min(len(read.Problems), max(maxProblems-len(content.Problems), 0))]
		kept := 0
		for _, d := range read.Metrics[:min(len(read.Metrics), room-len(content.Metrics))] {
			if memory.Take(d.Size()) {
				kept++
			} else if !outOfMemory {
				content.Problems, outOfMemory = slices.Insert(content.Problems, 0, d.OutOfMemory()), true
			}
		}
		read.Metrics = slices.Clone(read.Metrics[:kept])
		lastGood[key] = read.Metrics
		content.Add(read)
	}
	cm.lastGood = lastGood
	return content
}

func (t *team) parse(origin, text string) config.Content {
	if len(text) > largeText {
		t.turns <- struct{}{}
		defer func() { <-t.turns }()
	}
	return config.ReadTeam(origin, t.namespace, []byte(text))
}

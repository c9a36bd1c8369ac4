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
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/plumbline/plumbline/config"
)

// sourceName is what the store knows this source by. Each ConfigMap is a part of it.
const sourceName = "team ConfigMaps"

// maxKeys bounds the data keys of one ConfigMap.
const maxKeys = 100

// Source follows the labelled ConfigMaps of every namespace.
type Source struct {
	client kubernetes.Interface
	store  *config.Store

	// changed and swapped wake the loop: for a ConfigMap, and for a new catalog.
	changed, swapped chan struct{}
	mu               sync.Mutex
	// dirty holds the latest state of each ConfigMap that has changed, and nil for one that is gone.
	dirty map[string]*corev1.ConfigMap

	// known belongs to the loop.
	known map[string]*configMap
}

// configMap is what is remembered of one.
type configMap struct {
	reference corev1.ObjectReference
	keys      map[string]dataKey
	// keyCount includes the keys past maxKeys.
	keyCount int
	// version is the resource version at which its data last changed.
	version string
	// reported is a digest of the problems that it was last told of.
	reported string
}

type dataKey struct {
	text string
	// metrics come from the last text that could be read.
	metrics    []config.Declaration
	unreadable config.Unreadable
}

// New returns a source that the store awaits until Run has listed every ConfigMap.
func New(client kubernetes.Interface, store *config.Store) *Source {
	s := &Source{
		client: client, store: store,
		changed: make(chan struct{}, 1), swapped: make(chan struct{}, 1),
		dirty: map[string]*corev1.ConfigMap{}, known: map[string]*configMap{},
	}
	store.Await(sourceName)
	// A ConfigMap's problems also change with its neighbours and with the backends.
	store.OnChange(func(*config.Catalog) { wake(s.swapped) })
	return s
}

// Run keeps the store up to date until ctx ends. It is called once.
func (s *Source) Run(ctx context.Context) {
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: s.listWatch(),
		ObjectType:    &corev1.ConfigMap{},
		Transform:     trim,
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { s.note(object, true) },
			UpdateFunc: func(_, object any) { s.note(object, true) },
			DeleteFunc: func(object any) { s.note(object, false) },
		},
	})
	events := newReporter(s.client)
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { informer.RunWithContext(ctx) })
	running.Go(func() { events.run(ctx) })
	if !cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
		return
	}
	s.deliver(true)
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.changed:
			s.deliver(false)
		case <-s.swapped:
			s.report(klog.FromContext(ctx), events)
		}
	}
}

// listWatch selects the labelled ConfigMaps, and keeps the store told of whether that works.
func (s *Source) listWatch() cache.ListerWatcher {
	const selector = config.TeamLabel + "=true"
	configMaps := s.client.CoreV1().ConfigMaps(metav1.NamespaceAll)
	failed := func(verb string, err error) error {
		if err != nil {
			s.store.Fail(sourceName, fmt.Errorf("cannot %s ConfigMaps: %w", verb, err))
		}
		return err
	}
	return cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.LabelSelector = selector
			list, err := configMaps.List(ctx, options)
			return list, failed("list", err)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector = selector
			watcher, err := configMaps.Watch(ctx, options)
			// A server that cannot stream the first list refuses that, and is then asked for a plain one.
			if err == nil {
				s.store.Fail(sourceName, nil)
			} else if options.SendInitialEvents != nil && apierrors.ReasonForError(err) != metav1.StatusReasonUnknown {
				return nil, err
			}
			return watcher, failed("watch", err)
		},
	}, s.client)
}

// trim drops what is never read. The annotation of kubectl apply alone repeats all the data.
func trim(object any) (any, error) {
	if cm, ok := object.(*corev1.ConfigMap); ok {
		cm.Annotations, cm.ManagedFields = nil, nil
	}
	return object, nil
}

func (s *Source) note(object any, exists bool) {
	name, err := cache.DeletionHandlingMetaNamespaceKeyFunc(object)
	if err != nil {
		return
	}
	cm, _ := object.(*corev1.ConfigMap)
	if !exists || cm.Labels[config.TeamLabel] != "true" {
		cm = nil
	}
	s.mu.Lock()
	s.dirty[name] = cm
	s.mu.Unlock()
	wake(s.changed)
}

func wake(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// deliver puts all that has changed in force at once, so a burst of changes costs one swap.
func (s *Source) deliver(first bool) {
	s.mu.Lock()
	dirty := s.dirty
	s.dirty = map[string]*corev1.ConfigMap{}
	s.mu.Unlock()
	contents := map[string]config.Content{}
	if first {
		contents[""] = config.Content{} // Finding no ConfigMap is a delivery too.
	}
	for name, cm := range dirty {
		if cm == nil {
			delete(s.known, name)
			contents[name] = config.Content{}
		} else if content, changed := s.read(name, cm); changed {
			contents[name] = content
		}
	}
	s.store.Batch(func() {
		for name, content := range contents {
			s.store.Set(sourceName, name, content)
		}
	})
}

// read parses the data keys that have changed. One that cannot be read keeps its last good metrics.
func (s *Source) read(name string, cm *corev1.ConfigMap) (content config.Content, changed bool) {
	state := s.known[name]
	if state == nil || state.reference.UID != cm.UID {
		state = &configMap{reference: corev1.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: cm.Namespace, Name: cm.Name, UID: cm.UID}}
		s.known[name], changed = state, true
	}
	texts := map[string]string{}
	maps.Copy(texts, cm.Data)
	// kubectl create configmap --from-file puts a UTF-16 file under binaryData.
	for key, data := range cm.BinaryData {
		texts[key] = string(data)
	}
	content.Created = cm.CreationTimestamp.Time
	names := slices.Sorted(maps.Keys(texts))
	if len(names) > maxKeys {
		content.Problems = []config.Problem{{Source: "configmap/" + name, Message: fmt.Sprintf(
			"it has more than the limit of %d data keys, so those after %q are left out; join some", maxKeys, names[maxKeys-1])}}
		names = names[:maxKeys]
	}
	keys := make(map[string]dataKey, len(names))
	for _, key := range names {
		entry, seen := state.keys[key]
		if !seen || entry.text != texts[key] {
			changed = true
			metrics, unreadable := config.ReadTeam(fmt.Sprintf("configmap/%s[%s]", name, key), cm.Namespace, []byte(texts[key]))
			if unreadable == nil {
				entry.metrics = metrics
			} else if len(entry.metrics) > 0 {
				unreadable[0].Message += " (the key's last good metrics stay in force)"
			}
			entry.unreadable = unreadable
		}
		entry.text = texts[key]
		keys[key] = entry
		content.Add(config.Content{Metrics: entry.metrics, Problems: entry.unreadable})
	}
	changed = changed || len(texts) != state.keyCount
	if state.keys, state.keyCount = keys, len(texts); changed {
		state.version = cm.ResourceVersion
	}
	return content, changed
}

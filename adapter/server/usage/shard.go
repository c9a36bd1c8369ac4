package usage

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/plumbline/plumbline/adapter/cluster"
	"github.com/plumbline/plumbline/config"
)

const (
	// maxContainers keeps a reply quick, and well below backends.MaxSeries although it may also hold
	// pause containers and those of pods that have just gone.
	maxContainers = 4000
	// maxValueBytes keeps a query short, although its checks repeat the matchers.
	maxValueBytes = 1500
)

// shard is the pods or nodes that one query reads.
type shard struct {
	consumers []*cluster.Consumer
	// namespace is empty unless they are all of one.
	namespace string
	// key is the selector key that narrows the query to values, or empty.
	key    string
	values []string
}

func (s shard) selector() labels.Selector {
	if s.key == "" {
		return nil
	}
	term, _ := labels.NewRequirement(s.key, selection.In, s.values) // It accepts any namespace, and any end of a name.
	return labels.NewSelector().Add(*term)
}

// shardsOf divides pods among few queries. Small namespaces share one. A large one is split by the
// last character of the pods' names, which is random for most, and keeps names out of the query.
func shardsOf(pods []*cluster.Consumer) []shard {
	var shards []shard
	for _, s := range pack(pods, config.UsageNamespaces, func(pod *cluster.Consumer) string { return pod.Namespace }) {
		if len(s.values) > 1 {
			shards = append(shards, s)
			continue
		}
		parts := pack(s.consumers, config.UsagePodEndings, func(pod *cluster.Consumer) string { return pod.Name[len(pod.Name)-1:] })
		if len(parts) == 1 {
			parts[0].key = "" // The query of a whole namespace stays the same while its pods come and go.
		}
		for _, part := range parts {
			part.namespace = s.values[0]
			shards = append(shards, part)
		}
	}
	return shards
}

// pack groups pods by their value for a key, and fills shards with whole groups, in order of value.
func pack(pods []*cluster.Consumer, key string, valueOf func(*cluster.Consumer) string) []shard {
	groups, sizes := map[string][]*cluster.Consumer{}, map[string]int{}
	for _, pod := range pods {
		value := valueOf(pod)
		groups[value] = append(groups[value], pod)
		sizes[value] += len(pod.Containers)
	}
	var shards []shard
	var containers, bytes int
	for _, value := range slices.Sorted(maps.Keys(groups)) {
		containers, bytes = containers+sizes[value], bytes+len(value)+1
		if len(shards) == 0 || containers > maxContainers || bytes > maxValueBytes {
			shards, containers, bytes = append(shards, shard{key: key}), sizes[value], len(value)+1
		}
		s := &shards[len(shards)-1]
		s.consumers, s.values = append(s.consumers, groups[value]...), append(s.values, value)
	}
	return shards
}

// Package convert turns other adapters' files into a native configuration, and into the HPAs that go
// with it. Whatever it leaves out gets a remark, and it prints no secret.
package convert

import (
	"context"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/compat/cloudwatchadapter"
	"github.com/plumbline/plumbline/config/compat/keda"
	"github.com/plumbline/plumbline/config/compat/kubemetricsadapter"
	"github.com/plumbline/plumbline/config/compat/prometheusadapter"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
	"github.com/plumbline/plumbline/config/manifest"
)

// Input is a file.
type Input struct {
	Name string
	Data []byte
}

// Options supply what the files leave open.
type Options struct {
	// Namespace is that of an object without one. Empty means "default".
	Namespace string
	// SecretsDir is where the adapter will find Secrets.
	SecretsDir string
	// Servers are those that kube-metrics-adapter was started with.
	Servers kubemetricsadapter.Servers
	// Rules are the flags of prometheus-adapter, and whether to ask its Prometheus for names.
	Rules prometheusadapter.ConvertOptions
	// CustomAPI makes the HPAs of ScaledObjects ask through the custom metrics API, which Plumbline
	// can serve while KEDA owns the external one.
	CustomAPI bool
	// KeepOneReplica gives minReplicas: 1 to a workload that KEDA scales to zero.
	KeepOneReplica bool
}

// Remark is something to know about an input. Its texts are fit for a terminal.
type Remark struct {
	// Place names the file, the line and the object.
	Place   string
	Message string
	// Lost is true if it is about something that is not carried over.
	Lost bool
}

// Result is a conversion.
type Result struct {
	// Remarks are in the order of the inputs.
	Remarks []Remark
	// FromChart is true if the input has values of prometheus-adapter's chart.
	FromChart bool

	document document
	values   *yaml.Node
	hpas     []printedHPA
}

type converter struct {
	Options
	Result
	// servers are the backends of Options.Servers.
	servers         []config.BackendDeclaration
	authentications []manifest.Object
	release         *release
	// args are those that the adapter needs beside the configuration.
	args []string
	// keepsRules and keepsExternalRules are true once there are rules whose metrics' names are not all known.
	keepsRules, keepsExternalRules bool
	// backendNames is keyed by the digest of a backend's settings, secrets included.
	backendNames map[string]string
	// names are those of the metrics so far, and externalMetrics those that come from ExternalMetrics.
	names, externalMetrics readers
	seen                   map[objectName]bool
	// selectorKeys has the keys in the selectors of the HPAs, by the metric's name in lower case.
	selectorKeys map[string][]string
	rulesRead    map[*Input]bool
}

type objectName struct{ kind, namespace, name string }

const scaledObjectKind = "ScaledObject"

// Convert tells each format by its content. It fails only on a mistake in the options, or when ctx ends.
func Convert(ctx context.Context, inputs []Input, options Options) (*Result, error) {
	servers, err := options.Servers.Backends()
	if err != nil {
		return nil, err
	}
	if _, err := options.Rules.Flags.Backend(); err != nil {
		return nil, err
	}
	c := &converter{
		Options: options, servers: servers, seen: map[objectName]bool{},
		selectorKeys: map[string][]string{}, rulesRead: map[*Input]bool{},
		backendNames: map[string]string{}, names: readers{}, externalMetrics: readers{},
	}
	c.document.APIVersion = config.APIVersion
	var items []*item
	for i := range inputs {
		items = append(items, c.split(&inputs[i])...)
	}
	pending := func() []*item { return slices.DeleteFunc(slices.Clone(items), func(it *item) bool { return it.done }) }
	for _, it := range pending() {
		it.done = !c.sortOut(it)
	}
	if c.FromChart = c.release != nil; c.FromChart {
		c.chart(c.release)
	}
	// Metrics that must keep their names go first, so that a made-up name never takes one of them.
	for _, it := range pending() {
		switch it.Kind {
		case cloudwatchadapter.Kind:
			c.externalMetric(it)
		case "", "ConfigMap":
			c.rules(ctx, it)
		}
	}
	for _, it := range pending() {
		switch it.Kind {
		case scaledObjectKind:
			c.scaledObject(it)
		case manifest.HPAKind:
			c.hpa(it)
		}
	}
	c.values = c.chartValues()
	for _, it := range items {
		c.Remarks = append(c.Remarks, it.remarks...)
	}
	if metrics, _, lost := c.Counts(); metrics+lost+len(c.hpas) == 0 && !c.FromChart && c.document.ResourceRules == nil {
		c.Remarks = append(c.Remarks, Remark{Place: "the input", Lost: true,
			Message: "there is nothing to convert; give prometheus-adapter's rules or values, ExternalMetrics, annotated HPAs or ScaledObjects"})
	}
	return &c.Result, ctx.Err()
}

// sortOut records what other items need to know of this one, such as an authentication or an HPA's
// selectors. It reports whether the item is still to be converted.
func (c *converter) sortOut(it *item) bool {
	identity := objectName{it.Kind, it.Namespace, it.Name}
	switch {
	case c.claimCharts(it):
	case it.Kind == "" || it.Kind == "ConfigMap":
		return true
	case it.Kind == manifest.HPAKind, it.Kind == scaledObjectKind && keda.Owns(it.Object), it.Kind == cloudwatchadapter.Kind && it.Group == cloudwatchadapter.Group:
		if c.seen[identity] {
			it.Lose("an earlier object has the same namespace and name; give only one of them")
			return false
		}
		c.seen[identity] = true
		c.learnSelectors(it)
		// An HPA is judged once it is known to hold queries.
		return it.Kind == manifest.HPAKind || !it.isTemplate()
	case keda.IsAuthentication(it.Object):
		if !it.isTemplate() {
			c.authentications = append(c.authentications, it.Object)
		}
	case keda.Owns(it.Object):
		it.Lose("of KEDA's objects only a ScaledObject can become an HPA")
	case it.Version == "" && (it.Kind == cloudwatchadapter.Kind || it.Kind == scaledObjectKind):
		it.Lose("apiVersion is missing; add it, or check its spelling")
	case it.Kind == cloudwatchadapter.Kind || it.Kind == scaledObjectKind:
		it.Lose("its apiVersion is %s, and only keda.sh, keda.k8s.io and %s are read", message.Quote(it.GroupVersion().String()), cloudwatchadapter.Group)
	case c.learnFlags(it):
	default:
		it.Note("passed over, since it defines no metric")
	}
	return false
}

// scope returns the namespaces that may read an object's metrics.
func (c *converter) scope(it *item) []string {
	if c.Namespace == "" && strictyaml.Text(it.Root, "metadata", "namespace") == "" {
		it.Note("it names no namespace, so default is assumed; choose another with --namespace")
	}
	return []string{it.Namespace}
}

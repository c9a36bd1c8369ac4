// Package convert turns other adapters' files into a native configuration, and into the HPAs that go
// with it. It accounts for all that it is given, and repeats no secret.
package convert

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/compat/cloudwatchadapter"
	"github.com/plumbline/plumbline/config/compat/keda"
	"github.com/plumbline/plumbline/config/compat/kubemetricsadapter"
	"github.com/plumbline/plumbline/config/compat/prometheusadapter"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
)

// Limits bound one input. They leave room for every HPA of a large cluster.
var Limits = strictyaml.Limits{Bytes: 32 << 20, Nodes: 2_000_000}

// Input is a file.
type Input struct {
	Name string
	Data []byte
}

// Options say what the files do not.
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
	// Document has no problems.
	Document config.Document
	// Remarks are in the order of the inputs.
	Remarks []Remark

	hpas []manifest
}

// Lost counts what is not carried over.
func (r *Result) Lost() (count int) {
	for _, remark := range r.Remarks {
		if remark.Lost {
			count++
		}
	}
	return count
}

type converter struct {
	Options
	Result
	// servers are the backends of Options.Servers.
	servers         []config.BackendDeclaration
	authentications keda.Authentications
	// backendNames goes by the digest of a backend's settings, secrets included.
	backendNames map[string]string
	// names are those of the metrics so far, and externalMetrics those that come from ExternalMetrics.
	names, externalMetrics readers
	seen                   map[objectName]bool
	// selectorKeys has the keys in the selectors of the HPAs, by the metric's name in lower case.
	selectorKeys map[string][]string
	rulesRead    map[*Input]bool
}

type objectName struct {
	kind            schema.GroupKind
	namespace, name string
}

// The kinds that are converted.
var (
	configMapKind      = schema.GroupKind{Kind: "ConfigMap"}
	externalMetricKind = schema.GroupKind{Group: cloudwatchadapter.Group, Kind: cloudwatchadapter.Kind}
	scaledObjectKind   = schema.GroupKind{Group: keda.Group, Kind: "ScaledObject"}
	hpaKind            = schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}
)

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
		Options: options, servers: servers, authentications: keda.Authentications{}, seen: map[objectName]bool{},
		selectorKeys: map[string][]string{}, rulesRead: map[*Input]bool{},
		backendNames: map[string]string{}, names: readers{}, externalMetrics: readers{},
	}
	c.Document.APIVersion = config.APIVersion
	var items []*item
	for i := range inputs {
		items = append(items, c.split(&inputs[i])...)
	}
	pending := func(step func(*item)) {
		for _, it := range items {
			if it.root != nil && len(it.remarks) == 0 {
				step(it)
			}
		}
	}
	pending(c.survey)
	// Metrics that must keep their names go first, so that a made-up name never takes one of them.
	pending(func(it *item) { c.keepingNames(ctx, it) })
	pending(c.makingNames)
	for _, it := range items {
		c.Remarks = append(c.Remarks, it.remarks...)
	}
	if len(c.Document.Metrics)+len(c.hpas) == 0 && c.Lost() == 0 {
		c.Remarks = append(c.Remarks, Remark{Place: "the input", Lost: true,
			Message: "there is nothing to convert; give prometheus-adapter rules, ExternalMetrics, annotated HPAs or ScaledObjects"})
	}
	return &c.Result, ctx.Err()
}

// survey sets aside what is not converted by itself.
func (c *converter) survey(it *item) {
	identity := objectName{it.kind, it.namespace, it.name}
	switch {
	case it.kind.Kind == "" || it.kind == configMapKind:
	case it.kind == externalMetricKind || it.kind == scaledObjectKind || it.kind == hpaKind:
		if c.seen[identity] {
			it.lose("an earlier object has the same namespace and name; give only one of them")
		}
		c.seen[identity] = true
		c.noteSelectors(it)
	case it.kind.Group == keda.Group && c.authentications.Add(it.root, it.namespace):
	case it.kind.Group == keda.Group:
		it.lose("of KEDA's objects only a ScaledObject can become an HPA")
	case it.kind.Kind == externalMetricKind.Kind || it.kind.Kind == scaledObjectKind.Kind || it.kind.Kind == hpaKind.Kind:
		it.lose("its apiVersion is missing, or is not one that is read")
	default:
		it.note("passed over, since it defines no metric")
	}
}

func (c *converter) keepingNames(ctx context.Context, it *item) {
	switch {
	case it.kind == externalMetricKind:
		c.externalMetric(it)
	case it.kind.Kind == "" || it.kind == configMapKind:
		c.rules(ctx, it)
	}
}

func (c *converter) makingNames(it *item) {
	switch it.kind {
	case scaledObjectKind:
		c.scaledObject(it)
	case hpaKind:
		c.hpa(it)
	}
}

// scope returns the namespaces that may read an object's metrics.
func (c *converter) scope(it *item) []string {
	if c.Namespace == "" && strictyaml.Text(it.root, "metadata", "namespace") == "" {
		it.note("it names no namespace, so default is assumed; choose another with --namespace")
	}
	return []string{it.namespace}
}

package keda

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/cloudwatch"
	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
)

const defaultPollingInterval = backends.Duration(30 * time.Second)

type triggerSpec struct {
	Type              string     `yaml:"type"`
	Name              string     `yaml:"name"`
	MetricType        string     `yaml:"metricType"`
	UseCachedMetrics  bool       `yaml:"useCachedMetrics"`
	AuthenticationRef *reference `yaml:"authenticationRef"`
	Metadata          *yaml.Node `yaml:"metadata"`
}

// trigger is the work on one trigger.
type trigger struct {
	*translation
	// path is its place in the object, such as triggers[0].
	path string
	// unread holds the keys of its metadata that have not been taken yet.
	unread map[string]string
	auth   credentials

	backend config.BackendSpec
	metric  config.MetricSpec
	target  autoscalingv2.MetricTarget
	// emptyWasValue is true if KEDA did not count missing data as a failure.
	emptyWasValue bool
	// broken is true once something that the metric cannot do without is missing or unreadable.
	broken bool
}

// scaler is a type of trigger that becomes a metric.
type scaler struct {
	translate                func(*trigger)
	targetKey, activationKey string
	// defaultTarget is 0 if the target is required.
	defaultTarget float64
}

var scalers = map[string]scaler{
	"prometheus":     {(*trigger).prometheus, "threshold", "activationThreshold", 0},
	"aws-cloudwatch": {(*trigger).cloudWatch, "targetMetricValue", "activationTargetMetricValue", 0},
	"aws-sqs-queue":  {(*trigger).sqs, "queueLength", "activationQueueLength", defaultQueueLength},
}

func (t *translation) trigger(index int, spec triggerSpec, fallback *config.Fallback) {
	g := &trigger{translation: t, path: fmt.Sprintf("triggers[%d]", index), unread: map[string]string{}}
	if g.readMetadata(spec.Metadata); g.broken {
		return
	}
	if spec.Type == "cpu" || spec.Type == "memory" {
		g.resource(spec)
		return
	}
	scaler, known := scalers[spec.Type]
	if !known {
		g.fail("type %s is none of prometheus, aws-cloudwatch, aws-sqs-queue, cpu and memory", message.Quote(spec.Type))
		return
	}
	g.auth = g.credentials(spec.AuthenticationRef)
	scaler.translate(g)
	g.setTarget(spec.MetricType, scaler)
	if g.activate(scaler.activationKey); g.broken {
		return
	}
	g.noteUnread()
	g.metric.Name = t.object.Name + "-" + cmp.Or(spec.Name, fmt.Sprintf("s%d-%s", index, spec.Type))
	if spec.UseCachedMetrics {
		g.metric.CacheFor = cmp.Or(t.spec.PollingInterval, new(defaultPollingInterval))
	}
	if fallback != nil {
		g.applyFallback(*fallback)
	}
	if entry, defined := t.Define(g.path, g.backend, g.metric, g.target); defined {
		t.hpa.Metrics = append(t.hpa.Metrics, entry)
	}
}

// readMetadata refuses a key that is given twice, or whose value is no text, so that neither the
// wrong value nor a default takes its place.
func (g *trigger) readMetadata(metadata *yaml.Node) {
	if metadata == nil {
		return
	}
	pairs, problems := strictyaml.Pairs(metadata)
	for _, problem := range problems {
		g.fail("%s: %s", strings.Join(append([]string{"metadata"}, problem.Path...), "."), problem.Message)
	}
	for _, pair := range pairs {
		if pair.Value.Kind != yaml.ScalarNode {
			g.fail("metadata.%s: must be a single value; put text that starts with { or [ in quotes", pair.Key)
		}
		g.unread[pair.Key] = strings.TrimSpace(strictyaml.Text(pair.Value))
	}
}

func (g *trigger) lose(format string, args ...any) { g.Lose(g.path+": "+format, args...) }
func (g *trigger) note(format string, args ...any) { g.Note(g.path+": "+format, args...) }

func (g *trigger) fail(format string, args ...any) {
	g.broken = true
	g.lose(format+" (the trigger is left out)", args...)
}

// take reads a key of the metadata. Empty means absent.
func (g *trigger) take(key string) string {
	value := g.unread[key]
	delete(g.unread, key)
	return value
}

func (g *trigger) require(key string) string {
	value := g.take(key)
	if value == "" {
		g.fail("%s is required", key)
	}
	return value
}

func (g *trigger) number(key string, otherwise float64) float64 {
	text := g.take(key)
	if text == "" {
		return otherwise
	}
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || !(math.Abs(number) <= config.MaxValue) {
		g.fail("%s: %s is not a number that an HPA can hold", key, message.Quote(text))
		return otherwise
	}
	return number
}

func (g *trigger) flag(key string) (on, given bool) {
	text := g.take(key)
	if text == "" {
		return false, false
	}
	on, err := strconv.ParseBool(text)
	if err != nil {
		g.fail("%s: %s is neither true nor false", key, message.Quote(text))
	}
	return on, true
}

// pairs reads "a=1,b=2". Its error repeats nothing, since such values may be secrets.
func (g *trigger) pairs(key string) backends.Labels {
	var pairs backends.Labels
	for item := range strings.SplitSeq(g.take(key), ",") {
		name, value, found := strings.Cut(item, "=")
		if name = strings.TrimSpace(name); found && name != "" && !strings.ContainsAny(name, " :") {
			pairs = append(pairs, backends.Label{Name: name, Value: strings.TrimSpace(value)})
		} else if strings.TrimSpace(item) != "" {
			g.fail("%s must be a list such as a=1,b=2", key)
			return nil
		}
	}
	return pairs
}

func (g *trigger) noteUnread() {
	var rest []string
	for _, key := range slices.Sorted(maps.Keys(g.unread)) {
		if g.unread[key] != "" {
			rest = append(rest, message.Quote(key))
		}
	}
	if len(rest) > 0 {
		g.note("these keys have no effect on this trigger's number, and are left out: %s", strings.Join(rest, ", "))
	}
}

func (g *trigger) setTarget(metricType string, s scaler) {
	milli := math.Round(1000 * g.number(s.targetKey, s.defaultTarget))
	if milli < 1 && !g.broken {
		g.fail("%s is required, and must be at least 0.001", s.targetKey)
	}
	quantity := resource.NewMilliQuantity(int64(milli), resource.DecimalSI)
	switch kind := autoscalingv2.MetricTargetType(metricType); kind {
	case "", autoscalingv2.AverageValueMetricType:
		g.target = autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: quantity}
	case autoscalingv2.ValueMetricType:
		g.target = autoscalingv2.MetricTarget{Type: kind, Value: quantity}
	default:
		g.fail("metricType: %s is neither AverageValue nor Value", message.Quote(metricType))
	}
}

// whenEmpty carries over what KEDA serves for no data, but only where somebody has asked for it. As a
// default, it is how an outage comes to scale a workload down.
func (g *trigger) whenEmpty(substitute float64) (zero bool) {
	ignore, given := g.flag("ignoreNullValues")
	switch g.emptyWasValue = ignore || !given; {
	case !g.emptyWasValue:
	case substitute != 0:
		g.lose("minMetricValue: no data is an error now, not %g; to keep a workload up meanwhile, use fallback", substitute)
	case given:
		g.metric.OnEmpty, g.metric.ZeroIf = backends.OnZero, &cloudwatch.ZeroIf{Text: backends.Always}
		g.note("ignoreNullValues became zeroIf: always, which also reads an outage as 0; replace it with a proof")
		return true
	default:
		g.note("no data was 0, and is an error now, on which the HPA keeps the workload's size; if the metric is empty while idle, add onEmpty: zero and zeroIf")
	}
	return false
}

// resource adds a cpu or memory trigger to the HPA, which reads those from metrics.k8s.io.
func (g *trigger) resource(spec triggerSpec) {
	target := autoscalingv2.MetricTarget{Type: autoscalingv2.MetricTargetType(cmp.Or(spec.MetricType, g.take("type")))}
	value := &yaml.Node{Kind: yaml.ScalarNode, Value: g.take("value")}
	switch {
	case target.Type == autoscalingv2.UtilizationMetricType && strictyaml.Decode(value, &target.AverageUtilization) == nil && *target.AverageUtilization > 0:
	case target.Type == autoscalingv2.AverageValueMetricType && strictyaml.Decode(value, &target.AverageValue) == nil && target.AverageValue.Sign() > 0:
	default:
		g.fail("a %s trigger needs metricType Utilization or AverageValue, and a value above zero", spec.Type)
		return
	}
	name := corev1.ResourceName(spec.Type)
	metric := autoscalingv2.MetricSpec{Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{Name: name, Target: target}}
	if container := g.take("containerName"); container != "" {
		metric = autoscalingv2.MetricSpec{
			Type:              autoscalingv2.ContainerResourceMetricSourceType,
			ContainerResource: &autoscalingv2.ContainerResourceMetricSource{Name: name, Container: container, Target: target},
		}
	}
	g.noteUnread()
	g.hpa.Metrics = append(g.hpa.Metrics, metric)
}

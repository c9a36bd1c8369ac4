package manifest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
)

// HPAKind is the kind of an HPA, in every version.
const HPAKind = "HorizontalPodAutoscaler"

var metricTypes = []autoscalingv2.MetricSourceType{
	autoscalingv2.ExternalMetricSourceType, autoscalingv2.ObjectMetricSourceType, autoscalingv2.PodsMetricSourceType,
	autoscalingv2.ResourceMetricSourceType, autoscalingv2.ContainerResourceMetricSourceType,
}

// HPAs returns each HPA of a file as Object.HPA does, and passes over all else. Its error is a
// config.Unreadable.
func HPAs(origin string, data []byte) ([]*autoscalingv2.HorizontalPodAutoscaler, error) {
	objects, problems := Objects(origin, data)
	var hpas []*autoscalingv2.HorizontalPodAutoscaler
	for _, object := range objects {
		if object.Kind == HPAKind {
			hpa, more := object.HPA()
			hpas, problems = append(hpas, hpa), append(problems, more...)
		}
	}
	if len(problems) > 0 {
		return nil, problems
	}
	return hpas, nil
}

// HPA reads an HPA of any version as autoscaling/v2. It has the name, namespace, labels, annotations
// and spec that are written: no status, and none of the API server's defaults.
func (o Object) HPA() (*autoscalingv2.HorizontalPodAutoscaler, config.Unreadable) {
	var written struct {
		Metadata struct {
			Labels      map[string]*yaml.Node `yaml:"labels"`
			Annotations map[string]*yaml.Node `yaml:"annotations"`
		} `yaml:"metadata"`
		Spec *yaml.Node `yaml:"spec"`
	}
	if mistakes := strictyaml.DecodeKnown(o.Root, &written); len(mistakes) > 0 {
		return nil, config.ProblemsIn(o.Origin, mistakes...)
	}
	hpa := &autoscalingv2.HorizontalPodAutoscaler{
		TypeMeta: metav1.TypeMeta{APIVersion: autoscalingv2.SchemeGroupVersion.String(), Kind: HPAKind},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: o.Namespace, Name: o.Name,
			Labels: texts(written.Metadata.Labels), Annotations: texts(written.Metadata.Annotations),
		},
	}
	var problems config.Unreadable
	switch version := o.GroupVersion().String(); {
	case !slices.Contains([]string{"autoscaling/v1", "autoscaling/v2beta1", "autoscaling/v2beta2", "autoscaling/v2"}, version):
		problems = append(problems, o.Problem(fmt.Sprintf("%s is no version of an HPA; write autoscaling/v2", message.Quote(version)), "apiVersion"))
	case o.Name == "" || written.Spec == nil:
		problems = append(problems, o.Problem("metadata.name and spec are required"))
	case o.Version == "v1" || o.Version == "v2beta1":
		hpa.Spec, problems = o.oldSpec(written.Spec, hpa.Annotations)
	default:
		problems = o.decodeSpec(written.Spec, &hpa.Spec)
	}
	if problems == nil {
		problems = o.validate(hpa.Spec)
	}
	if problems != nil {
		return nil, problems
	}
	maps.DeleteFunc(hpa.Annotations, func(key, _ string) bool { return strings.HasPrefix(key, oldFieldPrefix) })
	return hpa, nil
}

// texts keeps a key without a value, as in "per-replica:", which counts by its presence.
func texts(nodes map[string]*yaml.Node) map[string]string {
	values := make(map[string]string, len(nodes))
	for key, node := range nodes {
		values[key] = strictyaml.Text(node)
	}
	return values
}

// decodeSpec names the version in each problem, since many a manifest has the keys of another.
func (o Object) decodeSpec(node *yaml.Node, spec any) config.Unreadable {
	mistakes := strictyaml.Decode(node, spec)
	for i, mistake := range mistakes {
		mistakes[i].Path = slices.Concat([]string{"spec"}, mistake.Path)
		mistakes[i].Message += fmt.Sprintf(" (read as %s)", o.GroupVersion())
	}
	return config.ProblemsIn(o.Origin, mistakes...)
}

// validate refuses what would leave a reader of the HPA without a size or a target.
func (o Object) validate(spec autoscalingv2.HorizontalPodAutoscalerSpec) (problems config.Unreadable) {
	if least := *cmp.Or(spec.MinReplicas, new(int32(1))); least < 0 {
		problems = append(problems, o.Problem("cannot be negative", "spec", "minReplicas"))
	} else if spec.MaxReplicas < max(least, 1) {
		problems = append(problems, o.Problem(fmt.Sprintf("is required, and must be at least %d", max(least, 1)), "spec", "maxReplicas"))
	}
	if behavior := spec.Behavior; behavior != nil {
		problems = slices.Concat(problems, o.validateRules("scaleUp", behavior.ScaleUp), o.validateRules("scaleDown", behavior.ScaleDown))
	}
	for i, metric := range spec.Metrics {
		switch at := []string{"spec", "metrics", strconv.Itoa(i)}; {
		case metric.Type != "" && !slices.Contains(metricTypes, metric.Type):
			text := message.Quote(string(metric.Type)) + " is no type of metric; write External, Object, Pods, Resource or ContainerResource"
			problems = append(problems, o.Problem(text, append(at, "type")...))
		case !hasTarget(metric):
			problems = append(problems, o.Problem("needs a type, and the block of that type with a name and a target above zero", at...))
		}
	}
	return problems
}

func hasTarget(metric autoscalingv2.MetricSpec) bool {
	var (
		name   string
		target autoscalingv2.MetricTarget
	)
	switch {
	case metric.Type == autoscalingv2.ExternalMetricSourceType && metric.External != nil:
		name, target = metric.External.Metric.Name, metric.External.Target
	case metric.Type == autoscalingv2.ObjectMetricSourceType && metric.Object != nil:
		name, target = metric.Object.Metric.Name, metric.Object.Target
	case metric.Type == autoscalingv2.PodsMetricSourceType && metric.Pods != nil:
		name, target = metric.Pods.Metric.Name, metric.Pods.Target
	case metric.Type == autoscalingv2.ResourceMetricSourceType && metric.Resource != nil:
		name, target = string(metric.Resource.Name), metric.Resource.Target
	case metric.Type == autoscalingv2.ContainerResourceMetricSourceType && metric.ContainerResource != nil:
		name, target = string(metric.ContainerResource.Name), metric.ContainerResource.Target
	}
	quantity := cmp.Or(target.AverageValue, target.Value)
	return name != "" && (quantity != nil && quantity.Sign() > 0 || target.AverageUtilization != nil && *target.AverageUtilization > 0)
}

// Package keda translates a KEDA ScaledObject into metrics and a plain HPA.
package keda

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	strictjson "sigs.k8s.io/json"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
)

// Group is KEDA's API group.
const Group = "keda.sh"

// OwnerLabel is on an HPA that KEDA has made, and names its ScaledObject.
const OwnerLabel = "scaledobject." + Group + "/name"

const defaultMaxReplicas = 100

// Scaler is what has come of a ScaledObject.
type Scaler struct {
	// HPA lacks the metrics of Triggers. It is nil if an HPA would do something else than KEDA did.
	HPA      *autoscalingv2.HorizontalPodAutoscaler
	Triggers []Trigger
	// Lost says what is not carried over, and Notes what else there is to know. Neither holds a secret.
	Lost, Notes []string
}

// Trigger is one that has become a metric.
type Trigger struct {
	// Path is its place in the object, such as triggers[0].
	Path string
	// Backend has no name. Its URL and headers are as written, with whatever secrets are in them.
	Backend config.BackendSpec
	Metric  config.MetricSpec
	Target  autoscalingv2.MetricTarget
}

// Options say what a ScaledObject does not.
type Options struct {
	// Namespace is that of the object.
	Namespace string
	// Authentications are what its triggers may refer to.
	Authentications Authentications
	// SecretsDir is where the adapter will find Secrets, as NAMESPACE/NAME/KEY.
	SecretsDir string
}

type objectMeta struct {
	Name        string            `yaml:"name"`
	Labels      map[string]string `yaml:"labels"`
	Annotations map[string]string `yaml:"annotations"`
}

type spec struct {
	ScaleTargetRef struct {
		APIVersion             string `yaml:"apiVersion"`
		Kind                   string `yaml:"kind"`
		Name                   string `yaml:"name"`
		EnvSourceContainerName string `yaml:"envSourceContainerName"`
	} `yaml:"scaleTargetRef"`
	PollingInterval       *backends.Duration `yaml:"pollingInterval"`
	CooldownPeriod        *backends.Duration `yaml:"cooldownPeriod"`
	InitialCooldownPeriod *backends.Duration `yaml:"initialCooldownPeriod"`
	IdleReplicaCount      *int32             `yaml:"idleReplicaCount"`
	MinReplicaCount       int32              `yaml:"minReplicaCount"`
	MaxReplicaCount       *int32             `yaml:"maxReplicaCount"`
	Fallback              *fallback          `yaml:"fallback"`
	Advanced              struct {
		RestoreToOriginalReplicaCount bool `yaml:"restoreToOriginalReplicaCount"`
		HPA                           struct {
			Name     string     `yaml:"name"`
			Behavior *yaml.Node `yaml:"behavior"`
		} `yaml:"horizontalPodAutoscalerConfig"`
		ScalingModifiers *yaml.Node `yaml:"scalingModifiers"`
	} `yaml:"advanced"`
	Triggers []triggerSpec `yaml:"triggers"`
}

// translation is the work on one ScaledObject.
type translation struct {
	Scaler
	Options
	meta objectMeta
	spec spec
}

func (t *translation) lose(format string, args ...any) {
	t.Lost = append(t.Lost, fmt.Sprintf(format, args...))
}

func (t *translation) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(t.Notes, note) {
		t.Notes = append(t.Notes, note)
	}
}

// Translate reads a ScaledObject.
func Translate(root *yaml.Node, options Options) Scaler {
	t := &translation{Options: options}
	if !t.decode(root) {
		return t.Scaler
	}
	t.HPA = t.autoscaler()
	fallback := t.fallback()
	for i, trigger := range t.spec.Triggers {
		t.trigger(i, trigger, fallback)
	}
	if len(t.spec.Triggers) == 0 {
		t.lose("triggers: there are none")
	}
	t.accountForActivation()
	t.behavior()
	t.annotations()
	if modifiers := t.spec.Advanced.ScalingModifiers; modifiers != nil && strictyaml.Text(modifiers, "formula") != "" {
		t.withhold("advanced.scalingModifiers: an HPA has no formula; write it as one query over the triggers' metrics")
	}
	return t.Scaler
}

// withhold gives up the HPA, which would scale otherwise than the ScaledObject.
func (t *translation) withhold(format string, args ...any) {
	t.lose(format+" (no HPA is printed)", args...)
	t.HPA = nil
}

func (t *translation) decode(root *yaml.Node) bool {
	var object struct {
		Metadata objectMeta `yaml:"metadata"`
		Spec     spec       `yaml:"spec"`
	}
	mistakes := strictyaml.DecodeKnown(root, &object)
	t.meta, t.spec = object.Metadata, object.Spec
	usable := len(mistakes) == 0
	if node := strictyaml.Find(root, "spec"); usable && node != nil {
		// All that a strict reading adds is unknown keys, which may be those of a newer KEDA.
		mistakes = strictyaml.Decode(node, new(spec))
	}
	for _, mistake := range mistakes {
		t.lose("%s: %s", cmp.Or(strings.Join(mistake.Path, "."), "spec"), mistake.Message)
	}
	if usable && (t.meta.Name == "" || t.spec.ScaleTargetRef.Name == "") {
		t.lose("metadata.name and scaleTargetRef.name are required")
		return false
	}
	return usable
}

func (t *translation) autoscaler() *autoscalingv2.HorizontalPodAutoscaler {
	target, least, most := t.spec.ScaleTargetRef, max(t.spec.MinReplicaCount, 1), int32(defaultMaxReplicas)
	if t.spec.MaxReplicaCount != nil {
		most = *t.spec.MaxReplicaCount
	}
	if most < least {
		t.withhold("maxReplicaCount: %d is below the least of %d replicas", most, least)
		return nil
	}
	maps.DeleteFunc(t.meta.Labels, func(key, _ string) bool { return strings.Contains(key, Group+"/") })
	return &autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: metav1.ObjectMeta{Namespace: t.Namespace, Name: cmp.Or(t.spec.Advanced.HPA.Name, t.meta.Name), Labels: t.meta.Labels},
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{
				APIVersion: cmp.Or(target.APIVersion, "apps/v1"), Kind: cmp.Or(target.Kind, "Deployment"), Name: target.Name,
			},
			MinReplicas: &least, MaxReplicas: most,
		},
	}
}

// accountForActivation covers what KEDA's operator does beside the HPA.
func (t *translation) accountForActivation() {
	switch {
	case t.spec.IdleReplicaCount != nil:
		t.lose("idleReplicaCount: an HPA has no idle state, so the workload keeps minReplicas")
	case t.spec.MinReplicaCount <= 0:
		t.lose("minReplicaCount: 0, KEDA's default, scales to zero, but the HPA keeps one replica; set minReplicaCount: 1 to accept that")
	}
	if t.spec.CooldownPeriod != nil || t.spec.InitialCooldownPeriod != nil {
		t.note("cooldownPeriod and initialCooldownPeriod only time the step to zero, and are left out")
	}
	if t.spec.PollingInterval != nil && !slices.ContainsFunc(t.spec.Triggers, func(s triggerSpec) bool { return s.UseCachedMetrics }) {
		t.note("pollingInterval is left out: the HPA controller sets the pace")
	}
	if t.spec.Advanced.RestoreToOriginalReplicaCount {
		t.lose("advanced.restoreToOriginalReplicaCount: deleting an HPA leaves the workload at its size; remove this key before deleting the ScaledObject, or KEDA resizes it then")
	}
}

func (t *translation) behavior() {
	node := t.spec.Advanced.HPA.Behavior
	if node == nil || t.HPA == nil {
		return
	}
	if err := DecodeKubernetes(node, &t.HPA.Spec.Behavior); err != nil {
		t.withhold("advanced.horizontalPodAutoscalerConfig.behavior: %v", err)
	}
}

// DecodeKubernetes fills one of Kubernetes's own types, which know only JSON. Unknown keys are errors.
func DecodeKubernetes[T any](node *yaml.Node, target *T) error {
	var plain any
	if err := node.Decode(&plain); err != nil {
		return err
	}
	text, err := json.Marshal(plain)
	if err != nil {
		return err
	}
	unknown, err := strictjson.UnmarshalStrict(text, target)
	if len(unknown) > 0 {
		return unknown[0]
	}
	return err
}

func (t *translation) annotations() {
	const prefix = "autoscaling." + Group + "/"
	var others []string
	for _, key := range slices.Sorted(maps.Keys(t.meta.Annotations)) {
		on := isTrue(t.meta.Annotations[key])
		switch key {
		case prefix + "paused", prefix + "paused-replicas":
			if on || key != prefix+"paused" {
				t.withhold("%s: an HPA cannot be paused, and would start scaling at once", key)
			}
		case prefix + "paused-scale-in", prefix + "paused-scale-out":
			if on && t.HPA != nil {
				t.HPA.Spec.Behavior = disable(t.HPA.Spec.Behavior, key == prefix+"paused-scale-out")
			}
		case "kubectl.kubernetes.io/last-applied-configuration":
		default:
			others = append(others, key)
		}
	}
	// Some tools keep a copy of the whole object in an annotation, secrets and all.
	if len(others) > 0 {
		t.note("these annotations are not copied to the HPA: %s", strings.Join(others, ", "))
	}
}

// disable turns off scaling in one direction.
func disable(behavior *autoscalingv2.HorizontalPodAutoscalerBehavior, up bool) *autoscalingv2.HorizontalPodAutoscalerBehavior {
	behavior = cmp.Or(behavior, &autoscalingv2.HorizontalPodAutoscalerBehavior{})
	rules := &behavior.ScaleDown
	if up {
		rules = &behavior.ScaleUp
	}
	*rules = cmp.Or(*rules, &autoscalingv2.HPAScalingRules{})
	(*rules).SelectPolicy = new(autoscalingv2.DisabledPolicySelect)
	return behavior
}

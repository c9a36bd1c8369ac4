// Package keda translates a KEDA ScaledObject into metrics and a plain HPA.
package keda

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
	"github.com/plumbline/plumbline/config/manifest"
)

const (
	group = "keda.sh"
	// groupOfVersion1 is the API group before KEDA 2.
	groupOfVersion1    = "keda.k8s.io"
	defaultMaxReplicas = 100
)

// OwnerLabel is on an HPA that KEDA has made, and names its ScaledObject.
const OwnerLabel = "scaledobject." + group + "/name"

// Owns reports whether an object is of one of KEDA's API groups.
func Owns(object manifest.Object) bool {
	return object.Group == group || object.Group == groupOfVersion1
}

// Output takes what comes of a ScaledObject, apart from its HPA. No message holds a secret.
type Output interface {
	// Define adds the metric of the trigger at a path, and returns the entry with which an HPA asks
	// for it. If it refuses the metric, it reports why. The backend has no name, and may hold secrets.
	Define(path string, backend config.BackendSpec, metric config.MetricSpec, target autoscalingv2.MetricTarget) (autoscalingv2.MetricSpec, bool)
	// Lose names something that is not carried over, and Note anything else there is to know.
	Lose(format string, args ...any)
	Note(format string, args ...any)
}

// Options supply what a ScaledObject leaves open.
type Options struct {
	// Authentications are the TriggerAuthentications and ClusterTriggerAuthentications of the input.
	Authentications []manifest.Object
	// SecretsDir is where the adapter will find Secrets, as NAMESPACE/NAME/KEY.
	SecretsDir string
	// KeepOneReplica gives minReplicas: 1 to a workload that KEDA scales to zero.
	KeepOneReplica bool
}

type objectMeta struct {
	Labels      map[string]string `yaml:"labels"`
	Annotations map[string]string `yaml:"annotations"`
}

type spec struct {
	ScaleTargetRef struct {
		APIVersion             string `yaml:"apiVersion"`
		Kind                   string `yaml:"kind"`
		Name                   string `yaml:"name"`
		EnvSourceContainerName string `yaml:"envSourceContainerName"`
		// KEDA 1 has these two in place of the others.
		DeploymentName string `yaml:"deploymentName"`
		ContainerName  string `yaml:"containerName"`
	} `yaml:"scaleTargetRef"`
	// ScaleType is KEDA 1's: deployment or job.
	ScaleType             string             `yaml:"scaleType"`
	PollingInterval       *backends.Duration `yaml:"pollingInterval"`
	CooldownPeriod        *backends.Duration `yaml:"cooldownPeriod"`
	InitialCooldownPeriod backends.Duration  `yaml:"initialCooldownPeriod"`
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
	Output
	Options
	object manifest.Object
	meta   objectMeta
	spec   spec

	hpa autoscalingv2.HorizontalPodAutoscalerSpec
	// withheld is true if no HPA is to be printed, since none would scale as the ScaledObject does.
	withheld bool
}

// Translate returns the HPA of a ScaledObject, or nil if none can stand in for it. The objects must
// have their namespaces filled in.
func Translate(object manifest.Object, options Options, out Output) *autoscalingv2.HorizontalPodAutoscaler {
	t := &translation{Output: out, Options: options, object: object}
	if !t.decode() {
		return nil
	}
	t.setTargetAndBounds()
	fallback := t.fallback()
	for i, trigger := range t.spec.Triggers {
		t.trigger(i, trigger, fallback)
	}
	t.setBehavior()
	t.applyAnnotations()
	t.noteOperatorSettings()
	if modifiers := t.spec.Advanced.ScalingModifiers; modifiers != nil && strictyaml.Text(modifiers, "formula") != "" {
		t.withhold("advanced.scalingModifiers: an HPA has no formula; write it as one query over the triggers' metrics")
	}
	// An HPA without metrics would scale on CPU.
	if len(t.hpa.Metrics) == 0 {
		t.withhold("no trigger is left")
	}
	if t.withheld {
		return nil
	}
	t.scaleToZero()
	maps.DeleteFunc(t.meta.Labels, func(key, _ string) bool { return strings.Contains(key, group+"/") })
	return &autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: metav1.ObjectMeta{Name: cmp.Or(t.spec.Advanced.HPA.Name, object.Name), Labels: t.meta.Labels},
		Spec:       t.hpa,
	}
}

func (t *translation) withhold(format string, args ...any) {
	t.Lose(format+" (no HPA is printed)", args...)
	t.withheld = true
}

func (t *translation) decode() bool {
	var object struct {
		Metadata objectMeta `yaml:"metadata"`
		Spec     spec       `yaml:"spec"`
	}
	problems := strictyaml.DecodeKnown(t.object.Root, &object)
	t.meta, t.spec = object.Metadata, object.Spec
	if strings.EqualFold(t.spec.ScaleType, "job") || strictyaml.Find(t.object.Root, "spec", "jobTargetRef") != nil {
		t.Lose("this ScaledObject of %s starts Jobs, which an HPA cannot", t.object.GroupVersion())
		return false
	}
	usable := len(problems) == 0
	if node := strictyaml.Find(t.object.Root, "spec"); usable && node != nil {
		// All that a strict reading adds is unknown keys, which may be those of a newer KEDA.
		problems = strictyaml.Decode(node, new(spec))
	}
	for _, problem := range problems {
		t.Lose("%s: %s", cmp.Or(strings.Join(problem.Path, "."), "spec"), problem.Message)
	}
	if target := t.spec.ScaleTargetRef; usable && (t.object.Name == "" || target.Name+target.DeploymentName == "") {
		t.Lose("metadata.name and scaleTargetRef.name are required")
		return false
	}
	return usable
}

func (t *translation) setTargetAndBounds() {
	target, least := t.spec.ScaleTargetRef, max(t.spec.MinReplicaCount, 1)
	t.hpa.ScaleTargetRef = autoscalingv2.CrossVersionObjectReference{
		APIVersion: cmp.Or(target.APIVersion, "apps/v1"), Kind: cmp.Or(target.Kind, "Deployment"), Name: cmp.Or(target.Name, target.DeploymentName),
	}
	t.hpa.MinReplicas, t.hpa.MaxReplicas = &least, *cmp.Or(t.spec.MaxReplicaCount, new(int32(defaultMaxReplicas)))
	if t.hpa.MaxReplicas < least {
		t.withhold("maxReplicaCount: %d is below the least of %d replicas", t.hpa.MaxReplicas, least)
	}
}

// noteOperatorSettings remarks on the keys that KEDA's operator acts on, and an HPA cannot.
func (t *translation) noteOperatorSettings() {
	if t.spec.PollingInterval != nil && !slices.ContainsFunc(t.spec.Triggers, func(s triggerSpec) bool { return s.UseCachedMetrics }) {
		t.Note("pollingInterval is left out: the HPA controller sets the pace")
	}
	if t.spec.Advanced.RestoreToOriginalReplicaCount {
		t.Lose("advanced.restoreToOriginalReplicaCount: deleting an HPA leaves the workload at its size; remove this key before deleting the ScaledObject, or KEDA resizes it then")
	}
}

func (t *translation) setBehavior() {
	node := t.spec.Advanced.HPA.Behavior
	if node == nil {
		return
	}
	if problems := strictyaml.Decode(node, &t.hpa.Behavior); len(problems) > 0 {
		path := slices.Concat([]string{"advanced.horizontalPodAutoscalerConfig.behavior"}, problems[0].Path)
		t.withhold("%s: %s", strings.Join(path, "."), problems[0].Message)
	}
}

func (t *translation) applyAnnotations() {
	const prefix = "autoscaling." + group + "/"
	var others []string
	for _, key := range slices.Sorted(maps.Keys(t.meta.Annotations)) {
		// KEDA pauses on any value that is not plainly false.
		on, err := strconv.ParseBool(strings.TrimSpace(t.meta.Annotations[key]))
		on = on || err != nil
		switch key {
		case prefix + "paused", prefix + "paused-replicas", prefix + "force-activation":
			if on || key == prefix+"paused-replicas" {
				t.withhold("%s: an HPA cannot be overruled, and would start scaling at once", key)
			}
		case prefix + "paused-scale-in":
			if on {
				t.scaleDown().SelectPolicy = new(autoscalingv2.DisabledPolicySelect)
			}
		case prefix + "paused-scale-out":
			if on {
				t.scaleUp().SelectPolicy = new(autoscalingv2.DisabledPolicySelect)
			}
		case "kubectl.kubernetes.io/last-applied-configuration":
		default:
			others = append(others, key)
		}
	}
	// Some tools keep a copy of the whole object in an annotation, secrets and all.
	if len(others) > 0 {
		t.Note("these annotations are not copied to the HPA: %s", strings.Join(others, ", "))
	}
}

// scaleUp and scaleDown return the HPA's rules for one direction, adding them if there are none.
func (t *translation) scaleUp() *autoscalingv2.HPAScalingRules {
	return orNew(&orNew(&t.hpa.Behavior).ScaleUp)
}

func (t *translation) scaleDown() *autoscalingv2.HPAScalingRules {
	return orNew(&orNew(&t.hpa.Behavior).ScaleDown)
}

func orNew[T any](field **T) *T {
	if *field == nil {
		*field = new(T)
	}
	return *field
}

package doctor

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline/plumbline/adapter/tools/hpaclient"
)

func (e *exam) checkTarget() {
	ref, name := e.hpa.Spec.ScaleTargetRef, e.targetName()
	unknown, isUnknown := errors.AsType[*hpaclient.KindError](e.targetErr)
	switch {
	case isUnknown && unknown.Instead != "":
		e.problem(RetiredAPIVersion, "set scaleTargetRef.apiVersion to "+unknown.Instead, "%v", unknown)
	case isUnknown:
		e.problem(TargetNotFound, "correct scaleTargetRef, or install the CRD of that kind", "%v", unknown)
	case errors.Is(e.targetErr, hpaclient.ErrNotScalable):
		e.problem(TargetNotScalable, "point scaleTargetRef at a Deployment, a StatefulSet or another kind that has one",
			"%s cannot be scaled: %v", name, e.targetErr)
	case apierrors.IsNotFound(e.targetErr):
		e.problem(TargetNotFound, "correct scaleTargetRef.name, or delete the HPA; an HPA and its target share a namespace",
			"namespace %s has no %s", e.hpa.Namespace, name)
	case e.targetErr != nil:
		e.findings = append(e.findings, notChecked("the target, its pods or their metrics", e.targetErr))
	default:
		e.checkScale()
	}
	if e.target.Instead != "" {
		e.warning(RetiredAPIVersion, "set scaleTargetRef.apiVersion to "+e.target.Instead,
			"this cluster does not serve %s; the HPA still works, because it reads only the group", ref.APIVersion)
	}

	const fix = "keep one HPA for a workload and list all the metrics in it, and give each workload labels of its own"
	if len(e.rivals) > 0 {
		e.problem(TargetShared, fix, "%s is also the target of HPA %s, and the controller acts on neither", name, some(e.rivals))
	} else if active := e.condition(autoscalingv2.ScalingActive); active.Reason == "AmbiguousSelector" {
		e.problem(TargetShared, fix, "the controller says: %s", active.Message)
	}
}

func (e *exam) checkScale() {
	ref, name := e.hpa.Spec.ScaleTargetRef, e.targetName()
	switch {
	case e.atZero():
		if e.minReplicas() > 0 && !e.ownedByKEDA() {
			e.problem(TargetAtZero,
				fmt.Sprintf("kubectl scale -n %s %s/%s --replicas=%d", e.hpa.Namespace, strings.ToLower(ref.Kind), ref.Name, e.minReplicas()),
				"%s is at zero replicas, which turns its HPA off", name)
		}
	case e.target.Selector == "":
		e.problem(TargetNotScalable, "set labelSelectorPath in the scale subresource of its CRD, and have its operator fill that field",
			"%s reports no selector for its pods, which the controller needs for any metric", name)
	case e.podsErr != nil:
		e.findings = append(e.findings, notChecked("the pods' requests and readiness", e.podsErr))
	case e.podsKnown && e.readyPods() == 0:
		e.problem(NoReadyPods,
			fmt.Sprintf("find out why with kubectl describe pods -n %s -l '%s'", e.hpa.Namespace, e.target.Selector),
			"%s has no ready pod, and this HPA's arithmetic needs one", name)
	}
}

// ownedByKEDA is true for the HPA of a ScaledObject. KEDA itself takes the target to zero and back.
func (f facts) ownedByKEDA() bool {
	return slices.ContainsFunc(f.hpa.OwnerReferences, func(owner metav1.OwnerReference) bool {
		return owner.Kind == "ScaledObject" && strings.HasPrefix(owner.APIVersion, "keda.sh/")
	})
}

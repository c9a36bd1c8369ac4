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

func (c *checker) checkTarget() {
	ref, name := c.hpa.Spec.ScaleTargetRef, c.targetName()
	unknown, isUnknown := errors.AsType[*hpaclient.KindError](c.targetErr)
	switch {
	case isUnknown && unknown.Instead != "":
		c.problem(retiredAPIVersion, "set scaleTargetRef.apiVersion to "+unknown.Instead, "%v", unknown)
	case isUnknown:
		c.problem(targetNotFound, "correct scaleTargetRef, or install the CRD of that kind", "%v", unknown)
	case errors.Is(c.targetErr, hpaclient.ErrNotScalable):
		c.problem(targetNotScalable, "point scaleTargetRef at a Deployment, a StatefulSet or another kind that has one",
			"%s cannot be scaled: %v", name, c.targetErr)
	case apierrors.IsNotFound(c.targetErr):
		c.problem(targetNotFound, "correct scaleTargetRef.name, or delete the HPA; an HPA and its target share a namespace",
			"namespace %s has no %s", c.hpa.Namespace, name)
	case c.targetErr != nil:
		c.findings = append(c.findings, couldNotCheck("the target, its pods or their metrics", c.targetErr))
	default:
		c.checkScale()
	}
	if c.target.Instead != "" {
		c.warning(retiredAPIVersion, "set scaleTargetRef.apiVersion to "+c.target.Instead,
			"this cluster does not serve %s; the HPA still works, because it reads only the group", ref.APIVersion)
	}

	const fix = "keep one HPA for a workload and list all the metrics in it, and give each workload labels of its own"
	if len(c.sameTarget) > 0 {
		c.problem(targetShared, fix, "%s is also the target of HPA %s, and the controller acts on neither", name, some(c.sameTarget))
	} else if active := c.condition(autoscalingv2.ScalingActive); active.Reason == "AmbiguousSelector" {
		c.problem(targetShared, fix, "the controller says: %s", active.Message)
	}
}

func (c *checker) checkScale() {
	ref, name := c.hpa.Spec.ScaleTargetRef, c.targetName()
	switch {
	case c.atZero():
		if c.minReplicas() > 0 && !c.ownedByKEDA() {
			c.problem(targetAtZero,
				fmt.Sprintf("kubectl scale -n %s %s/%s --replicas=%d", c.hpa.Namespace, strings.ToLower(ref.Kind), ref.Name, c.minReplicas()),
				"%s is at zero replicas, which turns its HPA off", name)
		}
	case c.target.Selector == "":
		c.problem(targetNotScalable, "set labelSelectorPath in the scale subresource of its CRD, and have its operator fill that field",
			"%s reports no selector for its pods, which the controller needs for any metric", name)
	case c.podsErr != nil:
		c.findings = append(c.findings, couldNotCheck("the pods' requests and readiness", c.podsErr))
	case c.podsKnown && c.readyPods() == 0:
		c.problem(noReadyPods,
			fmt.Sprintf("find out why with kubectl describe pods -n %s -l '%s'", c.hpa.Namespace, c.target.Selector),
			"%s has no ready pod, and this HPA's arithmetic needs one", name)
	}
}

// ownedByKEDA is true for the HPA of a ScaledObject. KEDA itself takes the target to zero and back.
func (f facts) ownedByKEDA() bool {
	return slices.ContainsFunc(f.hpa.OwnerReferences, func(owner metav1.OwnerReference) bool {
		return owner.Kind == "ScaledObject" && strings.HasPrefix(owner.APIVersion, "keda.sh/")
	})
}

package doctor

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// checkContainer reports whether a metric names a container that no pod has.
func (c *checker) checkContainer(m metric) bool {
	if m.Container == "" || len(c.pods) == 0 {
		return false
	}
	var names []string
	for i := range c.pods {
		for _, container := range running(&c.pods[i]) {
			names = append(names, container.Name)
		}
	}
	if slices.Contains(names, m.Container) {
		return false
	}
	slices.Sort(names)
	c.problem(containerNotFound, "set containerResource.container to one of the pods' own: "+some(slices.Compact(names)),
		"no pod has a container named %s", m.Container)
	return true
}

// checkRequests reports whether a pod lacks the requests that a utilization target needs. One pod
// is enough to fail the metric, even a finished one.
func (c *checker) checkRequests(m metric) bool {
	if !m.hasUtilizationTarget() {
		return false
	}
	var pods, containers []string
	for i := range c.pods {
		if _, lacking := request(&c.pods[i], m); len(lacking) > 0 {
			pods, containers = append(pods, c.pods[i].Name), append(containers, lacking...)
		}
	}
	if len(pods) == 0 {
		return false
	}
	slices.Sort(containers)
	fix := fmt.Sprintf("set resources.requests.%s there, or use an AverageValue target", m.Name)
	if m.Container == "" {
		fix += "; to leave out a sidecar, use a ContainerResource metric"
	}
	c.problem(missingRequests, fix, "utilization is a share of requests, and container %s has no %s request in %d of %d pods (%s)",
		some(slices.Compact(containers)), m.Name, len(pods), len(c.pods), some(pods))
	return true
}

// running returns the containers that last as long as the pod: the ordinary ones, and sidecars.
func running(pod *corev1.Pod) []corev1.Container {
	containers := slices.Clone(pod.Spec.Containers)
	for _, container := range pod.Spec.InitContainers {
		if policy := container.RestartPolicy; policy != nil && *policy == corev1.ContainerRestartPolicyAlways {
			containers = append(containers, container)
		}
	}
	return containers
}

// request returns what the controller divides a pod's usage by, or the containers that keep it
// from doing so.
func request(pod *corev1.Pod, m metric) (total float64, lacking []string) {
	name := corev1.ResourceName(m.Name)
	podLevel := m.Container == "" && pod.Spec.Resources != nil && len(pod.Spec.Resources.Requests) > 0
	if podLevel {
		if quantity, ok := pod.Spec.Resources.Requests[name]; ok {
			return quantity.AsApproximateFloat64(), nil
		}
	}
	for _, container := range running(pod) {
		if m.Container != "" && container.Name != m.Container {
			continue
		}
		if quantity, ok := container.Resources.Requests[name]; ok {
			total += quantity.AsApproximateFloat64()
		} else {
			lacking = append(lacking, container.Name)
		}
	}
	if podLevel && total > 0 {
		// With pod-level requests for another resource, the controller takes what containers have.
		return total, nil
	}
	return total, lacking
}

package config

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"
)

// builtIn maps the singular of common resources to the name by which an HPA asks for them.
var builtIn = map[string]string{
	"pod":                   "pods",
	"service":               "services",
	"namespace":             "namespaces",
	"node":                  "nodes",
	"persistentvolume":      "persistentvolumes",
	"persistentvolumeclaim": "persistentvolumeclaims",
	"replicationcontroller": "replicationcontrollers",
	"configmap":             "configmaps",
	"deployment":            "deployments.apps",
	"statefulset":           "statefulsets.apps",
	"replicaset":            "replicasets.apps",
	"daemonset":             "daemonsets.apps",
	"job":                   "jobs.batch",
	"cronjob":               "cronjobs.batch",
	"ingress":               "ingresses.networking.k8s.io",
}

// canonicalResource reads Pod as pods, and deployments as deployments.apps.
func canonicalResource(written string) (resource string, known bool) {
	written = strings.ToLower(strings.TrimSpace(written))
	for _, ending := range []string{"", "s", "es"} {
		if resource, ok := builtIn[strings.TrimSuffix(written, ending)]; ok {
			return resource, true
		}
	}
	return written, false
}

// RootScoped reports whether a resource is one of the built-in ones whose objects have no namespace.
func RootScoped(resource string) bool {
	return resource == "nodes" || resource == "persistentvolumes" || resource == "namespaces"
}

// identify sets who may ask for a metric, and by what name.
func (def *Definition) identify(d *Declaration) []Problem {
	spec := &d.Spec
	def.Identity = Identity{Scope: d.Scope, Name: spec.Name}
	problems := validateName(spec.Name, spec.Object == nil)
	if spec.Object != nil {
		resource, known := canonicalResource(spec.Object.Resource)
		def.Resource, def.ObjectLabel = resource, strings.TrimSpace(spec.Object.Label)
		switch {
		case resource == "":
			problems = append(problems, problemf("object.resource", "is required, such as pods or ingresses.networking.k8s.io"))
		case len(validation.IsDNS1123Subdomain(resource)) > 0:
			problems = append(problems, problemf("object.resource", "%q is not a resource; write its plural and its group, such as ingresses.networking.k8s.io", clip(resource)))
		case !known && !strings.Contains(resource, ".") && d.Rank == Native:
			def.Warnings = append(def.Warnings, fmt.Sprintf("object.resource %q has no API group; unless it is a core resource, write it as plural.group", resource))
		}
	}
	switch {
	case spec.Namespaces == nil:
	case d.Scope != "":
		if !slices.Equal(spec.Namespaces, []string{d.Scope}) {
			problems = append(problems, problemf("namespaces", "this metric is for namespace %s alone; remove the key", d.Scope))
		}
	case len(spec.Namespaces) == 0:
		def.Namespaces = []string{}
		problems = append(problems, problemf("namespaces", "is empty, so nobody could read the metric; list some, or leave the key out for all"))
	default:
		problems = append(problems, validateNamespaces(spec.Namespaces)...)
		if !slices.Contains(spec.Namespaces, everyNamespace) {
			def.Namespaces = slices.Compact(slices.Sorted(slices.Values(spec.Namespaces)))
		}
	}
	return problems
}

func validateName(name string, external bool) []Problem {
	var problem Problem
	switch {
	case name == "":
		problem = problemf("name", "is required")
	case !isPrintable(name):
		problem = problemf("name", unprintable, clip(name), maxNameBytes)
	case strings.ContainsAny(name, "/%") || name == "." || name == "..":
		problem = problemf("name", `an HPA cannot ask for %q; choose a name without / and %%, other than "." and ".."`, clip(name))
	case external && (strings.EqualFold(name, "status") || strings.EqualFold(name, "finalize")):
		problem = problemf("name", "an HPA cannot ask for %q, which Kubernetes takes for a part of the namespace; choose another name", name)
	default:
		return nil
	}
	return []Problem{problem}
}

const unprintable = "%q must be printable text of at most %d bytes, with no space at either end"

func isPrintable(name string) bool {
	return len(name) <= maxNameBytes && name == strings.TrimSpace(name) &&
		!strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) })
}

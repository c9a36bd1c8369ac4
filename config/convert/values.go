package convert

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/file"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
)

// sameValues mean the same in prometheus-adapter's chart and in Plumbline's. Resources, probes and
// security contexts are not among them, since they were chosen for another program. Ours is empty
// where the key is the same.
var sameValues = []struct{ theirs, ours string }{
	{"replicas", ""}, {"listenPort", "port"}, {"hostNetwork.enabled", "hostNetwork"}, {"service.port", ""}, {"service.annotations", ""},
	{"rbac.create", ""}, {"serviceAccount.annotations", ""}, {"podDisruptionBudget.enabled", ""},
	{"customLabels", "commonLabels"}, {"customAnnotations", "commonAnnotations"}, {"podLabels", ""}, {"podAnnotations", ""},
	{"priorityClassName", ""}, {"nodeSelector", ""}, {"tolerations", ""}, {"affinity.nodeAffinity", ""},
	{"extraVolumes", ""}, {"extraVolumeMounts", ""},
}

// chartValues writes the values that install the conversion with Plumbline's chart.
func (c *converter) chartValues() *yaml.Node {
	values, r := new(yaml.Node), c.release
	strictyaml.Set(values, strictyaml.Node(c.apis()), "apis")
	if len(c.args) > 0 {
		strictyaml.Set(values, strictyaml.Node(c.args), "extraArgs")
	}
	// The chart finds the resources under a rule's overrides, but not those of a template.
	if c.keepsRules {
		strictyaml.Set(values, strictyaml.Node([]string{"pods"}), "rbac", "resources")
	}
	if r != nil {
		r.carryOver(values)
	}
	if r == nil || r.Existing == "" {
		strictyaml.Set(values, strictyaml.Node(c.document), "config")
		return values
	}
	strictyaml.Set(values, strictyaml.Node(r.Existing), "existingConfigMap", "name")
	if len(c.document.Metrics) > 0 {
		r.item.Lose("the values cannot hold the other inputs' metrics beside rules.existing; add the output of --only config to that ConfigMap")
	}
	return values
}

// apis are those that the output needs, and no more: another adapter may own the rest.
func (c *converter) apis() (apis []string) {
	has := func(key string) bool {
		return c.release != nil && slices.ContainsFunc(c.release.Sections, func(s file.Section) bool { return s.Key == key })
	}
	isObject := func(m config.MetricSpec) bool { return m.Object != nil }
	external := slices.ContainsFunc(c.document.Metrics, func(m config.MetricSpec) bool { return !isObject(m) })
	if has("externalRules") || external && !c.CustomAPI {
		apis = append(apis, "external")
	}
	resource := has("resourceRules") || c.document.ResourceRules != nil
	if has("rules") || slices.ContainsFunc(c.document.Metrics, isObject) || external && c.CustomAPI || apis == nil && !resource {
		apis = append(apis, "custom")
	}
	if resource {
		apis = append(apis, "resource")
	}
	return apis
}

// carryOver copies the release's values that have a counterpart, and names the others.
func (r *release) carryOver(values *yaml.Node) {
	taken := []string{"enabled", "prometheus.url", "prometheus.port", "prometheus.path", "rules", "metricsRelistInterval", "extraArguments"}
	take := func(path string) *yaml.Node {
		taken = append(taken, path)
		if node := strictyaml.Find(r.Values, strings.Split(path, ".")...); !strictyaml.IsEmpty(node) {
			return strictyaml.Copy(node)
		}
		return new(yaml.Node)
	}
	set := func(path string, node *yaml.Node) {
		if !strictyaml.IsEmpty(node) {
			strictyaml.Set(values, node, strings.Split(path, ".")...)
		}
	}
	for _, same := range sameValues {
		node := take(same.theirs)
		// Their chart takes a number in quotes, and ours does not.
		if _, err := strconv.Atoi(node.Value); err == nil {
			node.Tag, node.Style = "!!int", 0
		}
		set(cmp.Or(same.ours, same.theirs), node)
	}
	// A service account that the old release has made is deleted with that release.
	if create := take("serviceAccount.create"); create.Value == "false" {
		set("serviceAccount.create", create)
		set("serviceAccount.name", take("serviceAccount.name"))
	} else if strictyaml.Find(values, "serviceAccount", "annotations") != nil {
		r.item.Note("the new release has a service account of its own; let the cloud identity in serviceAccount.annotations trust it")
	}
	if take("certManager.enabled").Value == "true" {
		set("tls.source", strictyaml.Node("certManager"))
	}
	env := take("env")
	env.Content = slices.DeleteFunc(env.Content, func(variable *yaml.Node) bool {
		literal := strictyaml.Text(variable, "value") != ""
		if literal {
			r.item.Lose("env: the value of %s may be a secret, and is not printed; add it to env, if the adapter needs it", message.Quote(strictyaml.Text(variable, "name")))
		}
		return literal
	})
	set("env", env)
	if len(take("extraContainers").Content) > 0 {
		r.item.Lose("extraContainers: Plumbline's chart runs no sidecar; for one that signs requests, set sigv4, azure or google in the backend")
	}
	if len(take("extraManifests").Content) > 0 {
		r.item.Lose("extraManifests may hold secrets, and are not printed; move them to extraObjects")
	}
	left := untaken(r.Values, "", taken)
	for _, arg := range r.OtherArgs {
		if name, _, _ := strings.Cut(arg, "="); strings.HasPrefix(name, "-") {
			left = append(left, "the argument "+name)
		}
	}
	// Each note stays within the length of a message.
	for some := range slices.Chunk(left, 16) {
		r.item.Note("these values are left out, so Plumbline's defaults apply: %s", strings.Join(some, ", "))
	}
}

// untaken lists the paths that hold a value, and that are not taken in whole or in part.
func untaken(node *yaml.Node, prefix string, taken []string) (paths []string) {
	pairs, _ := strictyaml.Pairs(node)
	for _, pair := range pairs {
		switch path := prefix + pair.Key; {
		case strictyaml.IsEmpty(pair.Value) || slices.Contains(taken, path):
		case pair.Value.Kind == yaml.MappingNode && slices.ContainsFunc(taken, func(t string) bool { return strings.HasPrefix(t, path+".") }):
			paths = append(paths, untaken(pair.Value, path+".", taken)...)
		default:
			paths = append(paths, path)
		}
	}
	return paths
}

package file

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
	"github.com/plumbline/plumbline/config/manifest"
)

// reader gathers the configuration from every document of a file, bare or in a ConfigMap manifest.
type reader struct {
	foreign Format
	// namespace, if it is not empty, is that of a ConfigMap whose manifest names none.
	namespace string
	// hasQuery is true if a query or a backend is written anywhere in the file.
	hasQuery bool

	found      bool
	content    config.Content
	sections   []Section
	unreadable config.Unreadable
}

func (r *reader) read(origin string, data []byte) config.Unreadable {
	roots := r.parse(origin, data)
	var objects []manifest.Object
	for _, root := range roots {
		objects = append(objects, manifest.Unpack(origin, root)...)
	}
	found := r.foreign.Extract(objects)
	r.found, r.sections, r.content, r.hasQuery = found.Any, found.Sections, found.Content, queryKey.Match(data)
	for _, object := range found.Others {
		r.object(object)
	}
	fail := func(format string, args ...any) config.Unreadable {
		return config.Unreadable{{Source: origin, Message: fmt.Sprintf(format, args...)}}
	}
	switch {
	case len(r.content.Metrics) > config.MaxMetrics:
		return fail("it holds %d metrics, and the limit is %d", len(r.content.Metrics), config.MaxMetrics)
	case len(r.content.Backends) > config.MaxBackends:
		return fail("it holds %d backends, and the limit is %d", len(r.content.Backends), config.MaxBackends)
	case r.unreadable != nil:
		return append(r.unreadable, r.ownProblems()...)
	case len(roots) == 0:
		return fail("it is empty; a configuration starts with \"apiVersion: %s\"", config.APIVersion)
	case !r.found:
		return fail("it holds Kubernetes objects, but none has \"kind: ConfigMap\" and a configuration under data; " +
			"for ScaledObjects, ExternalMetrics and annotated HPAs, use plumbline convert")
	}
	return nil
}

// ownProblems validates what could be read of an unreadable file, so that one run reports it all.
func (r *reader) ownProblems() []config.Problem {
	trial := config.NewStore()
	trial.Set("", "", r.content)
	// The backends may be in the very part that could not be read.
	return slices.DeleteFunc(trial.Catalog().Problems(), func(p config.Problem) bool {
		return strings.HasPrefix(p.Message, "backend: ")
	})
}

func (r *reader) parse(origin string, data []byte) []*yaml.Node {
	roots, problem := strictyaml.Parse(data, config.FileLimits)
	if problem != nil {
		r.unreadable = append(r.unreadable, config.ProblemsIn(origin, *problem)...)
	}
	return roots
}

func (r *reader) object(o manifest.Object) {
	switch isConfigMap := strings.EqualFold(o.Kind, "ConfigMap"); {
	case o.Kind == "" && strictyaml.Find(o.Root, "data") != nil:
		r.unreadable = append(r.unreadable, o.Problem(`this looks like a manifest; add "kind: ConfigMap"`))
	case r.ownValues(o):
	case o.Kind != "" && o.Version != "" && o.Group != path.Dir(config.APIVersion) && !isConfigMap:
		// Another object, such as an HPA or a role with its own rules, is for kubectl.
	case o.Kind == "" || r.isDocument(o.Root):
		r.document(o.Origin, o.Root)
	case isConfigMap:
		r.configMap(o.Origin, o.Root)
	}
}

// ownValues reads the configuration in the values of Plumbline's chart, and reports whether there is one.
func (r *reader) ownValues(o manifest.Object) (found bool) {
	for _, release := range o.Releases() {
		if release.Values == nil || r.isDocument(release.Values) || release.Chart != "" && release.Chart != "plumbline" {
			continue
		}
		switch value := strictyaml.Find(release.Values, "config"); {
		case value == nil:
		case value.Kind == yaml.ScalarNode:
			found = r.text(embedded(o.Origin, strictyaml.Pair{Key: "config", Value: value})) || found
		case r.isDocument(value):
			found = true
			r.document(o.Origin, value)
		}
	}
	return found
}

// text reads the documents of a text within the file, and reports whether it is a configuration or is unreadable.
func (r *reader) text(origin string, text []byte) bool {
	before := len(r.unreadable)
	roots := r.parse(origin, text)
	if !slices.ContainsFunc(roots, r.isDocument) {
		return len(r.unreadable) > before
	}
	for _, root := range roots {
		r.document(origin, root)
	}
	return true
}

// queryKey matches any text that defines a metric or a backend, even one that is no valid YAML.
var queryKey = regexp.MustCompile(`(series|metrics|container)Query|plumbline/|\b(prometheus|cloudwatch)\W?:(\s|[{\\]|$)|\b(query|metricName)\W?:|\b(backends|metrics)\W?:(\s|\\n)*[-[]`)

// isDocument tells a configuration from whatever else a manifest may hold.
func (r *reader) isDocument(root *yaml.Node) bool {
	return strings.HasPrefix(strictyaml.Text(root, "apiVersion"), path.Dir(config.APIVersion)+"/") ||
		slices.ContainsFunc(append([]string{"backends", "metrics"}, r.foreign.Keys...), func(key string) bool {
			return strictyaml.Find(root, key) != nil
		})
}

func (r *reader) document(origin string, root *yaml.Node) {
	content, unreadable := config.ReadDocument(origin, root, r.foreign.Keys)
	r.found = true
	r.content.Add(content)
	r.unreadable = append(r.unreadable, unreadable...)
	pairs, _ := strictyaml.Pairs(root)
	for _, pair := range pairs {
		if slices.Contains(r.foreign.Keys, pair.Key) {
			r.sections = append(r.sections, Section{origin, pair.Key, pair.Line, pair.Value})
		}
	}
}

func (r *reader) configMap(file string, root *yaml.Node) {
	// Objects joined without --- between them show as duplicate keys, and must not be cut to the first.
	_, problems := strictyaml.Pairs(root)
	var entries []strictyaml.Pair
	if data := strictyaml.Find(root, "data"); data != nil {
		var more []config.Problem
		entries, more = strictyaml.Pairs(data)
		problems = append(problems, more...)
	}
	r.unreadable = append(r.unreadable, config.ProblemsIn(file, problems...)...)
	team := strictyaml.Text(root, "metadata", "labels", config.TeamLabel) == "true"
	for _, entry := range entries {
		origin, text := embedded(file, entry)
		switch {
		case entry.Value.Kind != yaml.ScalarNode:
			r.unreadable = append(r.unreadable, config.ProblemsIn(file, config.Problem{
				Line: entry.Line, Path: []string{"data", entry.Key}, Message: "must be text; put | after the colon"})...)
		case team:
			r.found = true
			r.content.Add(config.ReadTeam(origin, cmp.Or(strictyaml.Text(root, "metadata", "namespace"), r.namespace, "default"), text))
		case r.hasQuery && !queryKey.Match(text):
			// The configuration is elsewhere in the file, so this text is another program's.
		case len(entries) == 1 || slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(entry.Key)) ||
			strings.Contains(entry.Value.Value, config.APIVersion):
			r.text(origin, text)
		}
	}
}

// embedded returns the text of a data key. The lines of a | block are those of the file, once it is
// moved down to where it stands. In any other style they are not, so the origin names the key.
func embedded(file string, entry strictyaml.Pair) (origin string, text []byte) {
	if entry.Value.Style&yaml.LiteralStyle == 0 {
		return file + "[" + message.Clip(entry.Key, 253) + "]", []byte(entry.Value.Value)
	}
	return file, []byte(strings.Repeat("\n", entry.Value.Line) + entry.Value.Value)
}

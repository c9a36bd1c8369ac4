package config

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
)

// TeamLabel marks a team's ConfigMap, with the value "true".
const TeamLabel = "plumbline/metrics"

// ReadDocument reads the administrator's Document. It passes over the top-level keys in foreign, and
// those that start with x-, which hold anchors.
//
// A mistake within a metric or a backend stays with its declaration. Any other makes the document
// unreadable, since a misspelled "metrics" must not remove them all. The content is then only good
// for finding more problems.
func ReadDocument(origin string, root *yaml.Node, foreign []string) (Content, Unreadable) {
	if root.Kind != yaml.MappingNode {
		return Content{}, problemAt(origin, root.Line, `expected a mapping with the key "metrics"`)
	}
	var (
		content Content
		unread  Unreadable
	)
	known := slices.Concat([]string{"apiVersion", "backends", "metrics"}, foreign)
	pairs, problems := strictyaml.Pairs(root)
	unread = ProblemsIn(origin, problems[:min(len(problems), maxTopLevelProblems)]...)
	for _, pair := range pairs {
		switch {
		case pair.Key == "apiVersion":
			if version := strings.TrimSpace(pair.Value.Value); version != APIVersion {
				return Content{}, problemAt(origin, pair.Line, "apiVersion: this release reads %s, not %q", APIVersion, message.Clip(version, 60))
			}
		case pair.Key == "backends":
			nodes, problems := items(origin, pair, MaxBackends)
			unread = append(unread, problems...)
			for _, node := range nodes {
				b := BackendDeclaration{Place: Place{origin, strictyaml.LinesOf(node)}}
				b.unread = decode(origin, node, &b.Spec)
				content.Backends = append(content.Backends, b)
			}
		case pair.Key == "metrics":
			nodes, problems := items(origin, pair, MaxMetrics)
			unread = append(unread, problems...)
			content.Metrics = make([]Declaration, len(nodes))
			for i, node := range nodes {
				d := &content.Metrics[i]
				d.Place, d.unread = Place{origin, strictyaml.LinesOf(node)}, decode(origin, node, &d.Spec)
			}
		case !slices.Contains(known, pair.Key) && !strings.HasPrefix(pair.Key, "x-") && len(unread) < maxTopLevelProblems:
			unread = append(unread, ProblemsIn(origin, strictyaml.Unknown(pair, known))...)
		}
	}
	return content, unread
}

// ReadTeam reads one data key of a team's ConfigMap, which declares metrics for that namespace alone.
// If the text cannot be read as a whole, the content has Problems and no Metrics.
func ReadTeam(origin, namespace string, text []byte) Content {
	content := Mentioned(namespace, text)
	content.Metrics, content.Problems = readTeam(origin, namespace, text)
	return content
}

func readTeam(origin, namespace string, text []byte) ([]Declaration, Unreadable) {
	// What a team's text costs must follow its size, or many short keys could add up.
	limits := TeamLimits
	limits.Nodes = min(limits.Nodes, 100+2*len(text))
	roots, problem := strictyaml.Parse(text, limits)
	if problem != nil {
		return nil, ProblemsIn(origin, *problem)
	}
	var (
		metrics []Declaration
		unread  Unreadable
	)
	for _, root := range roots {
		content, problems := ReadDocument(origin, root, nil)
		metrics, unread = append(metrics, content.Metrics...), append(unread, problems...)
		if len(content.Backends) > 0 {
			unread = append(unread, problemAt(origin, strictyaml.LinesOf(root).Line("backends"),
				"backends: a team cannot define backends; remove the key, and use one that the administrator has opened to this namespace")...)
		}
	}
	if len(metrics) > MaxTeamMetrics {
		unread = append(unread, problemAt(origin, 0, "it holds %d metrics, and a namespace may have %d", len(metrics), MaxTeamMetrics)...)
	}
	if unread != nil {
		return nil, unread[:min(len(unread), maxTopLevelProblems)]
	}
	for i := range metrics {
		metrics[i].Scope, metrics[i].Team = namespace, true
	}
	return metrics, nil
}

func items(origin string, pair strictyaml.Pair, limit int) ([]*yaml.Node, []Problem) {
	switch list := pair.Value; {
	case list.Tag == "!!null":
		return nil, nil
	case list.Kind != yaml.SequenceNode:
		return nil, problemAt(origin, pair.Line, `%s: must be a list; start each item with "- name:"`, pair.Key)
	case len(list.Content) > limit:
		return nil, problemAt(origin, pair.Line, "%s: there are %d, and the limit is %d", pair.Key, len(list.Content), limit)
	default:
		return list.Content, nil
	}
}

// unreadValues are the decoder's problems, placed. The Path of each leads to the value that was left
// unread. The rest of a declaration is validated all the same, so that every problem is reported at once.
type unreadValues []Problem

func decode[T MetricSpec | BackendSpec](origin string, node *yaml.Node, spec *T) unreadValues {
	problems, paths := strictyaml.DecodePartly(node, spec)
	unread := ProblemsIn(origin, problems...)
	for i := range unread {
		unread[i].Path = paths[i]
	}
	return unread
}

// has reports whether the path of any unread value passes a test.
func (u unreadValues) has(test func(path []string) bool) bool {
	return slices.ContainsFunc(u, func(p Problem) bool { return test(p.Path) })
}

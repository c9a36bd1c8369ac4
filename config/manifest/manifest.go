// Package manifest finds Kubernetes objects and Helm values in files as people keep them.
package manifest

import (
	"cmp"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
)

// Limits bound one file. They leave room for every HPA of a large cluster.
var Limits = strictyaml.Limits{Bytes: 32 << 20, Nodes: 2_000_000}

// Object is one document of a file, or one item of a list. Its kind is empty if it names none.
type Object struct {
	schema.GroupVersionKind
	// Origin names the file.
	Origin          string
	Root            *yaml.Node
	Namespace, Name string
}

// Objects returns the documents of a file, with each list replaced by its items.
func Objects(origin string, data []byte) ([]Object, config.Unreadable) {
	roots, mistake := strictyaml.Parse(data, Limits)
	if mistake != nil {
		return nil, config.ProblemsIn(origin, *mistake)
	}
	var objects []Object
	for _, root := range roots {
		objects = append(objects, Unpack(origin, root)...)
	}
	return objects, nil
}

// Unpack is Objects for one document.
func Unpack(origin string, root *yaml.Node) []Object {
	return unpack(origin, root, schema.GroupVersionKind{})
}

// unpack gives the kind of their list to items without one, as the API server sends them.
func unpack(origin string, root *yaml.Node, listed schema.GroupVersionKind) []Object {
	kind := cmp.Or(schema.FromAPIVersionAndKind(strictyaml.Text(root, "apiVersion"), strictyaml.Text(root, "kind")), listed)
	items := strictyaml.Find(root, "items")
	if items == nil || !strings.HasSuffix(kind.Kind, "List") {
		return []Object{{kind, origin, root, strictyaml.Text(root, "metadata", "namespace"), strictyaml.Text(root, "metadata", "name")}}
	}
	kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	var objects []Object
	for _, item := range items.Content {
		objects = append(objects, unpack(origin, item, kind)...)
	}
	return objects
}

// Problem places a message at a path of keys, or at as much of the path as is written.
func (o Object) Problem(text string, path ...string) config.Problem {
	return config.ProblemsIn(o.Origin, config.Problem{Line: strictyaml.LinesOf(o.Root).Line(path...), Path: path, Message: text})[0]
}

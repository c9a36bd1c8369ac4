package convert

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
)

// item is one document, or one object of a list.
type item struct {
	input *Input
	root  *yaml.Node
	kind  schema.GroupKind
	// namespace has its default applied.
	namespace, name string
	remarks         []Remark
}

func (it *item) remark(lost bool, format string, args ...any) {
	place := it.input.Name
	if it.root != nil {
		place += ":" + strconv.Itoa(it.root.Line)
	}
	if it.kind.Kind != "" {
		place += ": " + it.kind.Kind + " " + it.name
	}
	it.report(lost, []config.Problem{{Source: place, Message: fmt.Sprintf(format, args...)}})
}

// report makes remarks that have their own places.
func (it *item) report(lost bool, problems []config.Problem) {
	for _, problem := range problems {
		remark := Remark{message.Clip(problem.Source, 400), message.Clip(problem.Message, backends.MaxMessage), lost}
		if !slices.Contains(it.remarks, remark) {
			it.remarks = append(it.remarks, remark)
		}
	}
}

func (it *item) lose(format string, args ...any) { it.remark(true, format, args...) }
func (it *item) note(format string, args ...any) { it.remark(false, format, args...) }

func (c *converter) split(input *Input) []*item {
	roots, mistake := strictyaml.Parse(input.Data, Limits)
	if mistake != nil || len(roots) == 0 {
		unread := &item{input: input}
		if mistake == nil {
			unread.note("it is empty")
		} else {
			unread.report(true, config.ProblemsIn(input.Name, *mistake))
		}
		return []*item{unread}
	}
	var items []*item
	for _, root := range roots {
		items = append(items, c.unpack(input, root, schema.GroupKind{})...)
	}
	return items
}

// unpack opens lists. The items of one that comes straight from the API have the list's kind.
func (c *converter) unpack(input *Input, root *yaml.Node, listed schema.GroupKind) []*item {
	kind := cmp.Or(schema.FromAPIVersionAndKind(strictyaml.Text(root, "apiVersion"), strictyaml.Text(root, "kind")).GroupKind(), listed)
	if list := strictyaml.Find(root, "items"); list != nil && strings.HasSuffix(kind.Kind, "List") {
		kind.Kind = strings.TrimSuffix(kind.Kind, "List")
		var items []*item
		for _, node := range list.Content {
			items = append(items, c.unpack(input, node, kind)...)
		}
		return items
	}
	it := &item{
		input: input, root: root, kind: kind, name: strictyaml.Text(root, "metadata", "name"),
		namespace: cmp.Or(strictyaml.Text(root, "metadata", "namespace"), c.Namespace, "default"),
	}
	// Objects joined without --- between them show as duplicate keys, and must not be cut to the first.
	if _, mistakes := strictyaml.Pairs(root); len(mistakes) > 0 {
		it.report(true, config.ProblemsIn(input.Name, mistakes[0]))
	}
	return []*item{it}
}

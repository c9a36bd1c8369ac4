package strictyaml

import (
	"reflect"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/plumbline/plumbline/backends"
)

// labels reads a mapping, or a list of name and value in Kubernetes's or AWS's spelling.
func (d *decoder) labels(node *yaml.Node) backends.Labels {
	labels := backends.Labels{}
	if node.Kind != yaml.SequenceNode {
		for _, pair := range d.pairs(node) {
			label := backends.Label{Name: pair.Key}
			d.under(pair.Key, func() { d.value(pair.Value, reflect.ValueOf(&label.Value).Elem()) })
			labels = append(labels, label)
		}
		return labels
	}
	seen := map[string]bool{}
	for i, item := range node.Content {
		var label backends.Label
		before := len(d.problems)
		d.under(strconv.Itoa(i), func() {
			if Find(item, "Name") != nil {
				var aws struct {
					Name  string `yaml:"Name"`
					Value string `yaml:"Value"`
				}
				d.value(item, reflect.ValueOf(&aws).Elem())
				label = backends.Label(aws)
			} else {
				d.value(item, reflect.ValueOf(&label).Elem())
			}
			switch {
			case len(d.problems) > before:
			case label.Name == "" || label.Value == "":
				d.failf(item.Line, "needs both a name and a value")
			case seen[label.Name]:
				d.failf(item.Line, "%s is listed twice; keep one", quoteKey(label.Name))
			default:
				seen[label.Name] = true
				labels = append(labels, label)
			}
		})
	}
	return labels
}

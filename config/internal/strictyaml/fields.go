package strictyaml

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

var nodeType = reflect.TypeFor[*yaml.Node]()

// Field is a struct's field as YAML sees it.
type Field struct {
	reflect.StructField
	// Key is empty for an inline map, which takes every key, and for a member of a union.
	Key string
	// Owner is the struct that declares the field, which may be an inline one.
	Owner reflect.Type
	// Optional fields are left out when they are zero.
	Optional bool
	// Form is set on the members of a union: the one whose form a node has stands for the struct.
	Form yaml.Kind
}

var (
	forms      = map[string]yaml.Kind{"scalar": yaml.ScalarNode, "mapping": yaml.MappingNode}
	fieldCache sync.Map // reflect.Type to []Field
)

// Fields lists the fields of a struct that have a yaml or a form tag, or the json tag of Kubernetes's
// types, with those of inline structs in their place. The result is shared.
func Fields(t reflect.Type) []Field {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.([]Field)
	}
	var fields []Field
	for field := range t.Fields() {
		key, options, _ := strings.Cut(cmp.Or(field.Tag.Get("yaml"), field.Tag.Get("json")), ",")
		inline, form := options == "inline", forms[field.Tag.Get("form")]
		switch {
		case inline && field.Type.Kind() == reflect.Struct:
			for _, inner := range Fields(field.Type) {
				inner.Index = slices.Concat(field.Index, inner.Index)
				fields = append(fields, inner)
			}
		case inline, form != 0, key != "" && key != "-":
			fields = append(fields, Field{field, key, t, options == "omitempty", form})
		}
	}
	fieldCache.Store(t, fields)
	return fields
}

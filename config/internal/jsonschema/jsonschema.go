// Package jsonschema describes the configuration to editors, as a JSON Schema made from the Go types.
package jsonschema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"

	promconfig "github.com/prometheus/common/config"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
)

// schema is the part of draft 7 that is needed. Editors support that draft best.
type schema struct {
	Draft       string   `json:"$schema,omitempty"`
	Title       string   `json:"title,omitempty"`
	Description string   `json:"description,omitempty"`
	Ref         string   `json:"$ref,omitempty"`
	Type        types    `json:"type,omitempty"`
	Enum        []string `json:"enum,omitempty"`
	Pattern     string   `json:"pattern,omitempty"`
	Minimum     *int     `json:"minimum,omitempty"`
	Items       *schema  `json:"items,omitempty"`

	Required          []string           `json:"required,omitempty"`
	Properties        map[string]*schema `json:"properties,omitempty"`
	PatternProperties map[string]*schema `json:"patternProperties,omitempty"`
	// Additional is false, or a *schema.
	Additional any `json:"additionalProperties,omitempty"`

	AllOf []*schema `json:"allOf,omitempty"`
	AnyOf []*schema `json:"anyOf,omitempty"`
	OneOf []*schema `json:"oneOf,omitempty"`
	If    *schema   `json:"if,omitempty"`
	Then  *schema   `json:"then,omitempty"`

	Definitions map[string]*schema `json:"definitions,omitempty"`
}

type types []string

func (t types) MarshalJSON() ([]byte, error) {
	if len(t) == 1 {
		return json.Marshal(t[0])
	}
	return json.Marshal([]string(t))
}

// generate returns the schema. It fails if a key has no description, or a description no key.
func generate() ([]byte, error) {
	g := generator{definitions: map[string]*schema{}, unused: maps.Clone(descriptions)}
	root := g.object(reflect.TypeFor[config.Document]())
	root.Draft, root.Title, root.Definitions = "http://json-schema.org/draft-07/schema#", "Plumbline configuration", g.definitions
	root.Required = nil
	root.Properties["apiVersion"].Type, root.Properties["apiVersion"].Enum = nil, []string{config.APIVersion}
	root.PatternProperties = map[string]*schema{
		"^x-":                                   {Description: "Ignored. A place for YAML anchors."},
		"^(rules|externalRules|resourceRules)$": {Description: "A section in prometheus-adapter's format."},
	}
	for key := range g.unused {
		g.errs = append(g.errs, fmt.Errorf("%s is described, but is no key", key))
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(root)
	return text.Bytes(), errors.Join(append(g.errs, err)...)
}

type generator struct {
	definitions map[string]*schema
	unused      map[string]string
	errs        []error
}

// text also takes what YAML reads as a number or a boolean, as the loader does.
func text() *schema { return &schema{Type: types{"string", "number", "boolean"}} }

func (g *generator) of(t reflect.Type) *schema {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch t {
	case reflect.TypeFor[backends.Duration]():
		return &schema{Type: types{"string", "number"}, Minimum: new(0), Pattern: `^([0-9.]+|([0-9.]+(ns|us|ms|s|m|h|d|w|y))+)$`}
	case reflect.TypeFor[backends.Action]():
		return &schema{Enum: []string{string(backends.OnError), string(backends.OnZero)}}
	case reflect.TypeFor[config.Reduce]():
		return &schema{Enum: []string{string(config.Sum), string(config.Min), string(config.Max), string(config.Avg), string(config.Each)}}
	case reflect.TypeFor[backends.Labels]():
		return g.define("Labels", labels)
	case reflect.TypeFor[promconfig.URL]():
		return &schema{Type: types{"string"}}
	case reflect.TypeFor[promconfig.TLSVersion]():
		return &schema{Enum: slices.Sorted(maps.Keys(promconfig.TLSVersions))}
	}
	switch t.Kind() {
	case reflect.String:
		return text()
	case reflect.Bool:
		return &schema{Type: types{"boolean"}}
	case reflect.Float64:
		return &schema{Type: types{"number", "string"}, Minimum: new(0), Pattern: `^[0-9][0-9_.eE+-]*$`}
	case reflect.Int32:
		return &schema{Type: types{"integer", "string"}, Minimum: new(1), Pattern: `^[0-9]+$`}
	case reflect.Slice:
		return &schema{Type: types{"array"}, Items: g.of(t.Elem())}
	case reflect.Map:
		return &schema{Type: types{"object"}, Additional: g.of(t.Elem())}
	case reflect.Struct:
		if fields := strictyaml.Fields(t); fields[0].Key == "" {
			union := &schema{}
			for _, field := range fields {
				union.AnyOf = append(union.AnyOf, g.of(field.Type))
			}
			return union
		}
		return g.define(t.String(), func() *schema { return g.object(t) })
	case reflect.Interface:
	default:
		g.errs = append(g.errs, fmt.Errorf("%s has no schema", t))
	}
	return &schema{}
}

// define wraps its reference, since draft 7 ignores a description that stands beside one.
func (g *generator) define(name string, build func() *schema) *schema {
	if g.definitions[name] == nil {
		g.definitions[name] = build()
	}
	return &schema{AllOf: []*schema{{Ref: "#/definitions/" + name}}}
}

func (g *generator) object(t reflect.Type) *schema {
	s := &schema{Type: types{"object"}, Properties: map[string]*schema{}, Additional: false}
	for _, field := range strictyaml.Fields(t) {
		property := g.of(field.Type)
		s.Properties[field.Key] = property
		if !isOurs(field.Owner) {
			continue // Prometheus documents its own keys, and requires none.
		}
		key := field.Owner.String() + "." + field.Key
		if property.Description = descriptions[key]; property.Description == "" {
			g.errs = append(g.errs, fmt.Errorf("%s needs a description", key))
		}
		delete(g.unused, key)
		if !field.Optional {
			s.Required = append(s.Required, field.Key)
		}
		// The block of a kind of backend is named after the package of its type.
		if field.Type.Kind() == reflect.Pointer && isOurs(field.Type.Elem()) && path.Base(field.Type.Elem().PkgPath()) == field.Key {
			s.OneOf = append(s.OneOf, &schema{Required: []string{field.Key}})
		}
		if field.Type == reflect.TypeFor[backends.Action]() {
			zero := map[string]*schema{field.Key: {Enum: []string{string(backends.OnZero)}}}
			s.AllOf = append(s.AllOf, &schema{
				If:   &schema{Required: []string{field.Key}, Properties: zero},
				Then: &schema{Required: []string{"zeroIf"}},
			})
		}
	}
	return s
}

func isOurs(t reflect.Type) bool {
	module := path.Dir(reflect.TypeFor[config.Document]().PkgPath())
	return path.Dir(t.PkgPath()) == module || path.Dir(path.Dir(t.PkgPath())) == module
}

func labels() *schema {
	pair := func(name, value string) *schema {
		return &schema{
			Type: types{"object"}, Required: []string{name, value}, Additional: false,
			Properties: map[string]*schema{name: text(), value: text()},
		}
	}
	return &schema{AnyOf: []*schema{
		{Type: types{"object"}, Additional: text()},
		{Type: types{"array"}, Items: &schema{AnyOf: []*schema{pair("name", "value"), pair("Name", "Value")}}},
	}}
}

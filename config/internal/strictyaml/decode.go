package strictyaml

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
)

// maxProblems bounds the problems of one call, since a file of another kind has one at every key.
const maxProblems = 25

// Decode fills what target points to, as far as it can, and returns every mistake in order of line.
//
// A struct's keys come from its yaml tags, and a key without a value counts as left out, unless
// its field is tagged blank:"refused". A field of type *yaml.Node takes its node as it is.
//
// The value of a misspelled key goes to the field that was probably meant, so that one slip is one
// mistake. Such a result is for reporting, not for use.
func Decode(node *yaml.Node, target any) []backends.Problem { return new(decoder).run(node, target) }

// DecodePartly is Decode for a caller that goes on to validate the rest. It also returns the path of
// each value that was left unread, or only guessed at.
func DecodePartly(node *yaml.Node, target any) (problems []backends.Problem, unread [][]string) {
	d := new(decoder)
	problems = d.run(node, target)
	return problems, d.unread
}

// DecodeKnown is Decode for another program's format: it passes over unknown keys.
func DecodeKnown(node *yaml.Node, target any) []backends.Problem {
	return (&decoder{lenient: true}).run(node, target)
}

// selfDecoder is how Prometheus's types apply their defaults and checks. They call back for their
// content, so that is read as strictly as the rest.
type selfDecoder interface {
	UnmarshalYAML(func(any) error) error
}

type decoder struct {
	lenient  bool
	path     []string
	problems []backends.Problem
	unread   [][]string
}

func (d *decoder) run(node *yaml.Node, target any) []backends.Problem {
	d.value(node, reflect.ValueOf(target).Elem())
	slices.SortStableFunc(d.problems, func(a, b backends.Problem) int { return cmp.Compare(a.Line, b.Line) })
	return d.problems
}

func (d *decoder) failf(line int, format string, args ...any) {
	d.add(backends.Problem{Line: line, Message: fmt.Sprintf(format, args...)})
}

// add records a problem. For an unknown key, meant is the key that it stands for.
func (d *decoder) add(problem backends.Problem, meant ...string) {
	if len(d.problems) < maxProblems {
		problem.Path = slices.Concat(d.path, problem.Path)
		d.problems, d.unread = append(d.problems, problem), append(d.unread, slices.Concat(problem.Path, meant))
	}
}

func (d *decoder) under(key string, read func()) {
	d.path = append(d.path, key)
	read()
	d.path = d.path[:len(d.path)-1]
}

func (d *decoder) expect(node *yaml.Node, kind yaml.Kind) bool {
	if node.Kind == kind {
		return true
	}
	fix := ""
	switch {
	case kind == yaml.SequenceNode:
		fix = `; write [a, b], or start each item with "- "`
	case kind == yaml.ScalarNode && node.Style&yaml.FlowStyle != 0:
		fix = "; put text that starts with { or [ in quotes"
	}
	d.failf(node.Line, "must be %s, not %s%s", form(kind), form(node.Kind), fix)
	return false
}

func (d *decoder) pairs(node *yaml.Node) []Pair {
	if !d.expect(node, yaml.MappingNode) {
		return nil
	}
	pairs, problems := Pairs(node)
	for _, problem := range problems {
		d.add(problem)
	}
	return pairs
}

func (d *decoder) value(node *yaml.Node, v reflect.Value) {
	if v.Type() == nodeType {
		v.Set(reflect.ValueOf(node))
		return
	}
	node = resolve(node)
	switch {
	case isNull(node):
		d.failf(node.Line, "has no value; give it one, or remove it")
		return
	case node.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(node.Tag, "!!"):
		d.failf(node.Line, "YAML tags are not supported; put text that starts with ! in quotes")
		return
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	switch target := v.Addr().Interface().(type) {
	case *backends.Labels:
		*target = d.labels(node)
	case *resource.Quantity:
		if d.expect(node, yaml.ScalarNode) {
			d.report(node, setQuantity(node.Value, target))
		}
	case selfDecoder:
		d.delegate(node, target)
	case encoding.TextUnmarshaler:
		if d.expect(node, yaml.ScalarNode) {
			d.report(node, target.UnmarshalText([]byte(node.Value)))
		}
	default:
		d.plain(node, v)
	}
}

func (d *decoder) report(node *yaml.Node, err error) {
	if _, ok := errors.AsType[*url.Error](err); ok {
		d.failf(node.Line, "is not a valid URL") // The error repeats it, password and all.
	} else if err != nil {
		d.failf(node.Line, "%s", message.Clip(err.Error(), 300))
	}
}

func (d *decoder) delegate(node *yaml.Node, target selfDecoder) {
	before := len(d.problems)
	err := target.UnmarshalYAML(func(content any) error {
		d.value(node, reflect.ValueOf(content).Elem())
		return nil
	})
	if len(d.problems) == before {
		d.report(node, err)
	}
}

func (d *decoder) plain(node *yaml.Node, v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		d.structure(node, v)
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for _, pair := range d.pairs(node) {
			item := reflect.New(v.Type().Elem()).Elem()
			d.under(pair.Key, func() { d.value(pair.Value, item) })
			v.SetMapIndex(reflect.ValueOf(pair.Key).Convert(v.Type().Key()), item)
		}
	case reflect.Slice:
		if d.expect(node, yaml.SequenceNode) {
			v.Set(reflect.MakeSlice(v.Type(), len(node.Content), len(node.Content)))
			for i, item := range node.Content {
				d.under(strconv.Itoa(i), func() { d.value(item, v.Index(i)) })
			}
		}
	case reflect.Interface:
		if node.Decode(v.Addr().Interface()) != nil {
			d.failf(node.Line, "is not a plain value, list or mapping")
		}
	default:
		if d.expect(node, yaml.ScalarNode) {
			d.report(node, setScalar(node.Value, v))
		}
	}
}

func (d *decoder) structure(node *yaml.Node, v reflect.Value) {
	fields := Fields(v.Type())
	for _, field := range fields {
		if field.Key == "" && (field.Form == 0 || field.Form == node.Kind) {
			d.value(node, v.FieldByIndex(field.Index))
			return
		}
	}
	if len(fields) > 0 && fields[0].Form != 0 {
		d.failf(node.Line, "must be a single value or a mapping, not %s", form(node.Kind))
		return
	}
	pairs := d.pairs(node)
	for _, pair := range pairs {
		i := slices.IndexFunc(fields, func(f Field) bool { return f.Key == pair.Key })
		switch {
		case i >= 0 && (!isNull(pair.Value) || fields[i].Tag.Get("blank") == "refused"):
			d.under(pair.Key, func() { d.value(pair.Value, v.FieldByIndex(fields[i].Index)) })
		case i >= 0 || d.lenient || len(d.problems) == maxProblems:
		case node.Style&yaml.FlowStyle != 0 && isNull(pair.Value) && !strings.Contains(pair.Key, ":"):
			// The key is the tail of the value before it, which may be a secret.
			d.failf(pair.Line, "within { }, a comma ends a value; put text that has one in quotes")
		default:
			d.unknown(pair, pairs, v)
		}
	}
}

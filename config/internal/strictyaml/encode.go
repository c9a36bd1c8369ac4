package strictyaml

import (
	"bytes"
	"crypto/sha256"
	"encoding"
	"encoding/hex"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/plumbline/plumbline/backends"
)

// Encode writes a value as YAML that Decode reads back the same. Secrets are written out.
func Encode(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(encode(reflect.ValueOf(value))); err != nil {
		return nil, fmt.Errorf("writing YAML: %w", err)
	}
	if err := encoder.Close(); err != nil {
		return nil, fmt.Errorf("writing YAML: %w", err)
	}
	return text.Bytes(), nil
}

// Digest is equal for two lists of values only if Encode writes them alike.
func Digest(values ...any) string {
	sum := sha256.Sum256([]byte(Canonical(values)))
	return hex.EncodeToString(sum[:16])
}

// EndOfValue follows each key, value, list and mapping in what Canonical returns.
const EndOfValue = "\x00"

// Canonical is equal for two values only if Encode writes them alike. It is not YAML.
func Canonical(value any) string { return string(flatten(make([]byte, 0, 512), Node(value))) }

func flatten(text []byte, node *yaml.Node) []byte {
	text = strconv.AppendInt(append(text, byte(node.Kind)), int64(len(node.Value)), 10)
	text = append(append(text, ':'), node.Value...)
	for _, child := range node.Content {
		text = flatten(text, child)
	}
	return append(text, EndOfValue...)
}

func encode(v reflect.Value) *yaml.Node {
	for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		if v.Type() == nodeType && !v.IsNil() {
			return v.Interface().(*yaml.Node)
		}
		v = v.Elem()
	}
	if !v.IsValid() {
		return &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}
	}
	if v.Kind() == reflect.String {
		return encodeText(v.String())
	}
	switch value := v.Interface().(type) {
	case backends.Labels:
		mapping := &yaml.Node{Kind: yaml.MappingNode}
		for _, label := range value {
			mapping.Content = append(mapping.Content, encodeText(label.Name), encodeText(label.Value))
		}
		return mapping
	case encoding.TextMarshaler:
		if text, err := value.MarshalText(); err == nil {
			return encodeText(string(text))
		}
	case yaml.Marshaler:
		// Prometheus's URL would marshal itself without its password.
		if address, ok := value.(fmt.Stringer); ok && !v.IsZero() {
			return encodeText(address.String())
		}
		if plain, err := value.MarshalYAML(); err == nil {
			return encode(reflect.ValueOf(plain))
		}
	}
	return encodePlain(v)
}

func encodePlain(v reflect.Value) *yaml.Node {
	node := &yaml.Node{Kind: yaml.MappingNode}
	switch v.Kind() {
	case reflect.Struct:
		for _, field := range Fields(v.Type()) {
			switch value := v.FieldByIndex(field.Index); {
			case value.IsZero() && (field.Optional || field.Key == ""):
			case field.Key == "":
				return encode(value)
			default:
				node.Content = append(node.Content, encodeText(field.Key), encode(value))
			}
		}
	case reflect.Map:
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		for _, key := range keys {
			node.Content = append(node.Content, encode(key), encode(v.MapIndex(key)))
		}
	case reflect.Slice:
		node.Kind = yaml.SequenceNode
		if v.Type().Elem().Kind() == reflect.String {
			node.Style = yaml.FlowStyle
		}
		for i := range v.Len() {
			node.Content = append(node.Content, encode(v.Index(i)))
		}
	case reflect.Float32, reflect.Float64:
		node.Kind, node.Value = yaml.ScalarNode, strconv.FormatFloat(v.Float(), 'f', -1, 64)
	default:
		node.Kind, node.Value = yaml.ScalarNode, fmt.Sprint(v)
	}
	return node
}

// Words that the library would leave bare, although they mean something else to some reader.
var reservedWords = []string{"<<", "y", "n", "yes", "no", "on", "off"}

func encodeText(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	// A block that opens with white space does not always read back the same.
	if strings.TrimLeft(text, " \t\r\n") != text || len(text) <= 3 && slices.Contains(reservedWords, strings.ToLower(text)) {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

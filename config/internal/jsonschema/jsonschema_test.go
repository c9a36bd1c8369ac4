package jsonschema

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	validator "github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"
)

const published = "../../../deploy/schema/plumbline.schema.json"

var update = flag.Bool("update", false, "write "+published)

func TestPublishedSchemaFollowsTheTypes(t *testing.T) {
	generated, err := generate()
	if err != nil {
		t.Fatal(err)
	}
	if *update {
		if err := os.WriteFile(published, generated, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if !bytes.Equal(generated, read(t, published)) {
		t.Errorf("%s has drifted; run go test ./config/internal/jsonschema -update", published)
	}
}

func TestSchemaAcceptsGoodConfigurations(t *testing.T) {
	samples, _ := filepath.Glob("../../file/testdata/good/*.yaml")
	if len(samples) == 0 {
		t.Fatal("no samples")
	}
	for _, sample := range samples {
		if err := validate(t, read(t, sample)); err != nil {
			t.Errorf("%s: %v", sample, err)
		}
	}
}

func TestSchemaRefusesBadConfigurations(t *testing.T) {
	const metric = "metrics: [{name: a, prometheus: {query: up}, "
	tests := []struct{ name, text, want string }{
		{"an unknown top-level key", "metrcs: []", "'metrcs' not allowed"},
		{"another version", "apiVersion: plumbline/v2", "/apiVersion"},
		{"an unknown key of a metric", metric + "maxage: 1m}]", "'maxage' not allowed"},
		{"an unknown key of http", "backends: [{name: p, prometheus: {url: x, http: {basicAuth: {}}}}]", "'basicAuth' not allowed"},
		{"no name", "metrics: [{prometheus: {query: up}}]", "missing property 'name'"},
		{"no query block", "metrics: [{name: a}]", "'oneOf' failed, none matched"},
		{"two query blocks", metric + "cloudwatch: {}}]", "'oneOf' failed, subschemas 0, 1 matched"},
		{"a duration in words", metric + "maxAge: 2 minutes}]", "/metrics/0/maxAge"},
		{"an unknown reduction", metric + "reduce: mean}]", "/metrics/0/reduce"},
		{"a negative bound", metric + "min: -1}]", "/metrics/0/min"},
		{"zero without proof", metric + "onEmpty: zero}]", "missing property 'zeroIf'"},
		{"a fallback to no replicas", metric + "fallback: {replicas: 0}}]", "/metrics/0/fallback/replicas"},
		{"dimensions as text", "metrics: [{name: a, cloudwatch: {dimensions: a=b}}]", "/metrics/0/cloudwatch/dimensions"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if err := validate(t, []byte(test.text)); err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}

func validate(t *testing.T, text []byte) error {
	t.Helper()
	compiled, err := validator.NewCompiler().Compile(published)
	if err != nil {
		t.Fatal(err)
	}
	var document any
	if err := yaml.Unmarshal(text, &document); err != nil {
		t.Fatal(err)
	}
	return compiled.Validate(document)
}

func read(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

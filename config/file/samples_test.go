package file

import (
	"encoding/binary"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
)

var update = flag.Bool("update", false, "write the .want files in testdata")

const frozenSample = "testdata/good/plumbline-v1.yaml"

func TestGoodSamplesHaveTheirValues(t *testing.T) {
	eachSample(t, "good", func(t *testing.T, sample string) {
		catalog, err := load(filepath.Base(sample), readFile(t, sample))
		if err != nil || len(catalog.Problems()) > 0 {
			t.Fatal(err, catalog.Problems())
		}
		compareWithWant(t, sample, describe(catalog))
	})
}

func TestBadSamplesHaveTheirMessages(t *testing.T) {
	eachSample(t, "bad", func(t *testing.T, sample string) {
		catalog, err := load(filepath.Base(sample), readFile(t, sample))
		if want := strings.HasPrefix(filepath.Base(sample), "unreadable-"); (err != nil) != want {
			t.Fatalf("error %v, want one: %t", err, want)
		}
		if err == nil {
			if def := catalog.Lookup("shop", "", "healthy"); def == nil || len(def.Problems) > 0 {
				t.Errorf("the healthy metric was harmed: %+v", def)
			}
			err = config.Unreadable(catalog.Problems())
		}
		if strings.Contains(err.Error(), "hunter2") {
			t.Errorf("a secret is shown:\n%v", err)
		}
		compareWithWant(t, sample, err.Error()+"\n")
	})
}

func TestSavedFormsReadAlike(t *testing.T) {
	clean := string(readFile(t, frozenSample))
	crlf := func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }
	wide := func(order binary.ByteOrder, text string) string {
		data, _ := binary.Append(nil, order, utf16.Encode([]rune(text)))
		return string(data)
	}
	manifest := func(text string) string {
		return "apiVersion: v1\nkind: ConfigMap\ndata:\n  config.yaml: |\n    " + strings.ReplaceAll(text, "\n", "\n    ")
	}
	forms := map[string]string{
		"CRLF":                       crlf(clean),
		"a byte order mark":          "\uFEFF" + clean,
		"UTF-16, little-endian":      wide(binary.LittleEndian, "\uFEFF"+crlf(clean)),
		"UTF-16, big-endian":         wide(binary.BigEndian, "\uFEFF"+clean),
		"document markers":           "---\n" + clean + "...\n---\n",
		"two files joined":           strings.Replace(clean, "metrics:\n", "---\n\uFEFFmetrics:\n", 1),
		"a manifest":                 manifest(clean),
		"a manifest with CRLF":       crlf(manifest(clean)),
		"a manifest of a marked one": manifest("\uFEFF" + clean),
		"a list of manifests, JSON":  fmt.Sprintf(`{"kind":"List","items":[{"kind":"ConfigMap","data":{"config":%q}}]}`, clean),
	}
	want := mustLoad(t, clean)
	for name, text := range forms {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(digests(want), digests(mustLoad(t, text))); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestEncodedSamplesLoadBackTheSame(t *testing.T) {
	eachSample(t, "good", func(t *testing.T, sample string) {
		roots, _ := strictyaml.Parse(readFile(t, sample), config.FileLimits)
		document := config.Document{APIVersion: config.APIVersion}
		if problems := strictyaml.DecodeKnown(roots[0], &document); problems != nil {
			t.Fatal(problems)
		}
		text, err := strictyaml.Encode(document)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(digests(mustLoad(t, string(readFile(t, sample)))), digests(mustLoad(t, string(text)))); diff != "" {
			t.Errorf("%s\n%s", diff, text)
		}
	})
}

// A key that is added later goes into a sample of its own, beside the frozen one.
func TestEveryKeyIsSampledAndDocumented(t *testing.T) {
	var samples string
	eachSample(t, "good", func(t *testing.T, sample string) { samples += string(readFile(t, sample)) })
	reference := string(readFile(t, "../../docs/configuration.md"))
	var visit func(reflect.Type)
	visit = func(of reflect.Type) {
		switch {
		case of.Kind() == reflect.Pointer || of.Kind() == reflect.Slice || of.Kind() == reflect.Map:
			visit(of.Elem())
		case of.Kind() == reflect.Struct && strings.Contains(of.PkgPath(), "plumbline"):
			for _, field := range strictyaml.Fields(of) {
				if field.Key != "" && !strings.Contains(samples, field.Key+":") {
					t.Errorf("no sample has %s.%s", of, field.Key)
				}
				if field.Key != "" && !strings.Contains(reference, field.Key+"`") {
					t.Errorf("docs/configuration.md lacks %s.%s", of, field.Key)
				}
				visit(field.Type)
			}
		}
	}
	visit(reflect.TypeFor[config.Document]())
}

func TestExamplesInTheDocsLoadTogether(t *testing.T) {
	for _, page := range []string{"configuration.md", "security.md"} {
		var documents []string
		for _, block := range strings.Split(string(readFile(t, "../../docs/"+page)), "```yaml\n")[1:] {
			example, _, _ := strings.Cut(block, "```")
			if !strings.HasPrefix(example, "resourceRules:") { // Another package reads those.
				documents = append(documents, example)
			}
		}
		if len(mustLoad(t, strings.Join(documents, "---\n")).Definitions()) == 0 {
			t.Errorf("%s has no example of a metric", page)
		}
	}
}

func describe(catalog *config.Catalog) string {
	var text strings.Builder
	for _, b := range catalog.Backends() {
		fmt.Fprintf(&text, "backend %s: %s\n", b.Name, b.Kind)
	}
	for _, d := range catalog.Definitions() {
		fmt.Fprintf(&text, "%s: name=%s resource=%s label=%s namespaces=%v backend=%s\n  %s\n",
			d.Source, d.Name, d.Resource, d.ObjectLabel, d.Namespaces, d.Backend.Name, d.Template.Traits().Text)
		fmt.Fprintf(&text, "  reduce=%s range=%g..%g maxAge=%s cacheFor=%s zeroOnEmpty=%t zeroOnNaN=%t fallback=%v\n",
			d.Reduce, d.Min, d.Max, d.MaxAge, d.CacheFor, d.ZeroOnEmpty, d.ZeroOnNaN, d.Fallback)
		if d.MinCoverage != 0.9 {
			fmt.Fprintf(&text, "  minCoverage=%g\n", d.MinCoverage)
		}
		for _, warning := range d.Warnings {
			fmt.Fprintf(&text, "  warning: %s\n", warning)
		}
	}
	return text.String()
}

func digests(catalog *config.Catalog) []string {
	var all []string
	for _, def := range catalog.Definitions() {
		all = append(all, def.Name+" "+def.Digest)
	}
	return all
}

func eachSample(t *testing.T, folder string, test func(*testing.T, string)) {
	t.Helper()
	samples, _ := filepath.Glob(filepath.Join("testdata", folder, "*.yaml"))
	if len(samples) == 0 {
		t.Fatal("no samples")
	}
	for _, sample := range samples {
		t.Run(filepath.Base(sample), func(t *testing.T) { test(t, sample) })
	}
}

func compareWithWant(t *testing.T, sample, got string) {
	t.Helper()
	name := strings.TrimSuffix(sample, ".yaml") + ".want"
	if *update {
		writeFile(t, name, got)
	}
	if diff := cmp.Diff(string(readFile(t, name)), got); diff != "" {
		t.Errorf("%s (-want +got); if the change is right, run go test ./config/file -update\n%s", name, diff)
	}
}

func load(name string, data []byte) (*config.Catalog, error) {
	store := config.NewStore()
	err := New(name, store).LoadBytes(data)
	return store.Catalog(), err
}

func mustLoad(t testing.TB, text string) *config.Catalog {
	t.Helper()
	catalog, err := load("config.yaml", []byte(text))
	if err != nil || len(catalog.Problems()) > 0 {
		t.Fatal(err, catalog.Problems())
	}
	return catalog
}

func readFile(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func writeFile(t testing.TB, name, text string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

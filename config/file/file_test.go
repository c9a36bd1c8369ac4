package file

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode"

	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"

	"github.com/plumbline/plumbline/backends/prometheus"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
)

func withMetrics(names ...string) string {
	text := "backends: [{name: prom, prometheus: {url: 'http://prom'}}]\nmetrics:\n"
	for _, name := range names {
		text += "- {name: " + name + ", prometheus: {query: up}}\n"
	}
	return text
}

func names(catalog *config.Catalog) string {
	var all []string
	for _, def := range catalog.Definitions() {
		all = append(all, def.Name)
	}
	return strings.Join(all, " ")
}

// mount changes a file as the kubelet does: it writes a new folder, and swaps a symlink.
func mount(t *testing.T, dir, text string) {
	t.Helper()
	folder, err := os.MkdirTemp(dir, "..")
	if err != nil {
		t.Fatal(err)
	}
	writeFile(t, filepath.Join(folder, "config.yaml"), text)
	if err := os.Symlink(folder, filepath.Join(dir, "..next")); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(filepath.Join(dir, "..next"), filepath.Join(dir, "..data")); err != nil {
		t.Fatal(err)
	}
}

func TestWatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		path := filepath.Join(dir, "config.yaml")
		mount(t, dir, withMetrics("a"))
		if err := os.Symlink("..data/config.yaml", path); err != nil {
			t.Fatal(err)
		}
		store := config.NewStore()
		source := New(path, store)
		if store.Synced() {
			t.Error("synced before the first load")
		}
		if err := source.Load(); err != nil {
			t.Fatal(err)
		}
		var swaps []string
		store.OnChange(func(c *config.Catalog) { swaps = append(swaps, names(c)) })
		logger := ktesting.NewLogger(t, ktesting.NewConfig(ktesting.BufferLogs(true)))
		ctx, cancel := context.WithCancel(klog.NewContext(t.Context(), logger))
		defer cancel()
		go source.Watch(ctx)
		time.Sleep(pollInterval / 2)

		steps := []struct {
			name          string
			change        func()
			want, failure string
		}{
			{"no change", func() {}, "a", ""},
			{"the kubelet's swap", func() { mount(t, dir, withMetrics("b")) }, "b", ""},
			{"broken YAML", func() { mount(t, dir, "metrics: [") }, "b", "not valid YAML"},
			{"a misspelled top-level key", func() { mount(t, dir, "metrcs: []") }, "b", "unknown key"},
			{"an empty file", func() { writeFile(t, path, "") }, "b", "it is empty"},
			{"a missing file", func() { os.Remove(path) }, "b", "no such file"},
			{"the last good text again", func() { writeFile(t, path, withMetrics("b")) }, "b", ""},
			{"a slow write whose first half is valid", func() {
				writeFile(t, path, withMetrics("c"))
				time.Sleep(pollInterval)
				writeFile(t, path, withMetrics("c", "d"))
			}, "c d", ""},
		}
		for _, step := range steps {
			step.change()
			time.Sleep(2 * pollInterval)
			failure := store.Status()[0].Error
			if got := names(store.Catalog()); got != step.want || !strings.Contains(failure, step.failure) || (failure == "") != (step.failure == "") {
				t.Errorf("%s: got %q and the error %q", step.name, got, failure)
			}
			time.Sleep(5 * pollInterval)
		}
		store.OnChange(func(*config.Catalog) {}) // Takes the lock under which swaps was written.
		if want := []string{"b", "b", "c d"}; !slices.Equal(swaps, want) {
			t.Errorf("the catalogs were %q, want %q", swaps, want)
		}
		if got, want := len(logger.GetSink().(ktesting.Underlier).GetBuffer().Data()), len(steps)-1; got != want {
			t.Errorf("%d lines were logged for %d changes", got, want)
		}
	})
}

func TestWatchOfAFileThatHasLongBeenStill(t *testing.T) {
	rewrite := func(t *testing.T, path string, date time.Time) {
		writeFile(t, path, strings.Replace(string(readFile(t, path)), "m0", "n0", 1))
		if err := os.Chtimes(path, date, date); err != nil {
			t.Fatal(err)
		}
	}
	tests := []struct {
		name   string
		change func(t *testing.T, path string, date time.Time)
		after  time.Duration
	}{
		{"an edit of the same size", func(t *testing.T, path string, _ time.Time) { rewrite(t, path, time.Now()) }, 2 * pollInterval},
		{"another file of the same size and date", func(t *testing.T, path string, date time.Time) {
			writeFile(t, path+".new", string(readFile(t, path)))
			rewrite(t, path+".new", date)
			if err := os.Rename(path+".new", path); err != nil {
				t.Fatal(err)
			}
		}, 2 * pollInterval},
		{"an edit that keeps size and date, since the file is not read in between", rewrite, rereadAfter + pollInterval},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				path, date := largeFile(t, prometheusItem, 1), time.Now().Add(-time.Hour)
				source := mustOpen(t, path)
				go source.Watch(klog.NewContext(t.Context(), klog.Logger{}))
				time.Sleep(pollInterval * 3 / 2)
				test.change(t, path, date)
				time.Sleep(test.after - pollInterval)
				before := names(source.store.Catalog())
				time.Sleep(pollInterval)
				if after := names(source.store.Catalog()); before != "m0" || after != "n0" {
					t.Errorf("got %s and then %s, want the change to take %s", before, after, test.after)
				}
			})
		})
	}
}

func TestAFileOf30000MetricsLoads(t *testing.T) {
	if def := mustOpen(t, largeFile(t, prometheusItem, 30_000)).store.Catalog().Lookup("shop", "", "m29999"); !strings.HasSuffix(def.Source, ":30004") {
		t.Errorf("the last metric is at %s", def.Source)
	}
}

func TestSecretPathsStartAtTheFile(t *testing.T) {
	catalog, err := load("/etc/plumbline/config.yaml", readFile(t, frozenSample))
	if err != nil {
		t.Fatal(err)
	}
	http := catalog.Backends()[0].Settings.(*prometheus.Settings).HTTP
	if got := http.BasicAuth.PasswordFile + " " + http.TLSConfig.CAFile; got != "/etc/plumbline/secrets/password /etc/tls/ca.crt" {
		t.Errorf("got %s", got)
	}
}

func TestForeignSectionsChangeWithTheFile(t *testing.T) {
	store := config.NewStore()
	source := New("config.yaml", store)
	source.foreign.Keys = []string{"rules"}
	source.foreign.Receive = func(sections []Section) {
		var content config.Content
		for _, section := range sections {
			content.Metrics = append(content.Metrics, config.Declaration{Rank: config.Imported,
				Spec: config.MetricSpec{Name: fmt.Sprint(strictyaml.Text(section.Node), "@", section.Origin, ":", section.Line)}})
		}
		store.Set("importer", "", content)
	}
	var swaps []string
	store.OnChange(func(c *config.Catalog) { swaps = append(swaps, names(c)) })
	for _, text := range []string{"rules: alone", withMetrics("a") + "rules: beside", "rules: unreadable\nrulez: x", withMetrics("b")} {
		if err := source.LoadBytes([]byte(text)); (err != nil) != strings.Contains(text, "rulez") {
			t.Errorf("%q: %v", text, err)
		}
	}
	if want := []string{"alone@config.yaml:1", "a beside@config.yaml:4", "b"}; !slices.Equal(swaps, want) {
		t.Errorf("the catalogs were %q, want %q", swaps, want)
	}
}

func TestLimits(t *testing.T) {
	list := func(key string, count int) string { return key + ": [" + strings.Repeat("a,", count) + "]\n" }
	tests := []struct{ name, text, want string }{
		{"size", strings.Repeat("#", config.FileLimits.Bytes+100), "it is larger than the limit of 8 MiB"},
		{"metrics", list("metrics", config.MaxMetrics+1), "metrics: there are 50001, and the limit is 50000"},
		{"backends", list("backends", config.MaxBackends+1), "backends: there are 257, and the limit is 256"},
		{"backends over several documents", list("backends", 200) + "---\n" + list("backends", 200), "it holds 400 backends, and the limit is 256"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "config.yaml")
			writeFile(t, path, test.text)
			if err := New(path, config.NewStore()).Load(); err == nil || !strings.HasSuffix(err.Error(), test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}

func FuzzLoad(f *testing.F) {
	samples, _ := filepath.Glob("testdata/*/*.yaml")
	for _, sample := range samples {
		f.Add(readFile(f, sample))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		catalog, err := load("config.yaml", data)
		problems := catalog.Problems()
		if err != nil {
			problems = err.(config.Unreadable) //nolint:errorlint // Load must return this very type.
		}
		for _, problem := range problems {
			if problem.Message == "" || strings.ContainsFunc(problem.String(), unicode.IsControl) {
				t.Errorf("not fit to print: %q", problem)
			}
		}
		for _, def := range catalog.Definitions() {
			if len(def.Problems) > 0 {
				continue
			}
			reader := def.Scope
			if def.Namespaces != nil {
				reader = def.Namespaces[0]
			}
			if def.Backend == nil || def.Template == nil || def.MaxAge <= 0 || def.Min < 0 || def.Min > def.Max {
				t.Errorf("healthy, but unusable: %+v", def)
			}
			if found := catalog.Lookup(reader, def.Resource, def.Name); found == nil || found != def && found.Scope == def.Scope {
				t.Errorf("healthy, but a request finds %+v for %+v", found, def)
			}
		}
	})
}

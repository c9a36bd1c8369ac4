//go:build e2e

package install_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/plumbline/plumbline/test/testbed"
)

const module = "github.com/plumbline/plumbline"

// snapshot copies the files that a commit of the checkout would have.
func snapshot(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	list := shell{dir: checkout}.run(t, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	for name := range strings.SplitSeq(strings.TrimSuffix(list, "\x00"), "\x00") {
		info, err := os.Stat(filepath.Join(checkout, name))
		if os.IsNotExist(err) {
			continue
		}
		must(t, err)
		must(t, os.MkdirAll(filepath.Join(dir, filepath.Dir(name)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(read(t, filepath.Join(checkout, name))), info.Mode()))
	}
	return dir
}

func TestReleaseBinaries(t *testing.T) {
	const version = "v1.2.3"
	source, unpacked := shell{dir: snapshot(t)}, t.TempDir()
	// Each platform recompiles every dependency, so this builds one.
	source.run(t, "nice", "make", "dist", "VERSION="+version, "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
	name := fmt.Sprintf("plumbline_%s_%s_%s.tar.gz", version, runtime.GOOS, runtime.GOARCH)
	archive, released := filepath.Join(source.dir, "dist", name), filepath.Join(unpacked, "plumbline")
	shell{dir: unpacked}.run(t, "tar", "-xzf", archive)

	t.Run("the archive has its checksum", func(t *testing.T) {
		want := fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(read(t, archive))), name)
		if got := read(t, filepath.Join(source.dir, "dist", "checksums.txt")); got != want {
			t.Errorf("checksums.txt is %q, want %q", got, want)
		}
	})
	t.Run("its binary serves a metric", func(t *testing.T) { servesAMetric(t, released, version) })

	t.Run("the Dockerfile's commands give the same binary", func(t *testing.T) {
		// The build context is what .dockerignore lets through.
		build := shell{dir: t.TempDir(), env: []string{"TARGETOS=" + runtime.GOOS, "TARGETARCH=" + runtime.GOARCH, "VERSION=" + version}}
		for line := range strings.Lines(read(t, filepath.Join(source.dir, ".dockerignore"))) {
			if path, kept := strings.CutPrefix(strings.TrimSpace(line), "!"); kept {
				source.run(t, "cp", "-R", path, build.dir)
			}
		}
		_, steps, _ := strings.Cut(read(t, filepath.Join(source.dir, "Dockerfile")), "\nCOPY . .\n")
		for _, step := range regexp.MustCompile(`(?m)^RUN (.*)$`).FindAllStringSubmatch(strings.ReplaceAll(steps, "\\\n", ""), -1) {
			build.run(t, "nice", "sh", "-c", step[1])
		}
		image := filepath.Join(build.dir, "image", "plumbline")
		if read(t, image) != read(t, released) {
			t.Error("the binaries differ; keep the flags in the Dockerfile and deploy/dist.sh alike")
		}
		if settings := build.run(t, "go", "version", "-m", image); !strings.Contains(settings, "CGO_ENABLED=0") {
			t.Error("the binary may need a C library, and the image has none")
		}
	})

	t.Run("a mistyped platform is refused before anything is built", func(t *testing.T) {
		_, err := source.try("make", "dist", "VERSION="+version, "PLATFORMS=linux/x86_64")
		wantRefusal(t, err, `PLATFORMS has "linux/x86_64"`)
	})
}

func TestGoInstall(t *testing.T) {
	// The module cache is shared, since another would recompile every dependency. So the version must
	// be one that it has never seen.
	version := fmt.Sprintf("v0.0.0-test.%d", time.Now().UnixNano())
	repository := shell{dir: snapshot(t), env: []string{"GIT_CONFIG_GLOBAL=" + os.DevNull}}
	repository.run(t, "git", "init")
	repository.run(t, "git", "add", ".")
	repository.run(t, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Release")
	repository.run(t, "git", "tag", version)

	cache := strings.TrimSpace(repository.run(t, "go", "env", "GOMODCACHE"))
	t.Cleanup(func() { forget(t, cache, version) })
	bin := t.TempDir()
	shell{dir: bin, env: []string{
		"GOBIN=" + bin, "GOPROXY=file://" + cache + "/cache/download", "GOPRIVATE=" + module, "GONOPROXY=" + module, "GOSUMDB=off",
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://" + repository.dir + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}}.run(t, "nice", "go", "install", module+"/cmd/plumbline@"+version)
	servesAMetric(t, filepath.Join(bin, "plumbline"), version)
}

// forget takes the test's version out of the module cache, and the clone that has its tag.
func forget(t *testing.T, cache, version string) {
	t.Helper()
	var paths []string
	downloads := "cache/download/" + module + "/@v/"
	for _, pattern := range []string{module + "@" + version, downloads + version + ".*", downloads + "list", "cache/vcs/*/refs/tags/" + version} {
		matches, err := filepath.Glob(filepath.Join(cache, pattern))
		must(t, err)
		paths = append(paths, matches...)
	}
	for _, path := range paths {
		path = strings.TrimSuffix(path, "/refs/tags/"+version)
		shell{}.run(t, "chmod", "-R", "u+w", path)
		must(t, os.RemoveAll(path))
	}
}

func servesAMetric(t *testing.T, binary, version string) {
	t.Helper()
	t.Chdir(t.TempDir())
	if got := (shell{}).run(t, binary, "version"); !strings.HasPrefix(got, "plumbline "+version+" ") {
		t.Errorf("the version is %q, want %s", got, version)
	}
	feed(t, "released_jobs{}", 12)
	config := write(t, fmt.Sprintf(`
apiVersion: plumbline/v1
backends: [{name: prom, prometheus: {url: %q, timeout: 20s}}]
metrics: [{name: jobs, prometheus: {query: released_jobs}}]
`, prometheus.URL))
	port := freePort(t)
	_, err := testbed.ForTest(t).Run(t.Context(), testbed.Command{
		Program: binary,
		Args:    []string{"--standalone", "--config=" + config, fmt.Sprintf("--secure-port=%d", port)},
		Ready: func(ctx context.Context) error {
			body, err := fetch(ctx, fmt.Sprintf("https://127.0.0.1:%d%s/namespaces/default/jobs", port, testbed.ExternalV1beta1.Path()), "")
			if err == nil && !regexp.MustCompile(`"value": ?"12"`).MatchString(body) {
				return fmt.Errorf("got %s, want the value 12", body)
			}
			return err
		},
	})
	must(t, err)
}

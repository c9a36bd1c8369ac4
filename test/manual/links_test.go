// Package manual_test checks that whatever points into the manual leads somewhere.
package manual_test

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

var (
	codeBlock   = regexp.MustCompile("(?s)```.*?```")
	heading     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInAnchor = regexp.MustCompile(`[^\w -]`)
	// relativeLink leaves out URLs, which have a colon.
	relativeLink = regexp.MustCompile(`\]\(([^):]+)\)`)
	pageMention  = regexp.MustCompile(`\bdocs/[\w-]+\.md(#[\w-]+)?`)
)

func TestEveryLinkResolves(t *testing.T) {
	for _, link := range brokenLinks(t, os.DirFS("../..")) {
		t.Error(link)
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	// Each path is split, or this file would itself mention pages that do not exist.
	const page, gone = "docs/" + "page.md", "docs/" + "gone.md"
	for _, test := range []struct {
		name, file, text string
		broken           bool
	}{
		{"a link to a heading", "README.md", "[x](" + page + "#the-hpas-status)", false},
		{"a link to a folder's README", "README.md", "[x](docs#index)", false},
		{"a link to another site", "README.md", "[x](https://example.com/gone.md)", false},
		{"a link to a missing page", "README.md", "[x](gone.md)", true},
		{"a link to a missing heading on its own page", "README.md", "[x](#gone)", true},
		{"a link to a comment in an example", "README.md", "[x](" + page + "#comment)", true},
		{"code that mentions a page", "cmd/main.go", "// See " + page + ".", false},
		{"code that mentions a missing page", "cmd/main.go", "// See " + gone + ".", true},
	} {
		t.Run(test.name, func(t *testing.T) {
			got := brokenLinks(t, fstest.MapFS{
				page:                  {Data: []byte("## The HPA's `status`\n```\n# comment\n```\n")},
				"docs/" + "README.md": {Data: []byte("# Index\n")},
				test.file:             {Data: []byte(test.text)},
			})
			if (len(got) > 0) != test.broken {
				t.Errorf("the broken links are %q", got)
			}
		})
	}
}

// brokenLinks checks the relative links in Markdown files, and the pages that any other file mentions.
func brokenLinks(t *testing.T, tree fs.FS) (broken []string) {
	t.Helper()
	files := readSources(t, tree)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		targets := pageMention.FindAllString(files[name], -1)
		if path.Ext(name) == ".md" {
			targets = linkTargets(name, files[name])
		}
		for _, target := range targets {
			file, anchor, hasAnchor := strings.Cut(target, "#")
			info, err := fs.Stat(tree, file)
			if err == nil && info.IsDir() {
				file = path.Join(file, "README.md")
			}
			if err != nil || hasAnchor && !slices.Contains(anchors(files[file]), anchor) {
				broken = append(broken, fmt.Sprintf("%s points to %s, which does not exist", name, target))
			}
		}
	}
	return broken
}

// readSources leaves out build output, hidden folders, and test data, which may be frozen at a release.
func readSources(t *testing.T, tree fs.FS) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir() && (name[0] == '.' || name == "bin" || name == "dist" || entry.Name() == "testdata"):
			return fs.SkipDir
		case !entry.Type().IsRegular():
			return nil
		}
		text, err := fs.ReadFile(tree, name)
		files[name] = string(text)
		return err
	})
	if err != nil || len(files) == 0 {
		t.Fatalf("read %d files: %v", len(files), err)
	}
	return files
}

// linkTargets returns a page's relative links as paths from the root.
func linkTargets(page, text string) (targets []string) {
	for _, link := range relativeLink.FindAllStringSubmatch(codeBlock.ReplaceAllString(text, ""), -1) {
		if strings.HasPrefix(link[1], "#") {
			link[1] = path.Base(page) + link[1]
		}
		targets = append(targets, path.Join(path.Dir(page), link[1]))
	}
	return targets
}

// anchors names a page's headings as GitHub does.
func anchors(text string) (names []string) {
	for _, title := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(text, ""), -1) {
		names = append(names, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-"))
	}
	return names
}

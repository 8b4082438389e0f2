package guides

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/yuin/goldmark/ast"
)

func TestLinksResolve(t *testing.T) {
	project := os.DirFS(root)
	pages := []string{"README.md", "CHANGELOG.md"}
	check(t, fs.WalkDir(project, "docs", func(name string, _ fs.DirEntry, err error) error {
		if path.Ext(name) == ".md" {
			pages = append(pages, name)
		}
		return err
	}))
	fromReadme := linksOf(t, project, "README.md")
	for _, page := range pages {
		for _, link := range brokenLinks(t, project, page) {
			t.Errorf("%s: the link to %s leads nowhere", page, link)
		}
		if strings.HasPrefix(page, "docs/") && !slices.Contains(fromReadme, page) {
			t.Errorf("README.md does not list %s", page)
		}
	}
}

func TestBrokenLinks(t *testing.T) {
	project := fstest.MapFS{
		"top.md": {Data: []byte("# 4. Don't `sync_all`, *ever*\n## Twice\n## Twice\n```sh\n# Comment\n```\n")},
		"docs/page.md": {Data: []byte("# Here\n[a](../top.md#4-dont-sync_all-ever) [b](../top.md#twice-1) [c](#here) [d](https://example.com/x) `[e](code.md)`\n\n" +
			"| h |\n|---|\n| [f](top.md) |\n\n[g](../top.md#comment) [h](#Here) ![i](gone.png) [j](../top.md#twice-2)\n")},
	}
	want := []string{"top.md", "../top.md#comment", "#Here", "gone.png", "../top.md#twice-2"}
	if got := brokenLinks(t, project, "docs/page.md"); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func brokenLinks(t *testing.T, project fs.FS, page string) (broken []string) {
	for _, link := range linksOf(t, project, page) {
		address, err := url.Parse(link)
		check(t, err)
		if address.IsAbs() {
			continue
		}
		target := page
		if address.Path != "" {
			target = path.Join(path.Dir(page), address.Path)
		}
		if _, err := fs.Stat(project, target); err != nil || address.Fragment != "" && !slices.Contains(anchorsOf(t, project, target), address.Fragment) {
			broken = append(broken, link)
		}
	}
	return broken
}

func linksOf(t *testing.T, project fs.FS, page string) (links []string) {
	source, err := fs.ReadFile(project, page)
	check(t, err)
	for _, node := range nodesOf(source) {
		switch node := node.(type) {
		case *ast.Link:
			links = append(links, string(node.Destination))
		case *ast.Image:
			links = append(links, string(node.Destination))
		}
	}
	return links
}

var notInAnchors = regexp.MustCompile(`[^\pL\pN _-]`)

// anchorsOf returns the anchors that GitHub gives a page's headings.
func anchorsOf(t *testing.T, project fs.FS, page string) (anchors []string) {
	source, err := fs.ReadFile(project, page)
	check(t, err)
	for _, node := range nodesOf(source) {
		if node.Kind() != ast.KindHeading {
			continue
		}
		name := strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(plainText(source, node)), ""), " ", "-")
		anchor := name
		for n := 1; slices.Contains(anchors, anchor); n++ {
			anchor = fmt.Sprint(name, "-", n)
		}
		anchors = append(anchors, anchor)
	}
	return anchors
}

func plainText(source []byte, node ast.Node) (plain string) {
	if leaf, ok := node.(*ast.Text); ok {
		return string(leaf.Value(source))
	}
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		plain += plainText(source, child)
	}
	return plain
}

// Package guides follows the README and each guide as a reader would, and checks the docs' links.
//
// Every fenced block is a step or the output of one. An sh block is typed into one bash, which
// lasts for the page. An sql block is submitted on the SQL page of the sandbox that this bash has
// started. A text block is what the step before it must print on its standard output. There, "…"
// stands for any text, and on a line of its own for any lines. Run IDs, times, ports and the width
// of spaces are not compared, and billed reads only by their number of digits.
//
// An HTML comment just before a block changes that:
//
//	<!-- test: skip, REASON -->         The block is never run.
//	<!-- test: exit N -->               One of its commands must end with status N.
//	<!-- test: repeat -->               It is run again until its output is as shown.
//	<!-- test: serves until "TEXT" -->  It must print TEXT and keep running. It gets a bash of its own.
package guides

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

// patience bounds each step. Only a step that fails waits that long.
const patience = time.Minute

func TestGuides(t *testing.T) {
	pages, err := filepath.Glob(filepath.Join(root, "docs/guides/*.md"))
	if err != nil || len(pages) == 0 {
		t.Fatalf("found no guides: %v", err)
	}
	programs := buildPrograms(t)
	for _, page := range append(pages, filepath.Join(root, "README.md")) {
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			steps, err := stepsOf(read(t, page))
			if err != nil {
				t.Fatalf("%s: %v", page, err)
			}
			follow(t, page, steps, newLaptop(t, programs))
		})
	}
}

func follow(t *testing.T, page string, steps []step, l laptop) {
	terminal := l.openShell(t)
	for _, s := range steps {
		run := func() result {
			switch {
			case s.language == "sql":
				return submitSQL(t, terminal.sandboxURL(), s.code)
			case s.servesUntil != "":
				return l.openShell(t).serve(s.code, s.servesUntil)
			}
			return terminal.run(s.code)
		}
		got := run()
		for deadline := time.Now().Add(patience); s.repeat && !s.shows(got.stdout) && time.Now().Before(deadline); got = run() {
			time.Sleep(200 * time.Millisecond)
		}
		if !slices.Equal(got.failures, s.failures) {
			t.Fatalf("%s:%d:\n%s\nfailed with %v, want %v. It printed:\n%s%s", page, s.line, s.code, got.failures, s.failures, got.stdout, got.stderr)
		}
		if !s.shows(got.stdout) {
			t.Errorf("%s:%d:\n%s\nThe page shows:\n%s\nIt printed:\n%s%s", page, s.line, s.code, s.output, got.stdout, got.stderr)
		}
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return content
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

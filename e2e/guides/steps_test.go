package guides

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

// A step is a block to run, and what the page says will happen.
type step struct {
	line           int
	language, code string
	output         string // "" if the page shows none
	failures       []int  // the statuses of the commands that must fail
	repeat         bool
	servesUntil    string // "" if the commands end by themselves
}

var (
	markComment = regexp.MustCompile(`^<!-- test: (.*) -->\s*$`)
	// needsCloud matches what could reach beyond the machine, if it were run by mistake.
	needsCloud = regexp.MustCompile(`(?m)(^|[\s;&|(])(gcloud|gsutil|bq|dbt|docker)(\s|$)|https://|gs://|make test-cloud|make deploy\b.*`)
)

// nodesOf returns a page's nodes in reading order.
func nodesOf(page []byte) (nodes []ast.Node) {
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(page))
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if entering {
			nodes = append(nodes, node)
		}
		return ast.WalkContinue, nil
	})
	return nodes
}

// stepsOf returns the steps of a page, or an error if a block would be neither tested nor marked.
func stepsOf(page []byte) (steps []step, _ error) {
	outputMayFollow := false
	for _, node := range nodesOf(page) {
		if node.Kind() == ast.KindCodeBlock {
			return nil, fmt.Errorf("line %d: an indented block cannot be tested; put it between fences", lineOf(page, node))
		}
		block, ok := node.(*ast.FencedCodeBlock)
		if !ok {
			continue
		}
		s := step{line: lineOf(page, block), language: string(block.Language(page)), code: string(block.Lines().Value(page))}
		switch mark := markOf(page, block); {
		case strings.HasPrefix(mark, "skip, "):
			outputMayFollow = false
		case s.language == "text" && mark == "" && outputMayFollow:
			steps[len(steps)-1].output, outputMayFollow = s.code, false
		default:
			if err := errors.Join(s.checkRunnable(), s.applyMark(mark)); err != nil {
				return nil, fmt.Errorf("line %d: %w", s.line, err)
			}
			steps, outputMayFollow = append(steps, s), true
		}
	}
	if i := slices.IndexFunc(steps, func(s step) bool { return s.repeat && s.output == "" }); i >= 0 {
		return nil, fmt.Errorf("line %d: the page shows no output to wait for", steps[i].line)
	}
	if !slices.ContainsFunc(steps, func(s step) bool { return s.output != "" || s.servesUntil != "" }) {
		return nil, errors.New("the page has no block that is run and has its output checked")
	}
	return steps, nil
}

func lineOf(page []byte, block ast.Node) int {
	if block.Lines().Len() == 0 {
		return 0
	}
	return 1 + bytes.Count(page[:block.Lines().At(0).Start], []byte("\n"))
}

func markOf(page []byte, block ast.Node) string {
	if comment, ok := block.PreviousSibling().(*ast.HTMLBlock); ok {
		if match := markComment.FindSubmatch(comment.Lines().Value(page)); match != nil {
			return string(match[1])
		}
	}
	return ""
}

func (s *step) checkRunnable() error {
	const remedy = `put "<!-- test: skip, REASON -->" before it`
	if s.language != "sh" && s.language != "sql" {
		return fmt.Errorf("this %q block is not sh, sql or the output of a block that is run; %s", s.language, remedy)
	}
	for _, found := range needsCloud.FindAllString(s.code, -1) {
		if !strings.HasSuffix(found, " DRY_RUN=1") {
			return fmt.Errorf("the block has %q, which the test must not run; %s", strings.TrimSpace(found), remedy)
		}
	}
	return nil
}

func (s *step) applyMark(mark string) error {
	status, err := strconv.Atoi(strings.TrimPrefix(mark, "exit "))
	switch {
	case mark == "repeat":
		s.repeat = true
	case strings.HasPrefix(mark, "serves until "):
		s.servesUntil = strings.Trim(strings.TrimPrefix(mark, "serves until "), `"`)
	case err == nil:
		s.failures = []int{status}
	case mark != "":
		return fmt.Errorf("unknown mark %q", mark)
	}
	return nil
}

func TestStepsOf(t *testing.T) {
	fenced := func(language, code string) string { return "```" + language + "\n" + code + "\n```\n\n" }
	good := fenced("sh", "echo a") + fenced("text", "a")
	const skip = "<!-- test: skip, it needs Google Cloud -->\n"
	for name, c := range map[string]struct{ page, wantError string }{
		"a command and its output": {good, ""},
		"a skipped command":        {good + skip + fenced("sh", "gcloud info"), ""},
		"a deploy's dry run":       {good + fenced("sh", "make deploy PROJECT=p DRY_RUN=1"), ""},
		"no blocks":                {"# Title\n", "no block that is run"},
		"only skipped blocks":      {skip + fenced("sh", "gcloud info"), "no block that is run"},
		"gcloud":                   {good + fenced("sh", "T=$(gcloud info)"), "must not run"},
		"dbt":                      {good + fenced("sh", "kindsync sync && dbt build"), "must not run"},
		"a deploy":                 {good + fenced("sh", "make deploy PROJECT=p"), "must not run"},
		"a deployment's address":   {good + fenced("sh", "export KINDSYNC_URL=https://a.example"), "must not run"},
		"another language":         {good + fenced("yaml", "a: b"), `line 10: this "yaml" block`},
		"a second output":          {good + fenced("text", "b"), `"text" block`},
		"a skipped block's output": {good + fenced("sh", "true") + skip + fenced("sh", "bq ls") + fenced("text", "b"), `"text" block`},
		"a block in a list":        {good + "1. Run:\n\n   ```sh\n   bq ls\n   ```\n", "must not run"},
		"an indented block":        {good + "    echo b\n", "indented"},
		"a skip with no reason":    {good + "<!-- test: skip -->\n" + fenced("sh", "true"), "unknown mark"},
		"a wait for nothing":       {good + "<!-- test: repeat -->\n" + fenced("sh", "true"), "no output to wait for"},
	} {
		steps, err := stepsOf([]byte(c.page))
		if (err == nil) != (c.wantError == "") || err != nil && !strings.Contains(err.Error(), c.wantError) {
			t.Errorf("%s: got the error %v, want %q", name, err, c.wantError)
		}
		if slices.ContainsFunc(steps, func(s step) bool { return strings.Contains(s.code, "gcloud") }) {
			t.Errorf("%s: a skipped block is among the steps", name)
		}
	}
}

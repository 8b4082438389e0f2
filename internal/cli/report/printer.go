// Package report writes the service's replies for people. Keys and names come from
// an application's users, so no text reaches a terminal without being escaped.
package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/kindsync/kindsync/internal/apiclient"
)

// A Printer writes lines. It ignores write errors, so W has to record them.
type Printer struct{ W io.Writer }

// Escape shows as \uXXXX each character that could move the cursor, start a line or reorder one.
func Escape(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

// Line writes one line.
func (p Printer) Line(format string, args ...any) {
	fmt.Fprintln(p.W, Escape(fmt.Sprintf(format, args...)))
}

// JSON writes a document on one line. Escape's \uXXXX is valid in JSON strings, so the values do not change.
func (p Printer) JSON(document []byte) error {
	var compact bytes.Buffer
	if err := json.Compact(&compact, document); err != nil {
		return fmt.Errorf("the reply is not JSON: %w", err)
	}
	p.Line("%s", &compact)
	return nil
}

// Problem writes what is wrong after a prefix, and the remedy below it.
func (p Printer) Problem(prefix string, problem *apiclient.Problem) {
	if problem == nil {
		return
	}
	p.Line("%s: %s", prefix, namingFlag(problem.Message))
	if problem.Remedy != "" {
		p.Line("  %s", inFlags(problem.Remedy))
	}
}

// section writes a heading with its items below, or nothing if there are none.
func (p Printer) section(heading string, items []string) {
	if len(items) == 0 {
		return
	}
	p.blank()
	p.Line("%s:", heading)
	for _, item := range items {
		p.Line("  %s", item)
	}
}

// table aligns the rows under the headings, and leaves out each column that has no value.
func (p Printer) table(headings []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	used := make([]bool, len(headings))
	for _, row := range rows {
		for i, cell := range row {
			used[i] = used[i] || cell != ""
		}
	}
	aligned := tabwriter.NewWriter(p.W, 0, 0, 2, ' ', 0)
	for _, row := range append([][]string{headings}, rows...) {
		var cells []string
		for i := range headings {
			switch {
			case !used[i]:
			case i >= len(row) || row[i] == "":
				cells = append(cells, "-")
			default:
				cells = append(cells, Escape(row[i]))
			}
		}
		fmt.Fprintln(aligned, strings.Join(cells, "\t"))
	}
	_ = aligned.Flush()
}

func (p Printer) blank() { fmt.Fprintln(p.W) }

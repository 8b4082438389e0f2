package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

func count(n int64) string { return humanize.Comma(n) }

func dollars(amount float64) string {
	if amount > 0 && amount < 0.005 {
		return "<$0.01"
	}
	return "$" + humanize.FormatFloat("#,###.##", amount)
}

// roughly is dollars for an estimate in a sentence.
func roughly(amount float64) string {
	if exact, tiny := strings.CutPrefix(dollars(amount), "<"); tiny {
		return "under " + exact
	}
	return "about " + dollars(amount)
}

// dollarsIfAny is for a cost that the service leaves out where it does not apply.
func dollarsIfAny(amount float64) string {
	if amount == 0 {
		return ""
	}
	return dollars(amount)
}

func elapsed(d time.Duration) string {
	if d < time.Minute {
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return d.Round(time.Second).String()
}

func modeBy(mode, updatedField string) string {
	if mode != "incremental" || updatedField == "" {
		return mode
	}
	return mode + " by " + updatedField
}

// tableName takes the project and the dataset off a table's ID. A table's own name has no dot.
func tableName(id string) string { return id[strings.LastIndexByte(id, '.')+1:] }

// notes collects sentences about tables, so that a sentence which applies to many tables is printed once.
type notes struct {
	sentences []string
	tables    map[string][]string
}

// add records sentences about a table. If table is empty, they are about the whole run or plan.
func (n *notes) add(table string, sentences ...string) {
	if n.tables == nil {
		n.tables = map[string][]string{}
	}
	for _, sentence := range sentences {
		if n.tables[sentence] == nil {
			n.sentences = append(n.sentences, sentence)
		}
		n.tables[sentence] = append(n.tables[sentence], table)
	}
}

func (n *notes) lines() (lines []string) {
	for _, sentence := range n.sentences {
		if tables := n.tables[sentence]; !slices.Contains(tables, "") {
			sentence = strings.Join(tables, ", ") + ": " + sentence
		}
		lines = append(lines, sentence)
	}
	return lines
}

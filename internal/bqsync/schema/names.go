package schema

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kindsync/kindsync/internal/bqsync/pattern"
)

// BigQuery's limits on a column's name and description, and the room that a suffix or a label needs within them.
const (
	maxNameRunes  = 300
	suffixRunes   = 7
	maxQuotedName = 960 // of a description's 1,024
	labelRunes    = 64
)

// MaxPlainLabel is a length up to which every name is its own Label: quoting
// writes at most four bytes for one.
const MaxPlainLabel = (maxQuotedName - 2) / 4

const descriptionPrefix = "Datastore property "

// BigQuery refuses column names that start with these prefixes, except for _field_, whose columns it renames.
var forbiddenPrefixes = []string{
	"_table_", "_file_", "_partition", "_row_timestamp", "__root__", "_colidentifier",
	"_change_sequence_number", "_change_type", "_change_timestamp", "_field_",
}

// foldCase returns the form of a column name that is equal for names which BigQuery treats as the same.
func foldCase(name string) string { return pattern.Fold(name) }

// legalName returns the name that a property gets if no other column has it.
func legalName(property string) string {
	name := strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit) {
			return r
		}
		return '_'
	}, property)
	if first, _ := utf8.DecodeRuneInString(name); first != '_' && !unicode.IsLetter(first) {
		name = "_" + name
	}
	name = allowPrefix(name)
	if utf8.RuneCountInString(name) > maxNameRunes {
		return withSuffix(name, property, 0)
	}
	return name
}

func allowPrefix(name string) string {
	folded := foldCase(name)
	if slices.ContainsFunc(forbiddenPrefixes, func(prefix string) bool { return strings.HasPrefix(folded, prefix) }) {
		return "_" + name
	}
	return name
}

func withSuffix(name, property string, attempt int) string {
	sum := sha256.Sum256([]byte(property + strings.Repeat("\x00", attempt)))
	// The suffix's underscore can complete a forbidden prefix, as in _table.
	return firstRunes(allowPrefix(name+"_"), maxNameRunes-suffixRunes+1) + hex.EncodeToString(sum[:suffixRunes/2])
}

func firstRunes(s string, n int) string {
	for at := range s {
		if n--; n < 0 {
			return s[:at]
		}
	}
	return s
}

// nameColumns names the provisional columns among fields, which belong in l.
// The result depends on which there are, and not on their order.
func nameColumns(l *Level, fields []*Column, top bool) {
	taken := make(map[string]bool)
	for _, name := range l.Foreign {
		taken[foldCase(name)] = true
	}
	for _, c := range l.Former {
		taken[foldCase(c.Name)] = true
	}
	former := byLabel(l.Former)
	var unnamed []*Column
	for _, c := range fields {
		switch was := former[Label(c.Property)]; {
		case !c.Provisional:
			taken[foldCase(c.Name)] = true
		case was != nil:
			c.Name = was.Name
		default:
			c.Name = legalName(c.Property)
			unnamed = append(unnamed, c)
		}
	}
	earlier := byLabel(l.Earlier)
	rank := func(c *Column) int {
		switch was := earlier[Label(c.Property)]; {
		case was != nil && was.Name == c.Name:
			return 0
		case c.Name == c.Property:
			return 1
		}
		return 2
	}
	slices.SortFunc(unnamed, func(a, b *Column) int {
		return cmp.Or(rank(a)-rank(b), strings.Compare(a.Property, b.Property))
	})
	claim := func(name string) bool {
		name = foldCase(name)
		free := !taken[name] && (!top || !reserved(name))
		taken[name] = true
		return free
	}
	twins := slices.DeleteFunc(unnamed, func(c *Column) bool { return claim(c.Name) })
	for _, c := range twins {
		attempt := 0
		for !claim(withSuffix(c.Name, c.Property, attempt)) {
			attempt++
		}
		c.Name = withSuffix(c.Name, c.Property, attempt)
	}
}

// Label returns a property's name as its column's description gives it: whole
// if it fits, or else its start and a digest. A schema recovered from a table
// has only labels, so properties are matched to columns by label.
func Label(property string) string {
	if len(property) <= MaxPlainLabel || len(strconv.Quote(property)) <= maxQuotedName {
		return property
	}
	sum := sha256.Sum256([]byte(property))
	return firstRunes(property, labelRunes) + "…" + hex.EncodeToString(sum[:16])
}

func (c *Column) description() string {
	description := descriptionPrefix + strconv.Quote(Label(c.Property))
	if c.Form != "" {
		description += " (" + string(c.Form) + ")"
	}
	return description
}

// parseDescription is the inverse of description. rest is any text that a user has added at the end.
func parseDescription(description string) (property string, form Form, rest string, ok bool) {
	rest, ok = strings.CutPrefix(description, descriptionPrefix)
	quoted, err := strconv.QuotedPrefix(rest)
	if !ok || err != nil {
		return "", "", "", false
	}
	property, _ = strconv.Unquote(quoted)
	rest = rest[len(quoted):]
	for _, form := range []Form{FormKey, FormPoint, FormRuled, FormHashed, FormExact} {
		if after, found := strings.CutPrefix(rest, " ("+string(form)+")"); found {
			return property, form, after, true
		}
	}
	return property, "", rest, true
}

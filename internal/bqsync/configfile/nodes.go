package configfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kindsync/kindsync/internal/bqsync/pattern"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/problem"
)

// This file reads YAML as mappings, lists and text. A scalar is always its text, so No and 123 stay names.

const (
	// maxExpanded limits the size of a file once its aliases are expanded. Each node counts as its text plus nodeBytes.
	maxExpanded = 8 * MaxBytes
	nodeBytes   = 8
	maxMerges   = 16
	quoteIt     = `Put a value in single quotes if it starts with * ! & { [ or holds any of , [ ] { } or " #", as in namespace: '*'.`
)

func invalid(n *yaml.Node, remedy, format string, args ...any) error {
	return problem.New(problem.Invalid, fmt.Sprintf("line %d: ", n.Line)+fmt.Sprintf(format, args...), remedy)
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// asYAML quotes a JSON string in a form that YAML reads the same way. YAML refuses escaped surrogate pairs,
// and treats some unescaped characters as line breaks.
func asYAML(quoted []byte) []byte {
	var text string
	_ = json.Unmarshal(quoted, &text) // the whole file is valid
	return []byte(strconv.QuoteToASCII(text))
}

// decode returns the file's one document.
func decode(text []byte) (root *yaml.Node, err error) {
	if json.Valid(text) {
		text = jsonString.ReplaceAllFunc(text, asYAML)
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, problem.New(problem.Invalid, "the file is empty", "Give at least project, dataset, and allKinds or kinds. With curl, use --data-binary @FILE.")
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, problem.New(problem.Invalid, fmt.Sprintf("the file is not YAML or JSON: %.300s", strings.TrimPrefix(err.Error(), "yaml: ")),
				"Save it as UTF-8, and indent with spaces. "+quoteIt)
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case root != nil:
			return nil, invalid(&document, "Put each dataset in a file of its own.", "a second document begins")
		default:
			root = document.Content[0]
		}
	}
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

// A reader reads YAML nodes, and follows aliases up to maxExpanded.
type reader struct{ expanded int }

func (r *reader) resolve(n *yaml.Node) (*yaml.Node, error) {
	at := n
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	if r.expanded += nodeBytes + len(n.Value); r.expanded > maxExpanded {
		return nil, invalid(at, "Put what the kinds share under defaults.", "aliases expand the file past %d bytes", maxExpanded)
	}
	if n.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(n.Tag, "!!") {
		return nil, invalid(at, quoteIt, "%.100q is read as a YAML tag", n.Tag)
	}
	return n, nil
}

// A pair is one entry of a mapping. Its value may be an alias.
type pair struct{ key, value *yaml.Node }

// pairs returns a mapping's entries, with those that << merges in. A null is an empty mapping.
func (r *reader) pairs(n *yaml.Node, what string) ([]pair, error) { return r.merged(n, what, 0) }

func (r *reader) merged(n *yaml.Node, what string, depth int) (pairs []pair, err error) {
	at := n
	switch n, err = r.resolve(n); {
	case err != nil || isNull(n):
		return nil, err
	case n.Kind != yaml.MappingNode:
		return nil, invalid(at, "Check the indentation, and that a space follows each colon.", "%s takes names with values, such as name: value", what)
	case depth > maxMerges:
		return nil, invalid(at, "Merge fewer anchors into one another.", "<< is nested more than %d deep", maxMerges)
	}
	var merges []*yaml.Node
	lines := map[string]int{}
	for entry := range slices.Chunk(n.Content, 2) {
		key, err := r.resolve(entry[0])
		switch {
		case err != nil:
			return nil, err
		case key.Kind != yaml.ScalarNode:
			return nil, invalid(entry[0], quoteIt, "a name in %s is not plain text", what)
		case key.ShortTag() == "!!merge":
			merges = append(merges, listed(entry[1])...)
		case lines[key.Value] > 0:
			return nil, invalid(entry[0], "Give it once, with all of its values.", "%.100q is already given on line %d", key.Value, lines[key.Value])
		default:
			lines[key.Value], pairs = entry[0].Line, append(pairs, pair{key, entry[1]})
		}
	}
	for _, merge := range merges {
		more, err := r.merged(merge, "<<", depth+1)
		if err != nil {
			return nil, err
		}
		for _, p := range more {
			if lines[p.key.Value] == 0 {
				lines[p.key.Value], pairs = p.key.Line, append(pairs, p)
			} else if err := r.checkOverridden(p, pairs); err != nil {
				return nil, err
			}
		}
	}
	return pairs, nil
}

// checkOverridden refuses a YAML merge that would drop a restriction. Restrictions add up everywhere else, so
// the file's author would not expect one to be replaced.
func (r *reader) checkOverridden(loser pair, pairs []pair) error {
	name := loser.key.Value
	if !slices.ContainsFunc(table.Registry, func(s table.Setting) bool { return s.Name == name && s.Restriction && s.IsPatterns }) {
		return nil
	}
	winner := pairs[slices.IndexFunc(pairs, func(p pair) bool { return p.key.Value == name })]
	lost, errLost := r.texts(loser.value, name, 0)
	kept, errKept := r.texts(winner.value, name, 0)
	if lost = table.Subtract(pattern.Split(lost...), slices.Sorted(slices.Values(pattern.Split(kept...)))); len(lost) == 0 || errLost != nil || errKept != nil {
		return cmp.Or(errLost, errKept)
	}
	return invalid(winner.key, "List those values here too. A list can hold an alias, as in exclude: [*secrets, ssn].",
		"this %s replaces the one that << brings in from line %d, so %.200q would be dropped", name, loser.key.Line, lost)
}

// listed returns a list's items, or a lone value as a list of one.
func listed(n *yaml.Node) []*yaml.Node {
	if n.Kind == yaml.AliasNode && n.Alias.Kind == yaml.SequenceNode {
		n = n.Alias
	}
	if n.Kind == yaml.SequenceNode {
		return n.Content
	}
	return []*yaml.Node{n}
}

func isList(n *yaml.Node) bool {
	return n.Kind == yaml.SequenceNode || n.Kind == yaml.AliasNode && n.Alias.Kind == yaml.SequenceNode
}

// texts returns a single value, or the values of a list. Nested lists, which aliases produce, are flattened. A
// null on its own gives no value.
func (r *reader) texts(n *yaml.Node, name string, depth int) (texts []string, err error) {
	resolved, err := r.resolve(n)
	switch {
	case err != nil:
		return nil, err
	case isNull(resolved) && (depth == 0 || resolved.Value == ""):
		return nil, nil
	case resolved.Kind == yaml.ScalarNode:
		return []string{resolved.Value}, nil
	case resolved.Kind != yaml.SequenceNode || depth > maxMerges:
		return nil, invalid(n, "Check the indentation. "+quoteIt, "%s takes a value, or a list of values", name)
	}
	for _, item := range resolved.Content {
		more, err := r.texts(item, name, depth+1)
		if err != nil {
			return nil, err
		}
		texts = append(texts, more...)
	}
	return texts, nil
}

// text returns the one value of a name, or "".
func (r *reader) text(p pair) (string, error) {
	texts, err := r.texts(p.value, p.key.Value, 0)
	if len(texts) > 1 {
		return "", invalid(p.key, "Give one.", "%s has several values", p.key.Value)
	}
	return strings.Join(texts, ""), err
}

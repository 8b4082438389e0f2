package configfile

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/problem"
	"github.com/kindsync/kindsync/internal/spelling"
)

const maxKinds = 3000

// Sources lists the values of source. The first is Datastore.
var Sources = []string{"datastore", "dynamodb"}

// Parse reads a file. A mistake in it is returned as a problem that gives its line.
func Parse(text []byte) (*Document, error) {
	root, err := decode(text)
	if err != nil {
		return nil, err
	}
	r, doc := new(reader), &Document{Lines: Lines{}}
	top, err := r.pairs(root, "the file")
	if err != nil {
		return nil, err
	}
	var defaults []pair
	for _, p := range top {
		switch name := p.key.Value; name {
		case projectName:
			doc.Project, err = r.text(p)
		case datasetName:
			doc.Dataset, err = r.text(p)
		case databaseName:
			doc.Database, err = r.text(p)
		case allKindsName:
			doc.AllKinds, err = r.flag(p)
		case excludeKindsName:
			defaults = append(defaults, p)
		case defaultsName:
			var more []pair
			more, err = r.pairs(p.value, defaultsName)
			defaults = append(defaults, more...)
		case kindsName:
			doc.Kinds, err = r.kinds(p.value)
		default:
			if name != "$schema" && !strings.HasPrefix(name, "x-") { // $schema is for editors, and x- names hold anchors
				err = unknown(p.key, "at the top of the file", topNames)
			}
		}
		if doc.Lines[p.key.Value] = p.key.Line; err != nil {
			return nil, err
		}
	}
	if doc.Defaults, err = r.settings(defaults, defaultSettings, doc.Lines, "under defaults"); err != nil {
		return nil, err
	}
	if doc.Database == table.DefaultName {
		doc.Database = ""
	}
	return doc, doc.check()
}

func (doc *Document) check() error {
	if doc.Project == "" || doc.Dataset == "" {
		return problem.New(problem.Invalid, "the file needs both project and dataset", "Add the BigQuery project and dataset that the tables go to, at the top of the file.")
	}
	for i, k := range doc.Kinds {
		if k.Values.Deletes == table.Remove && doc.Defaults.KeepsDeleted() {
			return k.Lines.Locate("", problem.BadParameter("deletes", "a kind cannot override deletes: keep under defaults", "Move deletes: keep to the kinds that need it."))
		}
		doc.Kinds[i].Values = k.Values.Normalized()
	}
	doc.Defaults = doc.Defaults.Normalized()
	return nil
}

// switches has the words that YAML has for true and false, besides those that strconv knows.
var switches = map[string]string{"yes": "true", "on": "true", "no": "false", "off": "false"}

func asSwitch(text string) string { return cmp.Or(switches[strings.ToLower(text)], text) }

func (r *reader) flag(p pair) (bool, error) {
	text, err := r.text(p)
	if err != nil {
		return false, err
	}
	on, err := strconv.ParseBool(asSwitch(text))
	if err != nil {
		return false, invalid(p.key, "Write true or false.", "%s: %.100q is not true or false", p.key.Value, text)
	}
	return on, nil
}

// kinds reads the value of kinds: a mapping from kinds to their settings, names separated by commas, or a list
// of either.
func (r *reader) kinds(n *yaml.Node) (kinds []Kind, err error) {
	for _, item := range listed(n) {
		resolved, err := r.resolve(item)
		if err != nil {
			return nil, err
		}
		var named []pair
		for name := range strings.SplitSeq(resolved.Value, ",") {
			named = append(named, pair{&yaml.Node{Value: strings.TrimSpace(name), Line: item.Line}, &yaml.Node{Kind: yaml.MappingNode}})
		}
		if resolved.Kind != yaml.ScalarNode || isNull(resolved) && (resolved.Value == "" || !isList(n)) {
			if named, err = r.pairs(item, kindsName); err != nil {
				return nil, err
			}
		}
		for _, p := range named {
			tables := listed(p.value)
			if len(tables) == 0 {
				tables = []*yaml.Node{{Kind: yaml.MappingNode}}
			}
			for _, settings := range tables {
				kind, err := r.kind(p.key, settings)
				if kinds = append(kinds, kind); err != nil {
					return nil, err
				}
			}
			if len(kinds) > maxKinds {
				return nil, invalid(p.key, "Use allKinds, or several datasets.", "the file names more than %d tables", maxKinds)
			}
		}
	}
	return kinds, nil
}

func (r *reader) kind(name, settings *yaml.Node) (Kind, error) {
	k := Kind{Name: name.Value, Lines: Lines{"": name.Line}}
	if k.Name == "*" {
		return k, invalid(name, "Write allKinds: true, and put these settings under defaults.", "* is not a kind's name")
	}
	pairs, err := r.pairs(settings, fmt.Sprintf("kind %.100q", k.Name))
	if err != nil {
		return k, err
	}
	var rest []pair
	for _, p := range pairs {
		switch k.Lines[p.key.Value] = p.key.Line; p.key.Value {
		case tableName:
			k.Table, err = r.text(p)
		case databaseName:
			k.Database, err = r.text(p)
		case sourceName:
			k.System, err = r.system(p)
		default:
			rest = append(rest, p)
		}
		if err != nil {
			return k, err
		}
	}
	k.Values, err = r.settings(rest, kindSettings, k.Lines, fmt.Sprintf("under kind %.100q", k.Name), kindNames...)
	return k, err
}

func (r *reader) system(p pair) (string, error) {
	text, err := r.text(p)
	switch source := strings.ToLower(text); {
	case err != nil || source == "" || source == Sources[0]:
		return "", err
	case slices.Contains(Sources, source):
		return source, nil
	}
	return "", invalid(p.key, "Give "+strings.Join(Sources, " or ")+".", "source: %.100q is not a source", text)
}

func (r *reader) settings(pairs []pair, allowed []table.Setting, lines Lines, where string, others ...string) (v table.Values, _ error) {
	seen := map[string]bool{}
	for _, p := range pairs {
		name := p.key.Value
		i := slices.IndexFunc(allowed, func(s table.Setting) bool { return s.Name == name })
		if i < 0 {
			for _, s := range allowed {
				others = append(others, s.Name)
			}
			return v, unknown(p.key, where, others)
		}
		if seen[name] {
			return v, invalid(p.key, "Give it once, with all of its values.", "%q is already given on line %d", name, lines[name])
		}
		seen[name], lines[name] = true, p.key.Line
		if err := r.setting(allowed[i], p, &v); err != nil {
			return v, err
		}
	}
	return v, nil
}

func (r *reader) setting(s table.Setting, p pair, into *table.Values) error {
	lists := []*yaml.Node{p.value}
	if items := listed(p.value); s.IsLists && len(items) > 0 && items[0].Kind == yaml.MappingNode && isAllOf(items) {
		lists = items[0].Content[1].Content
	}
	var all table.Values
	for _, list := range lists {
		given, err := r.texts(list, s.Name, 0)
		if err != nil {
			return err
		}
		var v table.Values
		if err := s.Parse(&v, asParameter(s, given)); err != nil {
			return Lines{"": p.key.Line}.Locate("", err)
		}
		if s.IsLists && len(s.Format(v)) == 0 {
			return invalid(p.key, "List the names to publish. To publish everything, leave "+s.Name+" out.", "%s is empty, which could mean nothing or everything", s.Name)
		}
		s.Add(&all, v)
	}
	s.Add(into, all)
	return nil
}

// allOfName introduces several include lists that all apply. A table has several if a request tried to replace
// its list, and the run failed.
const allOfName = "allOf"

func isAllOf(items []*yaml.Node) bool {
	entry := items[0].Content
	return len(items) == 1 && len(entry) == 2 && entry[0].Value == allOfName && entry[1].Kind == yaml.SequenceNode && len(entry[1].Content) > 0
}

// asParameter returns a setting's values as a request would give them.
func asParameter(s table.Setting, given []string) (values []string) {
	seen := map[string]bool{"": true}
	for _, value := range given {
		switch {
		case slices.Contains(s.Choices, "true"):
			value = asSwitch(value)
		case s.Name == "namespace" && value == "":
			value = table.DefaultName // leaving it unset could mean every namespace
		case s.IsCount:
			value = strings.ReplaceAll(value, "_", "")
		}
		if !seen[value] {
			seen[value], values = true, append(values, value)
		}
	}
	return values
}

func unknown(key *yaml.Node, where string, known []string) error {
	name, remedy := key.Value, "The names here are: "+strings.Join(known, ", ")+"."
	is := func(s table.Setting) bool { return s.Name == name }
	switch {
	case slices.Contains(topNames, name):
		return invalid(key, remedy, "%q does not go %s, but at the top of the file", name, where)
	case slices.ContainsFunc(defaultSettings, is):
		return invalid(key, remedy, "%q does not go %s, but under defaults or under a kind", name, where)
	case slices.ContainsFunc(kindSettings, is) || slices.Contains(kindNames, name):
		return invalid(key, remedy, "%q does not go %s, but under a kind", name, where)
	}
	return invalid(key, remedy, "unknown name %.100q %s%s", name, where, spelling.DidYouMean(name, known))
}

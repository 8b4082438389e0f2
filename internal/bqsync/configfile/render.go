package configfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kindsync/kindsync/internal/bqsync/table"
)

// YAML writes the document so that Parse reads it back unchanged. It begins with a comment for each drift.
func (doc *Document) YAML(drifts []table.Drift) ([]byte, error) {
	var out bytes.Buffer
	for _, d := range drifts {
		fmt.Fprintf(&out, "# drift: a request has added %s %+q to %+q, and the file that was applied lacks it.\n", d.Setting, d.Value, d.Table)
	}
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(doc.node()); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return out.Bytes(), err
}

// JSON writes the document as JSON, which cannot have the comments about drift.
func (doc *Document) JSON() (json.RawMessage, error) {
	var plain any // whatever shape the node has
	if err := doc.node().Decode(&plain); err != nil {
		return nil, err
	}
	return json.Marshal(plain)
}

type mapping struct{ *yaml.Node }

func newMapping() mapping { return mapping{&yaml.Node{Kind: yaml.MappingNode}} }

func (m mapping) add(name string, value *yaml.Node) { m.Content = append(m.Content, text(name), value) }

func (m mapping) addText(name, value string) {
	if value != "" {
		m.add(name, text(value))
	}
}

func (m mapping) addSettings(settings []table.Setting, v table.Values) {
	for _, s := range settings {
		switch values := s.Format(v); {
		case len(values) == 0:
		case s.IsLists:
			m.add(s.Name, allowLists(values))
		case s.IsCount || slices.Contains(s.Choices, "true"):
			m.add(s.Name, plain(values[0]))
		case len(values) == 1 && !s.IsPatterns:
			m.add(s.Name, text(values[0]))
		default:
			m.add(s.Name, list(values))
		}
	}
}

func plain(value string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: value} }

// text returns a string node, quoted if some YAML reader would take it for another type.
func text(value string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
	if word := strings.ToLower(value); switches[word] != "" || word == "y" || word == "n" || word == "<<" || strings.ContainsAny(value, "\r\n") {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}

func list(values []string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	for _, value := range values {
		n.Content = append(n.Content, text(value))
	}
	return n
}

func allowLists(values []string) *yaml.Node {
	lists := &yaml.Node{Kind: yaml.SequenceNode}
	for _, value := range values {
		lists.Content = append(lists.Content, list(strings.Split(value, ",")))
	}
	if len(values) == 1 {
		return lists.Content[0]
	}
	all := newMapping()
	all.add(allOfName, lists)
	return all.Node
}

func (doc *Document) node() *yaml.Node {
	top, defaults, kinds := newMapping(), newMapping(), newMapping()
	top.addText(projectName, doc.Project)
	top.addText(datasetName, doc.Dataset)
	top.addText(databaseName, doc.Database)
	if doc.AllKinds {
		top.add(allKindsName, plain("true"))
	}
	top.addSettings(settingsOf(table.DatasetOnly), doc.Defaults)
	if defaults.addSettings(settingsOf(table.TableOrDataset), doc.Defaults); len(defaults.Content) > 0 {
		top.add(defaultsName, defaults.Node)
	}
	tables := map[string]*yaml.Node{}
	for _, k := range doc.Kinds {
		settings := newMapping()
		settings.addText(tableName, k.Table)
		settings.addText(sourceName, k.System)
		settings.addText(databaseName, k.Database)
		settings.addSettings(kindSettings, k.Values)
		switch first := tables[k.Name]; {
		case first == nil:
			tables[k.Name] = settings.Node
			kinds.add(k.Name, settings.Node)
		case first.Kind == yaml.MappingNode:
			*first = yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{new(*first), settings.Node}}
		default:
			first.Content = append(first.Content, settings.Node)
		}
	}
	if len(kinds.Content) > 0 {
		top.add(kindsName, kinds.Node)
	}
	return top.Node
}

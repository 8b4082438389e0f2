package configfile

import (
	"slices"

	"github.com/kindsync/kindsync/internal/bqsync/table"
)

// A Schema is the subset of JSON Schema that is needed to describe the file.
type Schema struct {
	Dialect     string             `json:"$schema,omitempty"`
	Ref         string             `json:"$ref,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        []string           `json:"type,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	AnyOf       []*Schema          `json:"anyOf,omitempty"`
	Items       *Schema            `json:"items,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Properties  map[string]*Schema `json:"properties,omitempty"`
	Patterns    map[string]*Schema `json:"patternProperties,omitempty"`
	Closed      *bool              `json:"additionalProperties,omitempty"`
	Definitions map[string]*Schema `json:"definitions,omitempty"`
}

func typed(description string, types ...string) *Schema {
	return &Schema{Description: description, Type: types}
}

// scalar accepts any scalar. An editor reads No or 123 as a boolean or a number, while the service reads them as text.
func scalar(description string) *Schema { return typed(description, "string", "number", "boolean") }

func object(description string, properties map[string]*Schema) *Schema {
	return &Schema{Description: description, Type: []string{"object", "null"}, Properties: properties, Closed: new(false)}
}

func oneOrList(description string, item *Schema) *Schema {
	return &Schema{Description: description, AnyOf: []*Schema{item, {Type: []string{"array"}, Items: item}}}
}

func definition(name string) *Schema { return &Schema{Ref: "#/definitions/" + name} }

func schemasOf(settings []table.Setting) map[string]*Schema {
	schemas := map[string]*Schema{}
	for _, s := range settings {
		schema := scalar(s.Hint)
		switch {
		case s.IsLists:
			allOf := object("", map[string]*Schema{allOfName: {Type: []string{"array"}, Items: definition("values")}})
			schema = &Schema{Description: s.Hint, AnyOf: []*Schema{definition("values"), allOf}}
		case s.IsList:
			schema = &Schema{Description: s.Hint, AnyOf: []*Schema{definition("values"), typed("", "null")}}
		case s.IsCount:
			schema = typed(s.Hint, "integer")
		case slices.Contains(s.Choices, "true"):
			schema = typed(s.Hint, "boolean")
		case len(s.Choices) > 0:
			schema = &Schema{Description: s.Hint, Enum: s.Choices}
		}
		schemas[s.Name] = schema
	}
	return schemas
}

// JSONSchema describes the file to editors.
func JSONSchema() *Schema {
	defaults, settings := schemasOf(defaultSettings), schemasOf(kindSettings)
	settings[tableName] = scalar("The table's name, if it is not the kind's.")
	settings[databaseName] = scalar("The kind's database, if it is not the file's.")
	settings[sourceName] = &Schema{Description: "Where the kind is read from.", Enum: Sources}
	named := &Schema{Type: []string{"object", "null"}, Patterns: map[string]*Schema{"": oneOrList("A kind's settings, or a list of settings with one item for each of its tables.", definition("table"))}}
	file := object("The settings of one BigQuery dataset that Kindsync keeps.", map[string]*Schema{
		"$schema":        typed("", "string"),
		projectName:      scalar("The project of the BigQuery dataset."),
		datasetName:      scalar("The BigQuery dataset that the tables go to."),
		databaseName:     scalar("The Datastore database to read, if it is not the default one."),
		allKindsName:     typed("With true, every kind gets a table, new kinds included. Otherwise only those under kinds do.", "boolean"),
		excludeKindsName: defaults[excludeKindsName],
		defaultsName:     object("The settings of every table. A kind's own restrictions are added to these, and its other settings replace these.", defaults),
		kindsName:        oneOrList("The kinds to sync, each with its own settings.", &Schema{AnyOf: []*Schema{named, scalar("")}}),
	})
	file.Dialect, file.Title, file.Type = "http://json-schema.org/draft-07/schema#", "Kindsync settings", []string{"object"}
	file.Required, file.Patterns = []string{projectName, datasetName}, map[string]*Schema{"^x-": {Description: "Ignored. A place for YAML anchors."}}
	file.Definitions = map[string]*Schema{
		"table":  object("", settings),
		"values": {AnyOf: []*Schema{scalar(""), {Type: []string{"array"}, Items: definition("values")}}},
	}
	return file
}

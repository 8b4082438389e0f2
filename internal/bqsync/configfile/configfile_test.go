package configfile_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/kindsync/kindsync/internal/bqsync/configfile"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/problem"
)

var update = flag.Bool("update", false, "write the JSON Schema in docs again")

func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "500", "rapid.nofailfile": "true"} {
		must(0, flag.Set(name, value))
	}
	os.Exit(m.Run())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

const clean = `project: shop
dataset: datastore
allKinds: true
excludeKinds: [Session]
defaults:
  namespace: "*"
  exclude: [password, token]
  mode: incremental
  updatedField: auto
  every: 1d
kinds:
  "No": {hash: [email], live: false, maxDeletes: 10000}
  "123": {hash: [email], live: false, maxDeletes: 10000, every: 1h}
  "null": {}
`

func differences(a, b *configfile.Document) string {
	return cmp.Diff(a, b, cmpopts.IgnoreTypes(configfile.Lines{}), cmpopts.EquateEmpty())
}

func TestFilesAsPeopleWriteThem(t *testing.T) {
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	top, _, _ := strings.Cut(clean, "kinds:\n")
	for name, text := range map[string]string{
		"CRLF and a byte-order mark": "\ufeff" + edit("\n", "\r\n"),
		"UTF-16":                     must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)),
		"comments and markers":       "# yaml-language-server: $schema=x\n---\n" + edit("1d\n", "1d # nightly\n\n") + "...\n---\n",
		"bare names":                 edit(`"No"`, "No", `"123"`, "123", `"null": {}`, "null:"),
		"lone values":                edit("[Session]", "Session", "[email]", "email", "[password, token]", "token, password"),
		"block lists":                edit("[password, token]", "\n    - password\n    -\n    - token\n    - password"),
		"other spellings":            edit("true", "Yes", "false", "off", "1d", "24 h", "1h", "60m", "10000", "10_000", "incremental", "Incremental"),
		"an implied mode":            edit("  mode: incremental\n", ""),
		"empty settings":             edit("  every: 1d\n", "  every: 1d\n  hash:\n  json: []\n  lag: ''\n"),
		"excludeKinds as a default":  edit("excludeKinds: [Session]\ndefaults:\n", "defaults:\n  excludeKinds: Session\n"),
		"the default database":       clean + "database: (default)",
		"anchors": "x-secrets: &secrets [password]\nx-people: &people {hash: email, live: false, maxDeletes: 10000, every: 1w}\n" +
			strings.Replace(top, "[password, token]", "[*secrets, token]", 1) +
			"kinds:\n  No: &no\n    <<: *people\n    every:\n  123: {every: 1h, <<: [*no, *people]}\n  null: []",
		"a list of kinds": top + "kinds:\n- No: {hash: email, live: no, maxDeletes: 10000}\n- 123: {hash: email, live: no, maxDeletes: 10000, every: 1h}\n- null",
		"JSON with tabs": "{\n\t\"$schema\": \"x\", \"project\":\"shop\",\"dataset\":\"datastore\",\"allKinds\":true,\"excludeKinds\":[\"Session\"],\n" +
			"\t\"defaults\": {\"namespace\": \"*\", \"exclude\": [\"password\", \"token\"], \"updatedField\": \"auto\", \"every\": \"1d\", \"lag\": null},\n" +
			"\t\"kinds\": {\"No\": {\"hash\": \"email\", \"live\": false, \"maxDeletes\": 10000},\n" +
			"\t\t\"123\": {\"hash\": \"email\", \"live\": false, \"maxDeletes\": 10000, \"every\": \"1h\"}, \"null\": null}\n}",
	} {
		got, err := configfile.Parse([]byte(text))
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if diff := differences(must(configfile.Parse([]byte(clean))), got); diff != "" {
			t.Errorf("%s (-clean +got):\n%s", name, diff)
		}
	}
	if kinds := must(configfile.Parse([]byte(top + "kinds: User, Order"))).Kinds; len(kinds) != 2 || kinds[1].Name != "Order" {
		t.Errorf("names with a comma between are read as %+v", kinds)
	}
	doc := must(configfile.Parse([]byte(clean)))
	if got := fmt.Sprint(doc.Kinds[0].Name, doc.Kinds[1].Name, doc.Kinds[1].Values.Every, doc.Defaults.Exclude, doc.Defaults.Namespaces.All); got != "No1231h [password token] true" {
		t.Errorf("the clean file reads as %s", got)
	}
}

func TestAFaultNamesItsLineAndItsCause(t *testing.T) {
	bomb := "x-0: &a0 [password]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("x-%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	for text, want := range map[string]string{
		"allkinds: true":                                           `line 3: unknown name "allkinds" at the top of the file; did you mean "allKinds"?`,
		"defaults:\n  updatedfield: a":                             `line 4: unknown name "updatedfield" under defaults; did you mean "updatedField"?`,
		"kinds:\n  K: {exclude: password, token}":                  `line 4: unknown name "token" under kind "K"`,
		"defaults:\nexclude: password":                             `line 4: "exclude" does not go at the top of the file, but under defaults or under a kind`,
		"defaults: {partitionBy: made}":                            `line 3: "partitionBy" does not go under defaults, but under a kind`,
		"kinds:\n  K: {excludeKinds: a}":                           `line 4: "excludeKinds" does not go under kind "K", but at the top`,
		"kinds:\n  K:\n  exclude: password":                        `line 5: kind "exclude" takes names with values`,
		"kinds:\n  K:\n    exclude:password":                       `line 5: kind "K" takes names with values`,
		"kinds:\n  K:\n    exclude: a\n    exclude: b":             `line 6: "exclude" is already given on line 5`,
		"kinds:\n  K: {hash: a}\n  K: {}":                          `line 5: "K" is already given on line 4`,
		"excludeKinds: a\ndefaults: {excludeKinds: b}":             `line 4: "excludeKinds" is already given`,
		"kinds:\n  '*': {}":                                        `line 4: * is not a kind's name`,
		"defaults:\n  every: 1 day":                                `line 4: every: "1 day" is not the word never or a duration`,
		"defaults:\n  every: [1d, 2d]":                             `line 4: every: it is given more than once`,
		"defaults:\n  exclude: '(a'":                               `line 4: exclude: `,
		"defaults:\n  exclude: {a: b}":                             `line 4: exclude takes a value, or a list of values`,
		"defaults:\n  exclude: !secret":                            `line 4: "!secret" is read as a YAML tag`,
		"defaults:\n  include: []":                                 `line 4: include is empty`,
		"defaults:\n  include:":                                    `line 4: include is empty`,
		"defaults:\n  updatedField: [auto, a]":                     `line 4: updatedField: the names after auto`,
		"defaults:\n  namespace: *":                                `the file is not YAML or JSON: line 4`,
		"defaults:\n\texclude: a":                                  `the file is not YAML or JSON: line 4`,
		"defaults: {deletes: keep}\nkinds: {K: {deletes: remove}}": `line 4: deletes: a kind cannot override`,
		"x-a: &a {hash: a}\ndefaults: {<<: *a, hash: b}":           `line 4: this hash replaces the one that << brings in from line 3, so ["a"] would be dropped`,
		"allKinds: maybe":                                          `line 3: allKinds: "maybe" is not true or false`,
		"kinds: {K: {source: mongo}}":                              `line 3: source: "mongo" is not a source`,
		"---\nproject: other":                                      `line 3: a second document begins`,
		"defaults: &d {<<: *d}":                                    `<< is nested more than`,
		"defaults: {exclude: &e [*e]}":                             `exclude takes a value`,
		bomb + "defaults: {exclude: *a11}":                         `aliases expand the file`,
	} {
		_, err := configfile.Parse([]byte("project: p\ndataset: d\n" + text))
		if p := problem.From(err); p == nil || p.Kind != problem.Invalid || !strings.Contains(p.Message, want) || p.Remedy == "" {
			t.Errorf("%.200s\n got %v\nwant %s", text, err, want)
		}
	}
	for _, text := range []string{"", "# nothing", "project: p", "- a", "project: pdataset: d", "\xff\x00"} {
		if _, err := configfile.Parse([]byte(text)); !problem.Is(err, problem.Invalid) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

var awkward = rapid.OneOf(
	rapid.SampledFrom([]string{"No", "y", "123", "1e3", "0x1f", "null", "~", "true", "<<", "2020-01-01", "1:30", "a: b", "a #b", "- a", "[a]", "{a}", "'", `"`, "!a", "&a", "%a", "名前", "😀", " a ", "a\nb", "a\u0085b"}),
	rapid.StringMatching(`[a-c*|,.^$ ()\[\]{}\\12]{1,6}`),
)

// valuesOf gives each setting whatever a request could.
func valuesOf(t *rapid.T, skip table.Level) (v table.Values) {
	usual := rapid.SampledFrom([]string{"a", "b.c", "1", "90m", "100ms", "never", "forever", "false", "keep", "full", "incremental", "auto", "(default)", "*", "p-1234:d", "topic"})
	for _, s := range table.Registry {
		for range rapid.IntRange(-2, 2).Draw(t, "times") {
			var given table.Values
			if s.Level != skip && s.Parse(&given, rapid.SliceOfNDistinct(rapid.OneOf(usual, awkward), 1, 2, rapid.ID).Draw(t, s.Name)) == nil {
				s.Add(&v, given)
			}
		}
	}
	return v.Normalized()
}

func TestAnyDocumentIsReadBackAsItWasAndFitsTheSchema(t *testing.T) {
	compiler := jsonschema.NewCompiler()
	must(0, compiler.AddResource("schema.json", must(jsonschema.UnmarshalJSON(bytes.NewReader(must(json.Marshal(configfile.JSONSchema())))))))
	schema := must(compiler.Compile("schema.json"))
	validate := func(text []byte) error { return schema.Validate(must(jsonschema.UnmarshalJSON(bytes.NewReader(text)))) }
	if err := validate(must(yaml.YAMLToJSON([]byte(clean)))); err != nil {
		t.Error(err)
	}
	for _, bad := range []string{"defaults: {exlude: a}", "kinds: {K: {mode: fast}}", "kinds: {K: [{excludeKinds: a}]}", "every: 1d"} {
		if validate(must(yaml.YAMLToJSON([]byte("project: p\ndataset: d\n"+bad)))) == nil {
			t.Errorf("the schema allows %s", bad)
		}
	}

	rapid.Check(t, func(t *rapid.T) {
		doc := &configfile.Document{Project: "p", Dataset: awkward.Draw(t, "dataset"), AllKinds: rapid.Bool().Draw(t, "allKinds"), Defaults: valuesOf(t, table.TableOnly)}
		names := rapid.SliceOfNDistinct(awkward.Filter(func(name string) bool { return name != "*" }), 0, 2, rapid.ID).Draw(t, "kinds")
		for _, name := range slices.Sorted(slices.Values(names)) { // as JSON has them
			for i := range rapid.IntRange(1, 3).Draw(t, "tables") {
				doc.Kinds = append(doc.Kinds, configfile.Kind{Name: name, Table: strings.Repeat("1", i), Values: valuesOf(t, table.DatasetOnly)})
			}
		}
		asJSON := must(doc.JSON())
		if err := validate(asJSON); err != nil {
			t.Fatalf("%s\n%v", asJSON, err)
		}
		for _, text := range [][]byte{must(doc.YAML([]table.Drift{{Table: "a\nb", Setting: "exclude", Value: "\u2028c"}})), asJSON} {
			back, err := configfile.Parse(text)
			if err != nil {
				t.Fatalf("%s\n%v", text, err)
			}
			if diff := differences(doc, back); diff != "" {
				t.Fatalf("%s\n%s", text, diff)
			}
		}
	})
}

func TestThePublishedSchemaIsTheRegistrys(t *testing.T) {
	const path = "../../../docs/kindsync.schema.json"
	generated := append(must(json.MarshalIndent(configfile.JSONSchema(), "", "  ")), '\n')
	if *update {
		must(0, os.WriteFile(path, generated, 0o644))
	}
	if !bytes.Equal(must(os.ReadFile(path)), generated) {
		t.Error("docs/kindsync.schema.json is out of date; run this package's tests with -update")
	}
}

package table

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/pattern"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/config"
	"github.com/kindsync/kindsync/internal/problem"
	"github.com/kindsync/kindsync/internal/spelling"
)

// Limits on settings.
const (
	// MaxFreshness keeps a flush within what Cloud Tasks can schedule.
	MaxFreshness      = 7 * 24 * time.Hour
	minFreshness      = 100 * time.Millisecond
	maxLag            = 24 * time.Hour
	maxClusterColumns = 4
)

// The settings that the rules refer to by name.
const (
	namespaceName      = "namespace"
	includeName        = "include"
	rawName            = "raw"
	jsonName           = "json"
	modeName           = "mode"
	updatedFieldName   = "updatedField"
	deletesName        = "deletes"
	maxLiveDeletesName = "maxLiveDeletes"
	lagName            = "lag"
	historyName        = "history"
)

// A Level says whether a setting belongs to tables, to datasets or to both.
type Level int

// The levels.
const (
	TableOrDataset Level = iota
	TableOnly
	DatasetOnly
)

// A Setting describes one field of Values. The parameters, the values of reset and the admin form follow from it.
type Setting struct {
	Name        string // of its parameter
	Label, Hint string // on the admin form
	Level       Level
	// A Restriction takes effect as soon as its request is accepted. A table cannot lift one that its dataset has.
	Restriction bool
	// FileOnly marks a setting that only a file can store. In a request, the same name applies to that one run.
	FileOnly bool
	// operational marks a setting that decides when and how runs happen, and not what the table holds. Forgetting
	// a table clears it.
	operational bool
	field
}

// Registry lists every setting.
var Registry = []Setting{
	{
		Name: namespaceName, Label: "Namespace", Hint: "Names separated by commas, or * for all. If empty, the table keeps the namespaces that it has.",
		field: namespaces(),
	},
	{
		Name: "exclude", Label: "Exclude", Restriction: true,
		Hint:  "Property names such as password, token, or a regular expression. They apply at any depth, and are added to the stored ones.",
		field: patterns(func(v *Values) *[]string { return &v.Exclude }, schema.CheckPatterns),
	},
	{
		Name: includeName, Label: "Include only", Restriction: true,
		Hint:  "Exact names and dotted paths, separated by commas. Nothing else is published, now or later.",
		field: allowLists(func(v *Values) *[]string { return &v.Include }),
	},
	{
		Name: "hash", Label: "Hash", Restriction: true, Hint: "A pattern, like Exclude. Equal values get equal hashes, so they still join.",
		field: patterns(func(v *Values) *[]string { return &v.Hash }, schema.CheckPatterns),
	},
	{
		Name: rawName, Label: "Publish unchecked",
		Hint:  "Exact names of properties whose pickles or Java objects are published although Exclude and Hash cannot look inside them.",
		field: exactNames(func(v *Values) *[]string { return &v.Raw }),
	},
	{
		Name: modeName, Label: "Mode", Hint: "Incremental reads only the entities whose updated field has changed.", operational: true,
		field: choice([]string{"full", "incremental"}, func(v Values) string {
			switch {
			case v.Incremental:
				return "incremental"
			case v.AlwaysFull:
				return "full"
			}
			return ""
		}, func(v *Values, chosen string) {
			v.Incremental, v.AlwaysFull = chosen == "incremental", chosen == "full"
		}),
	},
	{
		Name: updatedFieldName, Label: "Updated field", operational: true,
		Hint:  "An indexed property that changes on every write. List several to use the first that the kind has, or give auto to let the service choose one.",
		field: updatedFields(),
	},
	{
		Name: "every", Label: "Sync every", Hint: "Such as 1h or 1d, or never. The service then starts the syncs itself.", operational: true,
		field: intervals.field(func(v *Values) *Interval { return &v.Every }),
	},
	{
		Name: "repairEvery", Label: "Repair every", Hint: "Such as 30d, or never. A deep repair reads every entity, and corrects the rows that differ.", operational: true,
		field: intervals.field(func(v *Values) *Interval { return &v.RepairEvery }),
	},
	{
		Name: jsonName, Label: "Keep as JSON", Hint: "A pattern, like Exclude. In matching properties, JSON text and serialized entities are parsed.",
		field: patterns(func(v *Values) *[]string { return &v.JSON }, schema.CheckPatterns),
	},
	{
		Name: "excludeKinds", Label: "Exclude kinds", Hint: "The kinds that kind=* skips, as names or a regular expression.", Level: DatasetOnly, Restriction: true,
		field: patterns(func(v *Values) *[]string { return &v.ExcludeKinds }, pattern.Check),
	},
	{
		Name: "partitionBy", Label: "Partition by", Hint: "PROPERTY or PROPERTY:UNIT.", Level: TableOnly,
		field: text(func(v *Values) *string { return &v.PartitionBy }),
	},
	{
		Name: "clusterBy", Label: "Cluster by", Hint: "Up to four properties, separated by commas.", Level: TableOnly,
		field: names(func(v *Values) *[]string { return &v.ClusterBy }, maxClusterColumns),
	},
	{
		Name: deletesName, Label: "Rows of deleted entities", Hint: "With keep, the row of a deleted entity stays and is marked in __deleted__.", Restriction: true,
		field: choice([]string{Remove, Keep}, func(v Values) string { return v.Deletes }, func(v *Values, chosen string) { v.Deletes = chosen }),
	},
	{
		Name: "freshness", Label: "Freshness", Hint: "Time between live updates, such as 5m.", operational: true,
		field: durationBetween(func(v *Values) *time.Duration { return &v.Freshness }, minFreshness, MaxFreshness),
	},
	{
		Name: maxLiveDeletesName, Label: "Most live deletes allowed", Hint: "How many rows live updates may delete between two syncs of the whole table.",
		field: count(func(v *Values) **int64 { return &v.MaxLiveDeletes }, 0, MaxCount),
	},
	{
		Name: "live", Label: "Follow events", Hint: "With false, the table ignores Datastore's change events.", operational: true,
		field: flag(func(v *Values) **bool { return &v.Live }),
	},
	{
		Name: lagName, Label: "Live view's lag", Hint: "Such as 5s. The view TABLE_live then stays about that close to Datastore.",
		field: durationBetween(func(v *Values) *time.Duration { return &v.Lag }, minFreshness, maxLag),
	},
	{
		Name: historyName, Label: "History", Hint: "Such as 90d, or forever. It keeps past versions in a view TABLE_history.",
		field: retentions.field(func(v *Values) *Retention { return &v.History }),
	},
	{
		Name: "notify", Label: "Notify", Hint: "A Pub/Sub topic that receives a message when each run ends.", operational: true,
		field: topic(func(v *Values) *string { return &v.Notify }),
	},
	{
		Name: "exportViews", Label: "Export views", Hint: "The dataset in which to keep a view with the columns that bq load gives a Datastore export.",
		field: datasetName(func(v *Values) *string { return &v.ExportViews }, false),
	},
	{
		Name: "exportLike", Label: "Export views like", Hint: "A dataset of tables that bq load made from an export. The export views copy their columns.",
		field: datasetName(func(v *Values) *string { return &v.ExportLike }, true),
	},
	{
		Name: "queue", Label: "Cloud Tasks queue", Hint: "The ID of the queue for the table's work.", operational: true,
		field: text(func(v *Values) *string { return &v.Queue }),
	},
	{
		Name: "maxDeletes", Hint: "A scheduled run fails, and changes nothing, if it would delete more rows.", FileOnly: true, operational: true,
		field: count(func(v *Values) **int64 { return &v.MaxDeletes }, 0, MaxCount),
	},
	{
		Name: "maxReads", Hint: "A scheduled run fails, and changes nothing, if it would bill more Datastore reads.", FileOnly: true, operational: true,
		field: count(func(v *Values) **int64 { return &v.MaxReads }, 0, MaxCount),
	},
	{
		Name: "parallelism", Hint: "How many ranges a scheduled run reads at once.", FileOnly: true, operational: true,
		field: count(func(v *Values) **int64 { return &v.Parallelism }, 1, config.MaxParallelism),
	},
}

// Parameters lists the settings that a request can give.
var Parameters = slices.DeleteFunc(slices.Clone(Registry), func(s Setting) bool { return s.FileOnly })

// SettingNames lists the names in Parameters.
func SettingNames() []string {
	all := make([]string, len(Parameters))
	for i, s := range Parameters {
		all[i] = s.Name
	}
	return all
}

// Parse sets the setting in v from the distinct, non-empty values of its parameter.
func (s Setting) Parse(v *Values, given []string) error {
	if len(given) == 0 {
		return nil
	}
	parsed, err := s.parse(s.Name, given)
	if err == nil {
		s.set(v, parsed)
	}
	return err
}

// Add copies the setting from from into v. A setting that accumulates, such as exclude, is joined to what v has.
func (s Setting) Add(v *Values, from Values) {
	*v = v.with(from, func(other Setting) bool { return other.Name == s.Name })
}

// Format is the inverse of Parse. It returns nothing for a setting that has no value.
func (s Setting) Format(v Values) []string { return s.get(v) }

// Normalized returns the values as they are stored: patterns are split, and lists that accumulate are sorted.
func (v Values) Normalized() Values {
	return Values{}.with(NewChange(v, nil).Values, func(Setting) bool { return true })
}

// ParseReset reads the names of settings, which may be repeated or have commas between them.
func ParseReset(given []string) ([]string, error) {
	reset, known := commaList(given), SettingNames()
	for _, name := range reset {
		if !slices.Contains(known, name) {
			return nil, problem.BadParameter("reset", fmt.Sprintf("%.100q is not a setting%s", name, spelling.DidYouMean(name, known)),
				"The settings are: "+strings.Join(known, ", ")+".")
		}
	}
	return reset, nil
}

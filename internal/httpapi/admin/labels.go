package admin

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/kindsync/kindsync/internal/bqsync/table"
)

// A control is how the forms present one of the API's parameters.
type control struct {
	Label, Hint string
	Choices     []string
	// Restriction marks a setting that a request may add to even if the dataset has a settings file.
	IsSetting, Restriction bool
}

// controls maps each parameter's name to its control.
var controls = func() map[string]control {
	all := map[string]control{
		"kind":        {Label: "Kind", Hint: "Enter * for every kind."},
		"startKey":    {Label: "Key", Hint: `An encoded key, or a path such as ["Order",42]. A range starts here.`},
		"endKey":      {Label: "End key", Hint: "Written like Key. The range stops before it. Leave it empty to sync to the end of the kind."},
		"project":     {Label: "Project"},
		"dataset":     {Label: "Dataset"},
		"table":       {Label: "Table", Hint: "Leave it empty to name the table after the kind."},
		"source":      {Label: "Source", Choices: []string{"datastore", "dynamodb"}},
		"database":    {Label: "Datastore database"},
		"parallelism": {Label: "Parallelism"},
		"maxReads":    {Label: "Most reads allowed"},
		"maxDeletes":  {Label: "Most deletes allowed"},
		"discardKept": {Label: "Most kept rows to discard", Hint: "Rows of deleted entities that this run may remove, or clear values in."},
		"with":        {Label: "Loaded table", Hint: "PROJECT:DATASET.TABLE, or only a dataset. Leave it empty to use the table’s setting “Export views like”."},
		"asOf":        {Label: "Time of the export", Hint: "Such as 2027-01-04T02:00:00Z, or the name of the export’s folder. Leave it empty to use the time of the load."},
		"key":         {Label: "Key"},
		"ttl":         {Label: "Expires in", Hint: "Such as 90s, 2h or 7d, or 0 for never. Leave it empty to keep the present expiry."},
		"maxAge":      {Label: "Stale after"},
	}
	for _, s := range table.Parameters {
		all[s.Name] = control{Label: s.Label, Hint: s.Hint, Choices: s.Choices, IsSetting: true, Restriction: s.Restriction}
	}
	return all
}()

func labelOf(name string) string {
	if c, known := controls[name]; known {
		return c.Label
	}
	return name
}

// apiPhrases replaces phrases in the API's messages with the button, box or page that does the same thing.
var apiPhrases = strings.NewReplacer(append(writtenPhrases, ", of at least 1ns", ", above zero", ", of at least 0s", "")...)

// writtenPhrases are the pairs whose first text stands literally in a message. A test checks that it still does.
var writtenPhrases = []string{
	"Verify again with deep=true and repair=true", "Tick “Deep” and press “Verify and repair”",
	"Verify again with repair=true", "Press “Verify and repair”",
	"Pass deep=true", "Tick “Deep” on the table’s page",
	"rebuild=true", "“Rebuild” on the table’s page",
	"dryRun=true", "the preview",
	"GET /tables lists", "The overview lists",
	"GET /runs lists", "The page of runs lists",
	"Call /preflight with this project and dataset", "Press “Check access” on the sync form",
	"call /preflight", "press “Check again” on the overview",
	"Call /bq/table/forget", "Press “Stop following”",
	"call /bq/table/forget", "press “Stop following”",
	"=… to the request", "= to the form",
	"the table has no every", "“Sync every” is not set",
	"is listed under kinds", "is in the run’s list of kinds",
	"The sum of the estimates under kinds", "This is the sum of the kinds’ estimates",
	", with %2B for a +", "",
}

const quoted = `"(?:[^"\\]|\\.)*"`

// quotedOrNot splits a message at its quoted texts.
var quotedOrNot = regexp.MustCompile(quoted + `|[^"]+`)

// apiWord matches a quoted text, which is the user's own and is left alone, or a word that may be a parameter's name,
// together with what comes before and after it.
var apiWord = regexp.MustCompile(quoted + `|\bparameter (\w+):|((?:^|[ (])(?:[Pp]ass |than )?)([a-z][A-Za-z]*)\b(=[a-zA-Z,]*[a-zA-Z]|=[^ ]?)?`)

// inLabels rewrites a message of the API in the words that the forms use.
func inLabels(message string) string {
	message = quotedOrNot.ReplaceAllStringFunc(message, func(part string) string {
		if strings.HasPrefix(part, `"`) {
			return part
		}
		return apiPhrases.Replace(part)
	})
	return apiWord.ReplaceAllStringFunc(message, func(match string) string {
		parts := apiWord.FindStringSubmatch(match)
		faulty, before, name := parts[1], parts[2], parts[3]
		value, assigned := strings.CutPrefix(parts[4], "=")
		if faulty != "" {
			return quotedLabel(faulty) + ":"
		}
		_, known := controls[name]
		if !known && (name != "reset" || value == "") || !assigned && !strings.ContainsFunc(name, unicode.IsUpper) {
			return match
		}
		before = strings.NewReplacer("Pass", "Use", "pass", "use").Replace(before)
		switch {
		case name == "reset":
			return before + clearBoxes(value)
		case value == "":
			return before + quotedLabel(name)
		case before == " than ":
			return before + quotedLabel(name) + ", which is " + value
		}
		return before + quotedLabel(name) + " set to " + value
	})
}

func quotedLabel(name string) string { return "“" + labelOf(name) + "”" }

func clearBoxes(names string) string {
	var boxes []string
	for name := range strings.SplitSeq(names, ",") {
		boxes = append(boxes, "“Clear "+labelOf(name)+"”")
	}
	return strings.Join(boxes, " and ")
}

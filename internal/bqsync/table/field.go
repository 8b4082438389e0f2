package table

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/pattern"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/duration"
	"github.com/kindsync/kindsync/internal/problem"
)

// MaxCount bounds a number of rows or reads, so that JSON holds it exactly.
const MaxCount = 1 << 53

// A field reads and writes one setting of Values as a list of strings, so that the same code handles every setting.
type field struct {
	Choices    []string // if there are only a few values
	IsPatterns bool
	IsList     bool
	IsCount    bool
	// IsLists means that each value is a whole list, with commas between.
	IsLists bool

	addsUp bool // a given value joins the stored ones, and does not replace them
	// parse checks what a user typed, and returns it as set takes it.
	parse func(parameter string, given []string) ([]string, error)
	get   func(Values) []string
	set   func(*Values, []string)
}

func list(at func(*Values) *[]string) field {
	return field{
		IsList: true,
		get:    func(v Values) []string { return *at(&v) },
		set:    func(v *Values, items []string) { *at(v) = items },
	}
}

// patterns is a field of name patterns. A request keeps them as they were typed, and NewChange splits them.
func patterns(at func(*Values) *[]string, check func(parameter string, given []string) error) field {
	f := list(at)
	f.IsPatterns, f.addsUp = true, true
	f.parse = func(parameter string, given []string) ([]string, error) {
		if err := check(parameter, given); err != nil {
			return nil, err
		}
		if len(pattern.Split(given...)) == 0 && strings.TrimSpace(strings.Join(given, "")) != "" {
			return nil, problem.BadParameter(parameter, "it has separators but no pattern", "Give a name or a regular expression, or leave it out.")
		}
		return given, nil
	}
	return f
}

func exactNames(at func(*Values) *[]string) field {
	f := list(at)
	f.addsUp, f.parse = true, schema.ParseNames
	return f
}

// allowLists is a field in which each value is the whole list of one request. A property is published only if
// every list has it.
func allowLists(at func(*Values) *[]string) field {
	f := exactNames(at)
	f.IsLists = true
	f.parse = func(parameter string, given []string) ([]string, error) {
		paths, err := schema.ParseNames(parameter, given)
		if len(paths) == 0 {
			return nil, err
		}
		return []string{strings.Join(paths, ",")}, nil
	}
	return f
}

func names(at func(*Values) *[]string, most int) field {
	f := list(at)
	f.parse = func(parameter string, given []string) ([]string, error) {
		all := commaList(given)
		if len(all) > most {
			return nil, problem.BadParameter(parameter, fmt.Sprintf("it takes at most %d names", most), "Remove some of them.")
		}
		return all, nil
	}
	return f
}

// commaList reads names that may be repeated, or separated by commas.
func commaList(given []string) (items []string) {
	seen := map[string]bool{"": true}
	for item := range strings.SplitSeq(strings.Join(given, ","), ",") {
		if item = strings.TrimSpace(item); !seen[item] {
			seen[item], items = true, append(items, item)
		}
	}
	return items
}

// single is a field with one value, or "" for none.
func single(get func(Values) string, set func(*Values, string), parse func(parameter, given string) (string, error)) field {
	return field{
		get: func(v Values) []string {
			if value := get(v); value != "" {
				return []string{value}
			}
			return nil
		},
		set: func(v *Values, items []string) { set(v, strings.Join(items, "")) },
		parse: func(parameter string, given []string) ([]string, error) {
			if len(given) > 1 {
				return nil, problem.BadParameter(parameter, "it is given more than once, with different values", "Give it once.")
			}
			if strings.TrimSpace(given[0]) == "" {
				return nil, nil
			}
			value, err := parse(parameter, given[0])
			return []string{value}, err
		},
	}
}

// require returns nil if ok is true, and otherwise an error that says what the parameter takes.
func require(ok bool, parameter, given, want string) error {
	if ok {
		return nil
	}
	return problem.BadParameter(parameter, fmt.Sprintf("%.100q is not %s", given, want), "Give "+want+".")
}

// text is a field whose value is not trimmed, because a property's name may end in a space.
func text(at func(*Values) *string) field {
	return single(func(v Values) string { return *at(&v) }, func(v *Values, value string) { *at(v) = value },
		func(_, given string) (string, error) { return given, nil })
}

func choice(choices []string, get func(Values) string, set func(*Values, string)) field {
	f := single(get, set, func(parameter, given string) (string, error) {
		chosen := strings.ToLower(strings.TrimSpace(given))
		return chosen, require(slices.Contains(choices, chosen), parameter, given, "one of "+strings.Join(choices, ", "))
	})
	f.Choices = choices
	return f
}

func flag(at func(*Values) **bool) field {
	f := single(
		func(v Values) string {
			if b := *at(&v); b != nil {
				return strconv.FormatBool(*b)
			}
			return ""
		},
		func(v *Values, value string) {
			*at(v) = nil
			if b, err := strconv.ParseBool(value); err == nil {
				*at(v) = &b
			}
		},
		func(parameter, given string) (string, error) {
			b, err := strconv.ParseBool(strings.TrimSpace(given))
			return strconv.FormatBool(b), require(err == nil, parameter, given, "true or false")
		})
	f.Choices = []string{"true", "false"}
	return f
}

func durationBetween(at func(*Values) *time.Duration, shortest, longest time.Duration) field {
	return single(
		func(v Values) string {
			if *at(&v) == 0 {
				return ""
			}
			return duration.Format(*at(&v))
		},
		func(v *Values, value string) { *at(v), _ = duration.Parse(value) },
		func(parameter, given string) (string, error) {
			d, err := duration.Parse(strings.TrimSpace(given))
			return d.String(), require(err == nil && shortest <= d && d <= longest, parameter, given,
				fmt.Sprintf("a duration such as 90s or 1d, from %v to %vd", shortest, longest.Hours()/24))
		})
}

func count(at func(*Values) **int64, least, most int64) field {
	f := single(
		func(v Values) string {
			if n := *at(&v); n != nil {
				return strconv.FormatInt(*n, 10)
			}
			return ""
		},
		func(v *Values, value string) {
			*at(v) = nil
			if n, err := strconv.ParseInt(value, 10, 64); err == nil {
				*at(v) = &n
			}
		},
		func(parameter, given string) (string, error) {
			n, err := strconv.ParseInt(strings.TrimSpace(given), 10, 64)
			return strconv.FormatInt(n, 10), require(err == nil && least <= n && n <= most, parameter, given, fmt.Sprintf("a whole number from %d to %d", least, most))
		})
	f.IsCount = true
	return f
}

package model

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A setting is a line of the tables in docs/settings.md.
type setting struct {
	name        string
	restriction bool     // it is stored on acceptance
	adds        bool     // a given value joins the stored ones, and the table's join the dataset's
	datasetOnly bool     // only kind=* takes it
	forgettable bool     // forgetting the table clears it
	resetWith   string   // resetting that setting clears this one too
	samples     []string // what the generator gives, written as /tables shows it
}

var registry = []setting{
	{name: "exclude", restriction: true, adds: true, samples: []string{"ssn", "ssn", "secret", "secret", "password", "^email$", `^profile\.c.*`, "revision"}},
	{name: "include", restriction: true, adds: true, samples: []string{"email,name,note,profile,revision,stamp", "name,profile.city,revision,ssn,stamp"}},
	{name: "hash", restriction: true, adds: true, samples: []string{"ssn", "secret", "password"}},
	{name: "excludeKinds", restriction: true, adds: true, datasetOnly: true, samples: []string{"Order", "User", "^Order"}},
	{name: "deletes", restriction: true, adds: true, samples: []string{"keep"}},
	{name: "namespace", adds: true, samples: []string{defaultNamespace, "acme", "acme", "beta", "*"}},
	{name: "json", adds: true, samples: []string{"profile", "profile", "note", "email"}},
	{name: "mode", forgettable: true, resetWith: "updatedField", samples: []string{"incremental"}},
	{name: "updatedField", forgettable: true, samples: counters},
	{name: "freshness", forgettable: true, samples: []string{"5s", "45s"}},
	{name: "queue", forgettable: true, samples: []string{otherQueue}},
	{name: "maxLiveDeletes", samples: []string{"0", "1", "1", "1", "2", "50"}},
	{name: "live", forgettable: true, samples: []string{"false", "true"}},
	{name: "lag", samples: []string{"2s", "1m"}},
	{name: "history", samples: []string{"forever", "forever", "90d"}},
}

const otherQueue = "other"

func definition(name string) setting {
	return registry[slices.IndexFunc(registry, func(def setting) bool { return def.name == name })]
}

// A moment orders what the service has accepted and stored.
type moment int

type entry struct{ name, value string }

// stored is what a dataset or a table holds, with the moment at which each value was last given.
type stored map[entry]moment

func (s stored) values(name string) set[string] {
	values := set[string]{}
	for e := range s {
		if e.name == name {
			values[e.value] = true
		}
	}
	return values
}

func (s stored) put(name string, values set[string], now moment) {
	for v := range values {
		s[entry{name, v}] = now
	}
}

func (s stored) clear(name string, before moment) {
	maps.DeleteFunc(s, func(e entry, given moment) bool { return e.name == name && given < before })
}

// restrict stores what takes effect as soon as a request is accepted.
func (s stored) restrict(r request, now moment) {
	for _, def := range registry {
		if def.restriction {
			s.put(def.name, r.given(def.name), now)
		}
	}
}

// change stores what takes effect only when a request's run succeeds.
func (s stored) change(r request, accepted, now moment) {
	for _, def := range registry {
		given, reset := r.given(def.name), r.resets(def.name) || r.resets(def.resetWith)
		switch {
		case def.restriction && reset:
			s.clear(def.name, accepted)
		case def.restriction:
		case reset || !def.adds && len(given) > 0:
			s.clear(def.name, now)
			fallthrough
		default:
			s.put(def.name, given, now)
		}
	}
	if r.allKinds() && len(s.values("namespace")) == 0 {
		s.put("namespace", setOf(defaultNamespace), now)
	}
}

// settings are all that decides what a table holds.
type settings struct {
	dataset, own stored
	// chosen says that a request for this table named its namespaces, so kind=* adds none.
	chosen bool
}

func (s settings) clone() settings {
	return settings{maps.Clone(s.dataset), maps.Clone(s.own), s.chosen}
}

// changedBy returns the settings as they are if the request's run succeeds.
func (s settings) changedBy(r request, accepted, now moment) settings {
	s = s.clone()
	switch {
	case !r.stores():
	case r.allKinds():
		s.dataset.change(r, accepted, now)
		s.shareIn(r, now)
	default:
		// Naming a namespace that the table already follows only narrows the run.
		chooses := r.has("namespace") && (r.resets("namespace") || !expand(r.named()).within(expand(s.own.values("namespace"))))
		// A table that starts with a range follows its dataset's namespaces, and that of the keys.
		if r.route == syncEntity && !chooses && len(s.own.values("namespace")) == 0 {
			s.own.put("namespace", s.dataset.values("namespace"), now)
			s.own.put("namespace", r.named(), now)
		}
		s.own.change(r, accepted, now)
		if r.resets("json") {
			s.own.clear(sharedJSON, now)
		}
		s.chosen = chooses || s.chosen && !r.resets("namespace")
	}
	return s
}

// sharedJSON names the json patterns that a table has from kind=*.
const sharedJSON = "json of kind=*"

// shareIn stores what a table keeps from its part of kind=*. It keeps that even if another kind fails, in
// which case the dataset stores nothing.
func (s settings) shareIn(r request, now moment) {
	if r.resets("json") {
		s.own.clear(sharedJSON, now)
	}
	s.own.put(sharedJSON, r.given("json"), now)
	if s.chosen {
		return
	}
	if r.resets("namespace") {
		s.own.clear("namespace", now)
	}
	if s.own.put("namespace", r.named(), now); !r.has("namespace") {
		s.own.put("namespace", s.dataset.values("namespace"), now)
	}
}

func (s settings) inForce(name string) set[string] {
	values := s.own.values(name)
	// The dataset's namespaces are only where a new table starts. Others get them from the kind=* that syncs them.
	if definition(name).adds && name != "namespace" || len(values) == 0 {
		values.add(s.dataset.values(name))
	}
	if name == "json" {
		values.add(s.own.values(sharedJSON))
	}
	if name == "namespace" && len(values) == 0 {
		values[defaultNamespace] = true
	}
	return values
}

// one returns the value of a setting that has at most one.
func (s settings) one(name string) string { return strings.Join(sorted(s.inForce(name)), ",") }

func (s settings) follows() set[string] { return expand(s.inForce("namespace")) }

func expand(named set[string]) set[string] {
	if named["*"] {
		return setOf(append([]string{otherNamespaces}, namespaces...)...)
	}
	return named
}

func (s settings) keeps() bool { return s.one("deletes") == "keep" }

// publishes reports whether the value may reach BigQuery.
func (s settings) publishes(v value) bool {
	for list := range s.inForce("include") {
		if paths := setOf(strings.Split(list, ",")...); !paths[v.path()] && !paths[v.property()] {
			return false
		}
	}
	return !matches(s.inForce("exclude"), v.path()) && (v.isHashed() || !s.hashes(v))
}

func (s settings) hashes(v value) bool { return matches(s.inForce("hash"), v.path()) }

// published returns what the row of an entity with these values has to hold.
func (s settings) published(values set[value]) set[value] {
	forms := set[value]{}
	for v := range values {
		if s.hashes(v) {
			v = v.hashed()
		}
		forms[v] = true
	}
	return forms.where(s.publishes)
}

// restrictions are those that keep values out of BigQuery.
var restrictions = []string{"exclude", "include", "hash"}

// liftedIn reports whether other lacks one of the restrictions that s has.
func (s settings) liftedIn(other settings) bool {
	return slices.ContainsFunc(restrictions, func(name string) bool { return !s.inForce(name).within(other.inForce(name)) })
}

func (s settings) isJSON(property string) bool { return matches(s.inForce("json"), property) }

// clashes reports whether incremental runs lack a usable field.
func (s settings) clashes() bool {
	field := s.one("updatedField")
	return s.one("mode") == "incremental" && (field == "" || matches(s.inForce("exclude"), field))
}

// A shape is what has to stay the same for a table to need no rewrite.
type shape struct{ exclude, include, hash, json string }

func (s settings) shape() shape {
	return shape{s.one("exclude"), fmt.Sprint(sorted(s.inForce("include"))), s.one("hash"), s.one("json")}
}

var plainWord = regexp.MustCompile(`^\^?\w+\$?$`)

// expressions holds the few patterns that are tested against every value after every run.
var expressions sync.Map

func compiled(pattern string) *regexp.Regexp {
	if known, found := expressions.Load(pattern); found {
		return known.(*regexp.Regexp)
	}
	expression := regexp.MustCompile(pattern)
	if plainWord.MatchString(pattern) {
		expression = regexp.MustCompile("(?i)" + pattern)
	}
	expressions.Store(pattern, expression)
	return expression
}

// matches tests each name in a dotted path, and each prefix of the path.
func matches(patterns set[string], path string) bool {
	names := strings.Split(path, ".")
	for pattern := range patterns {
		expression := compiled(pattern)
		for i, name := range names {
			if expression.MatchString(name) || expression.MatchString(strings.Join(names[:i+1], ".")) {
				return true
			}
		}
	}
	return false
}

func (s stored) excludesKind(kind string) bool {
	for pattern := range s.values("excludeKinds") {
		if pattern == kind || regexp.QuoteMeta(pattern) != pattern && regexp.MustCompile(pattern).MatchString(kind) {
			return true
		}
	}
	return false
}

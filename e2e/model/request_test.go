package model

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

type route string

const (
	syncKind   route = "/bq/sync/kind"
	syncEntity route = "/bq/sync/entity"
	verify     route = "/bq/verify"
	newTable   route = "/bq/table/new"
	// flushRoute marks the runs that the service starts by itself.
	flushRoute route = "flush"
)

const unlimited = math.MaxInt32

type parameter struct{ name, value string }

// A request is a call of one of the routes that take settings.
type request struct {
	route      route
	kind       string
	keys       keyRange // on the entity route
	parameters []parameter
}

// A keyRange is [start, end), or one key if the two are equal. An end of 0 is the end of the kind.
type keyRange struct {
	start, end int
	// namespace is set if the keys are sent encoded, and empty if they are sent as paths.
	namespace string
}

func (r keyRange) holds(id int) bool {
	return id == r.start || id > r.start && (r.end == 0 || id < r.end)
}

func (r request) with(name, value string) request {
	r.parameters = append(slices.Clone(r.parameters), parameter{name, value})
	return r
}

func (r request) list(name string) set[string] {
	values := set[string]{}
	for _, p := range r.parameters {
		switch {
		case p.name != name:
		case name == "include": // each list is one value
			values[p.value] = true
		default:
			values.add(setOf(strings.FieldsFunc(p.value, func(c rune) bool { return strings.ContainsRune(",| ", c) })...))
		}
	}
	return values
}

func (r request) has(name string) bool { return len(r.list(name)) > 0 }

// given returns the values that the request gives a setting. mode=full and deletes=remove do not count,
// because they are not stored.
func (r request) given(name string) set[string] { return r.list(name).without(setOf("full", "remove")) }

func (r request) resets(name string) bool {
	return r.list("reset")[name] || name == "deletes" && r.list(name)["remove"]
}

func (r request) touches(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return r.has(name) || r.resets(name) })
}

func (r request) number(name string, otherwise int) int {
	for text := range r.list(name) {
		return mustParse(text)
	}
	return otherwise
}

func mustParse(text string) int {
	n, err := strconv.Atoi(text)
	if err != nil {
		panic(fmt.Sprintf("the generator gave %q for a number", text))
	}
	return n
}

func (r request) allKinds() bool { return r.kind == "*" }

func (r request) table() string { return cmp.Or(strings.Join(sorted(r.list("table")), ""), r.kind) }

// stores is false for a verification without repair, which changes no row and no setting.
func (r request) stores() bool { return r.route != verify || r.has("repair") }

// named returns the namespaces that the request asks for, or none if it leaves that to the table.
func (r request) named() set[string] {
	if r.route == syncEntity && !r.has("namespace") {
		return setOf(cmp.Or(r.keys.namespace, defaultNamespace))
	}
	return r.list("namespace")
}

// means reports whether two requests ask for the same, however they spell it.
func (r request) means(other request) bool {
	differs := func(p parameter) bool {
		return !maps.Equal(r.list(p.name), other.list(p.name)) && p.name != "namespace" && p.name != "table"
	}
	return r.route == other.route && r.kind == other.kind && r.table() == other.table() && maps.Equal(r.named(), other.named()) &&
		r.keys.start == other.keys.start && r.keys.end == other.keys.end &&
		!slices.ContainsFunc(slices.Concat(r.parameters, other.parameters), differs)
}

// whole reports whether the request asks for a whole sync of the namespaces that it covers.
func (r request) whole() bool {
	return r.route == syncKind || r.route == verify && r.has("deep") && r.has("repair")
}

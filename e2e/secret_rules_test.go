package e2e

import (
	"regexp"
	"slices"
	"strings"

	"pgregory.net/rapid"
)

// This file draws restrictions, and says what they should make of each planted value.

// A fate is what should become of a planted value.
type fate string

const (
	arrives    fate = "arrives"
	isDropped  fate = "is dropped"
	isHashed   fate = "is hashed"
	isWithheld fate = "is withheld"
)

// A rule is the value of a parameter, and the test's own idea of the paths that it covers. The zero rule covers none.
type rule struct {
	text   string
	covers func(path string) bool
}

func (r rule) has(path string) bool { return r.text != "" && r.covers(path) }

type rules struct{ exclude, hash, include, raw rule }

func (r rules) parameters() (all []string) {
	for _, parameter := range []string{"exclude=" + r.exclude.text, "hash=" + r.hash.text, "include=" + r.include.text, "raw=" + r.raw.text} {
		if !strings.HasSuffix(parameter, "=") {
			all = append(all, parameter)
		}
	}
	return all
}

func (r rules) fateOf(p *plant) fate {
	switch {
	case r.exclude.has(p.path) || r.include.text != "" && !r.include.has(p.path):
		return isDropped
	case r.hash.has(p.path):
		return isHashed
	case p.isOpaque && r.exclude.text+r.hash.text != "" && !r.raw.has(p.path):
		return isWithheld
	}
	return arrives
}

func drawRules(t *rapid.T, plants []*plant) (r rules) {
	var paths []string
	for _, p := range plants {
		paths = append(paths, p.path)
	}
	paths = slices.Compact(slices.Sorted(slices.Values(paths)))
	given := evenly([]string{"exclude", "hash", "include", "exclude hash", "exclude include", "hash include", "exclude hash include"}).Draw(t, "restrictions")
	if strings.Contains(given, "exclude") {
		r.exclude = drawPattern(t, paths)
	}
	if strings.Contains(given, "hash") {
		r.hash = drawPattern(t, paths)
	}
	if strings.Contains(given, "include") {
		r.include = drawAllowList(t, paths)
	}
	named := slices.DeleteFunc(unambiguous(paths), func(path string) bool {
		return !slices.ContainsFunc(plants, func(p *plant) bool { return p.isOpaque && p.path == path }) || rapid.Bool().Draw(t, "not raw "+path)
	})
	if given != "include" {
		r.raw = rule{strings.Join(named, ","), func(path string) bool { return slices.Contains(named, path) }}
	}
	return r
}

// unambiguous leaves out each path that ends another, since a rule is tried on names as well as on paths.
func unambiguous(paths []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		return slices.ContainsFunc(paths, func(other string) bool { return strings.HasSuffix(other, "."+path) })
	})
}

func lastName(path string) string { return path[strings.LastIndexByte(path, '.')+1:] }

func drawPattern(t *rapid.T, paths []string) rule {
	word := evenly([]string{"ssn", "Email"}).Draw(t, "word")
	switch evenly([]string{"word", "anchored", "paths"}).Draw(t, "pattern") {
	case "word":
		return rule{word, func(path string) bool {
			return strings.Contains(strings.ToLower(lastName(path)), strings.ToLower(word))
		}}
	case "anchored":
		return rule{"^" + word + "$", func(path string) bool { return strings.EqualFold(lastName(path), word) }}
	}
	chosen := rapid.SliceOfN(evenly(unambiguous(paths)), 1, 4).Draw(t, "paths")
	var patterns []string
	for _, path := range chosen {
		// The group keeps a top-level name from being a plain word, which would ignore letter case.
		patterns = append(patterns, "^("+regexp.QuoteMeta(path)+")$")
	}
	return rule{strings.Join(patterns, ","), func(path string) bool { return slices.Contains(chosen, path) }}
}

// drawAllowList lists about half of the leaves, and sometimes a whole holder.
func drawAllowList(t *rapid.T, paths []string) rule {
	allowed := []string{"rev"}
	for _, path := range append(paths, "b", "a.a") {
		if rapid.Bool().Draw(t, "include "+path) {
			allowed = append(allowed, path)
		}
	}
	return rule{strings.Join(allowed, ","), func(path string) bool {
		return slices.ContainsFunc(allowed, func(a string) bool { return strings.HasPrefix(path+".", a+".") })
	}}
}

package schema

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/redact"
)

// This file makes sure that the policy tags and masking rules which users put on a
// column follow its values, to a column of a new type and to overflow.

// Policies are the resource names of a column's policy tag and of its masking rules.
type Policies []string

// IsMask tells a masking rule's name from a policy tag's. The client's schema has
// no field for masking rules, so package warehouse lists them among the tags.
func IsMask(name string) bool { return strings.Contains(name, "/dataPolicies/") }

// PoliciesOf returns a field's policies, sorted.
func PoliciesOf(f *bigquery.FieldSchema) Policies {
	if f.PolicyTags == nil || len(f.PolicyTags.Names) == 0 {
		return nil
	}
	return slices.Sorted(slices.Values(f.PolicyTags.Names))
}

// Protect puts policies on a field that has none. BigQuery allows none on a RECORD, so there they go on each leaf that has none.
func Protect(f *bigquery.FieldSchema, policies Policies) {
	for _, inner := range f.Schema {
		Protect(inner, policies)
	}
	if len(f.Schema) == 0 && f.PolicyTags == nil && len(policies) > 0 {
		f.PolicyTags = &bigquery.PolicyTagList{Names: policies}
	}
}

// CarryPolicies puts the policies of one table's fields on those of the same name in another. It takes no protection away.
func CarryPolicies(from, to bigquery.Schema) {
	for _, f := range from {
		at := slices.IndexFunc(to, func(t *bigquery.FieldSchema) bool { return foldCase(t.Name) == foldCase(f.Name) })
		switch {
		case at < 0:
		case len(f.Schema) > 0 && len(to[at].Schema) > 0:
			CarryPolicies(f.Schema, to[at].Schema)
		case firstPolicies(f) != nil:
			unprotect(to[at])
			Protect(to[at], firstPolicies(f))
		}
	}
}

func unprotect(f *bigquery.FieldSchema) {
	for _, inner := range f.Schema {
		unprotect(inner)
	}
	f.PolicyTags = nil
}

func firstPolicies(f *bigquery.FieldSchema) Policies {
	policies := PoliciesOf(f)
	for i := 0; policies == nil && i < len(f.Schema); i++ {
		policies = firstPolicies(f.Schema[i])
	}
	return policies
}

// anyPolicies returns c's policies or, for a record, those of its first protected field.
func (c *Column) anyPolicies() Policies {
	policies := c.Policies
	for _, inner := range slices.Concat(c.Fields, c.Former, c.Earlier) {
		if len(policies) == 0 {
			policies = inner.anyPolicies()
		}
	}
	return policies
}

// inherit gives a new column the protection of the one that held its property before, so that a change of type exposes nothing.
func (c *Column) inherit(was *Column) {
	switch {
	case was == nil:
	case c.Type == bigquery.RecordFieldType && c.Form == was.Form && c.Form != FormPoint:
		c.Policies = was.Policies // its fields inherit their own
	default:
		c.Policies = was.anyPolicies()
	}
}

// protectedAndGone lists the protected columns that the level does not have any
// more. They are remembered in case their properties return.
func (l Level) protectedAndGone() (gone []*Column) {
	present, last := byLabel(l.Fields), byLabel(slices.Concat(l.Earlier, l.Former))
	for _, label := range slices.Sorted(maps.Keys(last)) {
		if c := last[label]; present[label] == nil && c.anyPolicies() != nil {
			gone = append(gone, c)
		}
	}
	return gone
}

// Protected returns the policies of each protected property, by its dotted path.
func (s *Schema) Protected() map[string]Policies {
	found := map[string]Policies{}
	var visit func(l Level, parent string)
	visit = func(l Level, parent string) {
		for _, c := range byLabel(slices.Concat(l.Earlier, l.Former, l.Fields)) { // the last of each property counts
			path, policies := join(parent, c.Property), c.Policies
			if c.Form == FormPoint {
				policies = c.anyPolicies()
			}
			if len(policies) > 0 {
				found[path] = policies
			} else {
				visit(c.Level, path)
			}
		}
	}
	visit(s.Top(), "")
	return found
}

// PoliciesAt returns the policies of the column that holds the property at a dotted path.
func (s *Schema) PoliciesAt(property string) Policies {
	protected := s.Protected()
	for path := range ancestry(property) {
		if policies := protected[path]; policies != nil {
			return policies
		}
	}
	return nil
}

// protectOverflow gives the overflow column the first policy tag that any column has, unless it is protected already. A
// column can have only one tag. Masking rules are not copied, because each is made for one column type.
func (s *Schema) protectOverflow() {
	protected := s.Protected()
	for _, path := range slices.Sorted(maps.Keys(protected)) {
		if policies := protected[path]; s.System[ColOverflow] == nil && s.column(path) != nil && len(policies) == 1 && !IsMask(policies[0]) {
			system := map[string]Policies{ColOverflow: policies}
			maps.Copy(system, s.System)
			s.System = system
		}
	}
}

// Guarded lists the protected properties whose protection the overflow column lacks, so that they must stay out of it.
func (s *Schema) Guarded() (paths []string) {
	for path, policies := range s.Protected() {
		if !slices.Equal(policies, s.Top().System[ColOverflow]) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// Protection returns a digest of the schema's policies, or "" if it has none. Schemas that
// protect the same properties in the same way have the same digest.
func (s *Schema) Protection() string {
	protected := s.Protected()
	if maps.Copy(protected, s.Top().System); len(protected) == 0 {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", protected)))
}

// Unprotected returns a property that is protected in other, but whose column in
// s lacks that protection. It returns "" if there is none.
func (s *Schema) Unprotected(other *Schema) string {
	ours, theirs := s.Protected(), other.Protected()
	for _, property := range slices.Sorted(maps.Keys(theirs)) {
		for path := range ancestry(property) {
			policies, c := ours[path], s.column(path)
			if slices.Equal(policies, theirs[property]) {
				break
			}
			if policies != nil || c != nil && (path == property || c.Type != bigquery.RecordFieldType) {
				return property
			}
		}
	}
	return ""
}

// NewGuard returns a filter that drops the properties at the dotted paths, or nil if there are none.
func NewGuard(paths []string) *redact.Filter {
	if len(paths) == 0 {
		return nil
	}
	guarded := allowList{}
	for _, path := range paths {
		guarded.add(path)
	}
	return redact.New(func(parent, name string) redact.Verdict {
		whole, partly := guarded.allows(join(parent, name))
		return redact.Verdict{Drop: whole, Clear: !partly}
	}, nil)
}

package schema

import "slices"

// A Copy says that the value of a top-level property is also written into the property In, or into the key if In is ColKey.
type Copy struct{ Property, In string }

// Leaks returns the copies that would publish a value which the rules restrict. An
// include list that names ColKey allows whatever the keys hold.
func (r *Rules) Leaks(copies []Copy) []Copy {
	return slices.DeleteFunc(slices.Clone(copies), func(c Copy) bool {
		if c.In != ColKey {
			return !r.Alters(c.Property) || r.Alters(c.In)
		}
		named := r.Hashes(c.Property) || r.exclude.matchMember("", c.Property, first)
		return !named && !slices.ContainsFunc(r.include, func(l allowList) bool { return !l[c.Property] && !l[ColKey] })
	})
}

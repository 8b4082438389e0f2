package pattern

import "regexp"

// Kinds chooses kinds. A plain name is that kind alone, and any other alternative is also an unanchored regular expression.
type Kinds struct {
	names       map[string]bool
	expressions []*regexp.Regexp
}

// CompileKinds returns the kinds that the patterns choose.
func CompileKinds(patterns []string) (Kinds, error) {
	k := Kinds{names: map[string]bool{}}
	for _, alternative := range Split(patterns...) {
		k.names[alternative] = true
		if regexp.QuoteMeta(alternative) == alternative {
			continue
		}
		expression, err := regexp.Compile(alternative)
		if err != nil {
			return k, err
		}
		k.expressions = append(k.expressions, expression)
	}
	return k, nil
}

// Matching returns the alternatives that choose a kind.
func (k Kinds) Matching(kind string) (alternatives []string) {
	if k.names[kind] {
		alternatives = append(alternatives, kind)
	}
	for _, expression := range k.expressions {
		if expression.MatchString(kind) {
			alternatives = append(alternatives, expression.String())
		}
	}
	return alternatives
}

// Has reports whether any alternative chooses a kind.
func (k Kinds) Has(kind string) bool { return len(k.Matching(kind)) > 0 }

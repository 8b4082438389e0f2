package keypath

import "regexp"

var validNamespace = regexp.MustCompile(`^[A-Za-z0-9._-]{0,100}$`)

// IsNamespace reports whether name is a valid namespace name. The default namespace's name is empty.
func IsNamespace(name string) bool { return validNamespace.MatchString(name) }

package redact

// A Reason says why a value is withheld.
type Reason uint8

// The reasons.
const (
	TooDeep Reason = iota + 1
	TooLarge
	Broken
	Pickle
	Java
	WideJSON
	TooManyHashes
	NoKey
	Reasons // the number of reasons, counting the zero value
)

var reasonTexts = [Reasons]string{
	TooDeep:       "it is nested too deep, or has too long a name, to be looked into",
	TooLarge:      "it inflates to too much to be looked into",
	Broken:        "it is broken JSON or a broken serialized entity, and may hold a restricted property",
	Pickle:        "it is a pickle, which cannot be looked into",
	Java:          "it is a Java-serialized object, which cannot be looked into",
	WideJSON:      "it is JSON in UTF-16 or UTF-32, which is not looked into",
	TooManyHashes: "its hashes would make the row too large to write",
	NoKey:         "there is no key to hash it with",
}

// String completes the phrase "withheld because".
func (r Reason) String() string { return reasonTexts[r] }

// A Withholding is a value that was left out although no rule names it.
type Withholding struct {
	Path   string
	Reason Reason
}

func (f *Filter) withhold(at *place, why Reason) outcome {
	const listed = 64
	if w := (Withholding{at.label, why}); len(f.Withheld) < listed && (len(f.Withheld) == 0 || f.Withheld[len(f.Withheld)-1] != w) {
		f.Withheld = append(f.Withheld, w)
	}
	return f.drop()
}

func (f *Filter) drop() outcome {
	f.changes++
	return gone
}

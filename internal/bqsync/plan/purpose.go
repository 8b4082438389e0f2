package plan

import "cmp"

// Rebuilding is returned only by Purpose. The plan of a rebuild has the mode Full.
const Rebuilding Mode = "rebuild"

// Purpose returns the mode to show for a request. It is more specific than the planned mode for a rebuild, and for a kind=* verification,
// repair or comparison.
func (r Request) Purpose(planned Mode) Mode {
	switch {
	case r.Rebuild:
		return Rebuilding
	case planned == EveryKind:
		return cmp.Or(r.checkingMode(), planned)
	}
	return planned
}

// checkingMode returns the mode of a comparison, a repair or a verification, or else "".
func (r Request) checkingMode() Mode {
	switch {
	case r.Compare != nil:
		return Comparing
	case r.Repair:
		return Repair
	case r.Verify:
		return Verify
	}
	return ""
}

// ComparesVersions reports whether the request is for a deep verification or repair.
func (r Request) ComparesVersions() bool { return r.Deep }

// AsRepair returns a request that repairs what the verification r covers, at the same depth.
func (r Request) AsRepair() Request {
	r.Repair = true
	return r
}

package table

import "time"

// A Fingerprint lets a run of a small kind find that nothing has changed, and end without staging any row.
type Fingerprint struct {
	// Rows is a digest of the rows that a full run read, and Stamps of the keys with their updatedField. Either is "" if it is unknown.
	Rows   string `json:"rows,omitempty"`
	Stamps string `json:"stamps,omitempty"`
	// Plan is a digest of the settings and the namespaces that those were taken under.
	Plan string `json:"plan,omitempty"`
	// Modified is the table's modification time when it matched them. Any later write makes the fingerprint void.
	Modified time.Time `json:"modified,omitzero"`
}

// Matches reports whether a run has read the same as the run that left f.
func (f Fingerprint) Matches(read Fingerprint) bool {
	if read.Rows != "" {
		return f.Plan == read.Plan && f.Rows == read.Rows
	}
	return f.Plan == read.Plan && f.Stamps == read.Stamps && read.Stamps != ""
}

// After returns the table's fingerprint once a run has succeeded. read is the run's own fingerprint, which may be zero,
// and wrote says whether the run ran any job on the table.
func (f Fingerprint) After(read Fingerprint, wrote bool) Fingerprint {
	if !wrote && (read == Fingerprint{} || f.Matches(read) && f.Modified.Equal(read.Modified)) {
		return f
	}
	return read
}

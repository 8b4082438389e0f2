package table

// NoteErased records that an erase has deleted rows. found and left are BigQuery's metadata from before and
// after it. The next run then does not mistake the erase for an outside edit, unless something else wrote to
// the table too.
func (p *Published) NoteErased(found, left Stored, deleted int64) {
	if !found.Created.Equal(p.Created) || !left.Created.Equal(p.Created) {
		return
	}
	if found.Modified.Equal(p.Modified) && left.Rows == found.Rows-deleted {
		p.Modified = left.Modified
	}
	p.Rows, p.Bytes = max(0, p.Rows-deleted), left.Bytes
}

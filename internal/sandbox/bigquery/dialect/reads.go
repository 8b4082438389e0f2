package dialect

// A need is something that a statement may have to compute: a table's column, an item of
// a select list, or the rows of a WITH query. Only what the result needs is read and billed.
type need struct {
	column  *bool // the flag in Table.Read, if it is a table's column
	inputs  []*need
	reached bool
}

// bill marks the columns behind n as read.
func (n *need) bill() {
	if n.reached {
		return
	}
	n.reached = true
	if n.column != nil {
		*n.column = true
	}
	for _, input := range n.inputs {
		input.bill()
	}
}

// read makes v an input of whatever is being translated.
func (t *translator) read(v value) value {
	if v.need != nil {
		t.needs = append(t.needs, v.need)
	}
	for _, part := range v.parts {
		t.read(part)
	}
	return v
}

func (t *translator) readAll(columns []column) []column {
	for _, c := range columns {
		t.read(c.value)
	}
	return columns
}

// apart runs translate and collects what it reads into a separate need. Those columns are billed only if something reads that need.
func (t *translator) apart(translate func()) *need {
	outer := t.needs
	t.needs = nil
	translate()
	n := &need{inputs: t.needs}
	t.needs = outer
	return n
}

// item translates an expression that is not read unless its column is.
func (t *translator) item(e expr, s *scope) value {
	var v value
	n := t.apart(func() { v = e.translate(t, s) })
	v.need = n
	return v
}

// unread translates an expression without reading all of a row that it merely names.
func (t *translator) unread(e expr, s *scope) value {
	if name, ok := e.(*nameExpr); ok {
		return s.lookup(name.name)
	}
	return t.item(e, s)
}

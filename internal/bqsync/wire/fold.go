package wire

// A group gathers the members whose names share a first segment.
type group struct {
	plain  *Value // the member with that segment as its whole name
	dotted int    // how many others there are
}

// Members returns an entity's members. Dotted names that share a first segment become one Folded record, whose own members a further
// call folds. If a plain name and dotted names have the same path, the plain one wins and all of them are flagged Clashed.
func (r *Reader) Members(entity *Value) []Value {
	if !entity.Is(dotted) {
		return entity.Items
	}
	return r.fold(entity.Items)
}

func (r *Reader) fold(members []Value) []Value {
	r.pass++
	out, groups := r.values.take(len(members))[:0], r.groups[:0]
	for i := range members {
		m := &members[i]
		head := m.Name
		if head.dotted {
			head, _ = r.names.split(head)
		}
		if head.stamp != r.pass {
			head.stamp, head.index = r.pass, int32(len(out))
			out = append(out, Value{Name: head, Kind: Entity, Stored: Entity, Flags: Folded})
			groups = append(groups, group{})
		}
		if m.Name.dotted {
			groups[head.index].dotted++
		} else {
			groups[head.index].plain = m
		}
	}
	r.groups = groups

	for i, g := range groups {
		out[i].Items = r.values.take(g.dotted)[:0]
	}
	for i := range members {
		if m := &members[i]; m.Name.dotted {
			out[m.Name.head.index].add(m, m.Name.rest, 0)
		}
	}
	for i, g := range groups {
		record := &out[i]
		record.classify()
		switch {
		case g.plain == nil:
		case record.Kind == Null:
			*record = *g.plain
		case !g.plain.Empty():
			r.settle(record, g.plain)
		}
	}
	return out
}

// add appends a copy of m, under another name, to the record's Items. Their capacity must have room for it.
func (record *Value) add(m *Value, name *Name, flags Flags) {
	n := len(record.Items)
	record.Items = record.Items[:n+1]
	member := &record.Items[n]
	*member = *m
	member.Name = name
	member.Flags |= flags
	record.Flags |= member.Flags & Spread
	if name.dotted {
		record.Flags |= dotted
	}
}

// classify sets the Kind of a Folded record from its members: Null if all are empty, and a Parallel Entity if all are arrays.
func (record *Value) classify() {
	empty, arrays := true, true
	for i := range record.Items {
		m := &record.Items[i]
		empty = empty && m.Empty()
		arrays = arrays && m.Kind == Array
	}
	switch {
	case empty:
		record.Kind = Null
	case arrays:
		record.Kind = Odd // like an array of nulls, unless some element has a type
		for i := range record.Items {
			if record.Items[i].Kinds()&^(1<<Null) != 0 {
				record.Kind = Entity
				record.Flags |= Parallel
				return
			}
		}
	}
}

// settle resolves a clash between a folded record and a plain member of the same name. The plain member
// wins. If it is an entity, it also gains those of the record's members that it lacks.
func (r *Reader) settle(record, plain *Value) {
	r.markClashed(plain.Top)
	for i := range record.Items {
		if m := &record.Items[i]; !m.Empty() {
			r.markClashed(m.Top)
		}
	}
	if plain.Kind != Entity || plain.Is(Spread) {
		*record = *plain
		return
	}
	rivals := record.Items
	record.Kind, record.Flags = Entity, Folded
	record.Items = r.values.take(len(plain.Items) + len(rivals))[:0]
	r.pass++
	for _, members := range [...][]Value{plain.Items, rivals} {
		for i := range members {
			if m := &members[i]; m.Name.stamp != r.pass {
				m.Name.stamp = r.pass
				record.add(m, m.Name, 0)
			}
		}
	}
}

// markClashed flags the top-level property with that index, and the entity.
func (r *Reader) markClashed(top int32) {
	r.Root.Flags |= Clashed
	r.Root.Items[top].Flags |= Clashed
}

// Elements returns the values that v would put in a REPEATED column: the elements of an array, or one
// record for each position in Parallel arrays. It returns nil for a single value.
func (r *Reader) Elements(v *Value) []Value {
	switch {
	case v.Kind == Array:
		return v.Items
	case v.Is(Parallel):
		return r.zip(v)
	}
	return nil
}

func (r *Reader) zip(parallel *Value) []Value {
	if parallel.Is(dotted) {
		r.markClashes(parallel)
	}
	counts := r.counts[:0]
	for i := range parallel.Items {
		for at := range parallel.Items[i].Items {
			if at == len(counts) {
				counts = append(counts, 0)
			}
			counts[at]++
		}
	}
	r.counts = counts
	records := r.values.take(len(counts))
	for at, count := range counts {
		records[at] = Value{Name: parallel.Name, Items: r.values.take(count)[:0], Kind: Entity, Stored: Entity, Flags: Folded}
	}
	for i := range parallel.Items {
		array := &parallel.Items[i]
		for at := range array.Items {
			records[at].add(&array.Items[at], array.Name, Spread)
		}
	}
	return records
}

// markClashes flags parallel arrays such as "a.b" and "a.b.c", which fill the same field at different
// positions. Once they are zipped into records, nothing shows which array an element came from. An array
// of nulls does not clash, since NDB writes one beside nested records.
func (r *Reader) markClashes(parallel *Value) {
	filled := r.values.take(len(parallel.Items))[:0]
	for i := range parallel.Items {
		if array := &parallel.Items[i]; array.Kinds()&^(1<<Null) != 0 {
			filled = append(filled, *array)
		}
	}
	folded := r.fold(filled)
	for i := range folded {
		if folded[i].Is(Folded) && folded[i].Is(dotted) {
			r.markClashes(&folded[i])
		}
	}
}

// HasTyped reports whether v holds any value that has a column type. An entity that is depth levels down counts as such a value,
// because it becomes JSON. An entity with no such value cannot be a RECORD, which needs at least one field.
func (r *Reader) HasTyped(v *Value, depth int) bool {
	if kinds := v.Kinds() & Typed; kinds != 1<<Entity || depth <= 1 {
		return kinds != 0
	}
	if elements := r.Elements(v); elements != nil {
		for i := range elements {
			if elements[i].Kind == Entity && r.HasTyped(&elements[i], depth) {
				return true
			}
		}
		return false
	}
	members := r.Members(v)
	for i := range members {
		if r.HasTyped(&members[i], depth-1) {
			return true
		}
	}
	return false
}

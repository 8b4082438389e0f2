package datastore

import (
	"fmt"
	"strings"

	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
)

// ComputeStatistics writes a generation of the __Stat_*__ kinds for every
// database, and of __Stat_Ns_*__ for those that use namespaces. Until the first
// call there are none. Earlier generations stay, with their older timestamp.
func (s *Server) ComputeStatistics() {
	st := s.store
	st.mu.Lock()
	defer st.mu.Unlock()
	now := st.tick()

	namespaced := map[database]bool{}
	for p := range st.partitions {
		namespaced[p.database] = namespaced[p.database] || p.namespace != ""
	}
	all := map[statistic]tally{}
	for p, tables := range st.partitions {
		for kind, t := range tables {
			if isReserved(kind) {
				continue
			}
			for sub, n := range tallyKind(kind, t, now) {
				whole := statistic{partition{database: p.database}, "__Stat_" + sub.group + "__", sub}
				all[whole] = all[whole].plus(n)
				if namespaced[p.database] {
					twin := statistic{p, "__Stat_Ns_" + sub.group + "__", sub}
					all[twin] = all[twin].plus(n)
				}
				if sub.group == totalGroup {
					whole.kind, whole.subject = "__Stat_Namespace__", subject{group: namespaceGroup, namespace: p.namespace}
					all[whole] = all[whole].plus(n)
				}
			}
		}
	}
	for stat, n := range all {
		st.writeStatistic(stat, n, now)
	}
}

const (
	totalGroup     = "Total"
	namespaceGroup = "Namespace"
)

// A subject is what a statistic is about. Fields that its group lacks are empty.
type subject struct{ group, kindName, propertyName, propertyType, namespace string }

type statistic struct {
	partition partition
	kind      string
	subject   subject
}

type tally struct{ count, bytes int }

func (t tally) plus(o tally) tally { return tally{t.count + o.count, t.bytes + o.bytes} }

func tallyKind(kind string, t *table, at micros) map[subject]tally {
	tallies := map[subject]tally{}
	count := func(bytes int, subjects ...subject) {
		for _, sub := range subjects {
			tallies[sub] = tallies[sub].plus(tally{1, bytes})
		}
	}
	for h := range t.scan(everything, at) {
		e := decodeStored(h.entity, new(pb.Entity))
		size := keySize(e.Key) + 32
		for name, property := range e.Properties {
			values := []*pb.Value{property}
			if array := property.GetArrayValue(); array != nil {
				values = array.Values
			}
			size += len(name) + 1
			for _, v := range values {
				var in inspection
				_ = in.value(v, false, 0) // stored values pass; this only measures
				size += in.size
				typeName := statisticsType(v)
				count(len(name)+1+in.size,
					subject{group: "PropertyType", propertyType: typeName},
					subject{group: "PropertyType_Kind", propertyType: typeName, kindName: kind},
					subject{group: "PropertyName_Kind", propertyName: name, kindName: kind},
					subject{group: "PropertyType_PropertyName_Kind", propertyType: typeName, propertyName: name, kindName: kind})
			}
		}
		rootedness := "Kind_IsRootEntity"
		if len(e.Key.Path) > 1 {
			rootedness = "Kind_NotRootEntity"
		}
		count(size, subject{group: totalGroup}, subject{group: "Kind", kindName: kind}, subject{group: rootedness, kindName: kind})
	}
	return tallies
}

var typeByMeaning = map[int32]string{
	1: "Category", 2: "Link", 8: "Email", 10: "IM", 11: "PhoneNumber", 12: "PostalAddress",
	13: "Rating", 15: "Text", 16: "ShortBlob", 17: "BlobKey", 20: "User",
}

func statisticsType(v *pb.Value) string {
	if name, ok := typeByMeaning[v.Meaning]; ok {
		return name
	}
	switch v.ValueType.(type) {
	case *pb.Value_BooleanValue:
		return "Boolean"
	case *pb.Value_IntegerValue:
		return "Integer"
	case *pb.Value_DoubleValue:
		return "Float"
	case *pb.Value_TimestampValue:
		return "Date/Time"
	case *pb.Value_KeyValue:
		return "Key"
	case *pb.Value_GeoPointValue:
		return "GeoPt"
	case *pb.Value_StringValue:
		if v.ExcludeFromIndexes {
			return "Text"
		}
		return "String"
	case *pb.Value_BlobValue:
		if v.ExcludeFromIndexes {
			return "Blob"
		}
		return "ShortBlob"
	case *pb.Value_EntityValue:
		return "EmbeddedEntity" // the documented list has no name for these, so readers must expect unknown ones
	}
	return "NULL"
}

// writeStatistic stores a statistic under its usual key. The previous generation moves to a key that ends in its time.
func (s *store) writeStatistic(stat statistic, n tally, now micros) {
	put := func(element *pb.Key_PathElement, properties map[string]*pb.Value) {
		key := &pb.Key{PartitionId: stat.partition.proto(), Path: []*pb.Key_PathElement{element}}
		s.write(stat.partition.address(key.Path), revision{storedForm(key, &pb.Entity{Properties: properties}), now, now})
	}
	properties := map[string]*pb.Value{
		"count":        integerValue(int64(n.count)),
		"bytes":        integerValue(int64(n.bytes)),
		"entity_bytes": integerValue(int64(n.bytes)),
		"timestamp":    {ValueType: &pb.Value_TimestampValue{TimestampValue: now.proto()}},
	}
	sub := stat.subject
	var parts []string
	for _, field := range [][2]string{{"property_type", sub.propertyType}, {"property_name", sub.propertyName}, {"kind_name", sub.kindName}} {
		if field[1] != "" {
			properties[field[0]], parts = stringValue(field[1]), append(parts, field[1])
		}
	}
	element := named(stat.kind, strings.Join(parts, "_"))
	switch sub.group {
	case totalGroup:
		element = named(stat.kind, "total_entity_usage")
	case namespaceGroup:
		properties["subject_namespace"] = stringValue(sub.namespace)
		if element = named(stat.kind, sub.namespace); sub.namespace == "" {
			element = numbered(stat.kind, 1)
		}
	}
	if old := s.get(stat.partition.address([]*pb.Key_PathElement{element}), now); old.exists() {
		put(named(stat.kind, fmt.Sprintf("%s@%d", element.GetName(), old.updated)), old.result().Entity.Properties)
	}
	put(element, properties)
}

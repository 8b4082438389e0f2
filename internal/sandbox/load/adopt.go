package load

import pb "cloud.google.com/go/datastore/apiv1/datastorepb"

const meaningUser = 20

// An adoption rewrites an exported entity's keys, so that those in the export's own
// project and database point into the project and database that the sandbox reads.
type adoption struct{ fromProject, fromDatabase, toProject, toDatabase string }

func adopt(e *pb.Entity, project, database string) {
	from := e.Key.GetPartitionId()
	adoption{from.GetProjectId(), from.GetDatabaseId(), project, database}.entity(e)
}

func (a adoption) entity(e *pb.Entity) {
	a.key(e.Key)
	for _, v := range e.Properties {
		a.value(v)
	}
}

func (a adoption) value(v *pb.Value) {
	switch x := v.ValueType.(type) {
	case *pb.Value_KeyValue:
		a.key(x.KeyValue)
	case *pb.Value_ArrayValue:
		for _, element := range x.ArrayValue.Values {
			a.value(element)
		}
	case *pb.Value_EntityValue:
		if v.Meaning == meaningUser {
			delete(x.EntityValue.Properties, "nickname") // The decoder keeps it, but the v1 API does not show it.
		}
		a.entity(x.EntityValue)
	}
}

func (a adoption) key(k *pb.Key) {
	switch p := k.GetPartitionId(); {
	case p == nil || p.ProjectId != a.fromProject:
	case p.DatabaseId == a.fromDatabase:
		p.ProjectId, p.DatabaseId = a.toProject, a.toDatabase
	case p.DatabaseId != "": // a key into the default database keeps its project, or it would look like a key into the loaded data
		p.ProjectId = a.toProject
	}
}

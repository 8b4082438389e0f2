package load

import pb "cloud.google.com/go/datastore/apiv1/datastorepb"

const meaningUser = 20

// eachValue visits the values of an entity at every depth, including those in arrays and embedded entities.
func eachValue(e *pb.Entity, visit func(*pb.Value)) {
	var walk func(v *pb.Value)
	walk = func(v *pb.Value) {
		visit(v)
		for _, element := range v.GetArrayValue().GetValues() {
			walk(element)
		}
		eachValue(v.GetEntityValue(), visit)
	}
	for _, v := range e.GetProperties() {
		walk(v)
	}
}

// eachPartition visits the partition of an entity's key, and of every key among its values.
func eachPartition(e *pb.Entity, visit func(*pb.PartitionId)) {
	visitKey := func(key *pb.Key) {
		if p := key.GetPartitionId(); p != nil {
			visit(p)
		}
	}
	visitKey(e.GetKey())
	eachValue(e, func(v *pb.Value) {
		visitKey(v.GetKeyValue())
		visitKey(v.GetEntityValue().GetKey())
	})
}

// moveToProject rewrites an entity's keys that are in its own project, if it names one. They keep their databases.
func moveToProject(e *pb.Entity, project string) {
	from := e.Key.GetPartitionId().GetProjectId()
	if from == "" {
		return
	}
	eachPartition(e, func(p *pb.PartitionId) {
		if p.ProjectId == from {
			p.ProjectId = project
		}
	})
}

// adopt rewrites an exported entity's keys, so that those in the export's own
// project and database point into the project and database that the sandbox reads.
func adopt(e *pb.Entity, project, database string) {
	fromProject, fromDatabase := e.Key.GetPartitionId().GetProjectId(), e.Key.GetPartitionId().GetDatabaseId()
	eachPartition(e, func(p *pb.PartitionId) {
		switch {
		case p.ProjectId != fromProject:
		case p.DatabaseId == fromDatabase:
			p.ProjectId, p.DatabaseId = project, database
		case p.DatabaseId != "": // a key into the default database keeps its project, or it would look like a key into the loaded data
			p.ProjectId = project
		}
	})
}

// dropNicknames removes the nickname from user values. An export has it, but the v1 API does not show it.
func dropNicknames(e *pb.Entity) {
	eachValue(e, func(v *pb.Value) {
		if v.GetMeaning() == meaningUser {
			delete(v.GetEntityValue().GetProperties(), "nickname")
		}
	})
}

package preflight

import (
	"context"
	"fmt"
)

const hashKeyCheck = "hash key"

// findHashKey checks that HASH_KEY is set if any table needs it.
func (c Checker) findHashKey(ctx context.Context) Check {
	if len(c.Config.HashKey.Bytes()) > 0 {
		return Passed(hashKeyCheck)
	}
	tables, err := c.HashingTables(ctx)
	if err != nil || len(tables) == 0 {
		return judge(hashKeyCheck, err, remedies{api: datastoreAPI, project: c.Config.Project})
	}
	named := tables[0].String()
	if len(tables) > 1 {
		named += fmt.Sprintf(" and %d more", len(tables)-1)
	}
	return Failed(hashKeyCheck, "HASH_KEY is not set, and no run can succeed without it on the tables that have hash: "+named,
		"Set it to the key that their values were hashed with; make deploy does.")
}

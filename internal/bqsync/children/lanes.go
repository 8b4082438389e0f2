package children

import (
	"fmt"
	"slices"

	"github.com/kindsync/kindsync/internal/bqsync/runstate"
)

// mostSmallPerLane keeps a parent's calls to BigQuery's API well below its limit of 100 a second for each method.
const mostSmallPerLane = 4

// roundsInPass is how often one pass starts children: first those that should be running, and then those that take the lanes of any that have ended.
const roundsInPass = 2

// SmallPerLane returns how many small children share one of a parent's lanes. Each still gets a worker of its own.
func SmallPerLane(parent *runstate.Run, lanes int) int {
	return max(1, min(mostSmallPerLane, parent.Work.Parallelism/lanes))
}

// active returns the indexes of the children that should be running: as many of the first unfinished
// ones as fit in the lanes. Every worker computes the same list, and a child stays in it until it ends.
func active(parent *runstate.Run, lanes int) (indexes []int) {
	perLane := SmallPerLane(parent, lanes)
	room := lanes * perLane
	for i, child := range parent.Children {
		switch {
		case child.State.Ended():
			continue
		case parent.Work.SmallTables[child.Table]:
			room--
		default:
			room -= perLane
		}
		if room < 0 {
			break
		}
		indexes = append(indexes, i)
	}
	return indexes
}

// mayHaveStarted returns the indexes of the unfinished children that may have a run, because a pass can start children that it never records.
func mayHaveStarted(parent *runstate.Run, lanes int) (indexes []int) {
	most := roundsInPass * lanes * SmallPerLane(parent, lanes)
	for i, child := range parent.Children {
		if !child.State.Ended() && len(indexes) < most {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// progressOf returns text that changes whenever a parent records the start or the end of a child.
func progressOf(parent *runstate.Run) string {
	var started, ended int
	for _, child := range parent.Children {
		if child.Run != "" {
			started++
		}
		if child.State.Ended() {
			ended++
		}
	}
	return fmt.Sprintf("%d started, %d ended", started, ended)
}

// WakeSuffix returns the suffix of the task that tells a parent of a child's end, or false if no task is needed.
//
// Children that end close together get the same suffix, so Cloud Tasks delivers one task for them all. None is missed,
// because that task finds an end to record, which changes the suffix, and then looks at the other children again.
// For the same reason, a child needs no task before its start is recorded.
func WakeSuffix(parent *runstate.Run, childID string) (suffix string, needed bool) {
	if parent.Phase == runstate.Cleanup {
		return childID, true // the parent was cancelled, and records nothing until its last child has ended
	}
	return progressOf(parent), slices.ContainsFunc(parent.Children, func(child runstate.ChildRun) bool {
		return child.Run == childID && !child.State.Ended()
	})
}

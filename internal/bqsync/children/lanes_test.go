package children

import (
	"fmt"
	"slices"
	"testing"

	"github.com/kindsync/kindsync/internal/bqsync/runstate"
)

// parentOf takes a letter for each child: s is small, L is large, and a dot has ended.
func parentOf(children string, parallelism int) *runstate.Run {
	parent := &runstate.Run{ID: runstate.NewRunID(), Work: runstate.Work{Parallelism: parallelism, SmallTables: map[string]bool{}}}
	for i, letter := range children {
		child := runstate.ChildRun{Kind: fmt.Sprint("K", i), Table: fmt.Sprint("K", i), State: runstate.Queued}
		if parent.Work.SmallTables[child.Table] = letter == 's'; letter == '.' {
			child.State = runstate.Done
		}
		parent.Children = append(parent.Children, child)
	}
	return parent
}

func TestActive(t *testing.T) {
	for _, tc := range []struct {
		name               string
		children           string
		parallelism, lanes int
		want               []int
	}{
		{"a large child takes a lane", "LLL", 8, 2, []int{0, 1}},
		{"those that have ended take none", ".L.LL", 8, 2, []int{1, 3}},
		{"four small children share a lane", "Lsssss", 8, 2, []int{0, 1, 2, 3, 4}},
		{"no more share it than it has workers", "sssss", 4, 2, []int{0, 1, 2, 3}},
		{"more workers do not let more share it", "sssss", 64, 1, []int{0, 1, 2, 3}},
		{"one worker means one at a time", "ss", 1, 1, []int{0}},
		{"a small child does not overtake a large one", "sLLs", 8, 2, []int{0, 1}},
		{"an erase has lanes and no parallelism", "LLL", 0, 2, []int{0, 1}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if got := active(parentOf(tc.children, tc.parallelism), tc.lanes); !slices.Equal(got, tc.want) {
				t.Errorf("got %v, want %v", got, tc.want)
			}
		})
	}
}

func TestOnlyUnrecordedEndsShareATask(t *testing.T) {
	parent := parentOf(".sss", 16)
	suffix := func(child int) string { return WakeSuffix(parent, runstate.ChildID(parent.ID, parent.Children[child])) }
	shared := suffix(1)
	if suffix(2) != shared {
		t.Errorf("two children that end together have suffixes %q and %q", shared, suffix(2))
	}
	if suffix(0) == shared {
		t.Error("a child whose end is recorded uses up the shared suffix")
	}
	parent.Children[1].State = runstate.Done
	if suffix(2) == shared {
		t.Error("a child that ends later gets a suffix that Cloud Tasks has already seen")
	}
}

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

func TestOnlyUnrecordedEndsWakeAParent(t *testing.T) {
	parent := parentOf(".sss", 16)
	for i, id := range []string{"recorded", "first", "second"} {
		parent.Children[i].Run = id
	}
	for id, want := range map[string]bool{"recorded": false, "first": true, "second": true, "not known to have started": false} {
		if _, needed := WakeSuffix(parent, id); needed != want {
			t.Errorf("child %q: needed is %v, want %v", id, needed, want)
		}
	}
	before, _ := WakeSuffix(parent, "second")
	parent.Children[1].State = runstate.Done
	if after, _ := WakeSuffix(parent, "second"); after == before {
		t.Error("a child that ends later gets a suffix that Cloud Tasks has already seen")
	}
}

package report

import (
	"strings"
	"testing"

	"github.com/kindsync/kindsync/internal/apiclient"
)

func TestKindsThatShareAnErrorShareItsLines(t *testing.T) {
	var out strings.Builder
	Printer{W: &out}.kindErrors([]apiclient.ChildRun{
		{Table: "A", Error: &apiclient.Problem{Message: "no reads are left", Remedy: "Allow more."}},
		{Table: "B"},
		{Table: "C", Error: &apiclient.Problem{Message: "access is denied"}},
		{Table: "D", Error: &apiclient.Problem{Message: "no reads are left", Remedy: "Allow more."}},
	})
	if want := "A, D: no reads are left\n  Allow more.\nC: access is denied\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

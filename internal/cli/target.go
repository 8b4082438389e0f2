package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"github.com/kindsync/kindsync/internal/apiclient"
)

const (
	defaultFile      = "kindsync.yaml"
	urlVariable      = "KINDSYNC_URL"
	operatorVariable = "KINDSYNC_OPERATOR"
)

// A target is the flags that say which service and which dataset a command is for.
type target struct {
	url, operator, path, project, dataset string

	file []byte // once it has been read
}

func (t *target) addFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	textFlag(flags, &t.url, "url", "", "the service's `ADDRESS` (default $"+urlVariable+")")
	textFlag(flags, &t.operator, "operator", "", "the `ACCOUNT` to call as (default $"+operatorVariable+", else SERVICE-operator@PROJECT...)")
	textFlag(flags, &t.path, "file", "f", "the settings `FILE`, or - for the standard input (default "+defaultFile+")")
	textFlag(flags, &t.project, "project", "", "the destination's `PROJECT`, in place of the file's")
	textFlag(flags, &t.dataset, "dataset", "", "the destination's `DATASET`, in place of the file's")
	_ = root.MarkPersistentFlagFilename("file", "yaml", "yml", "json") // the flag exists
}

func (t *target) fileName() string { return cmp.Or(t.path, defaultFile) }

func (s *session) readFile() (_ []byte, err error) {
	t := &s.target
	switch {
	case t.file != nil:
	case t.path == "-":
		t.file, err = io.ReadAll(s.Stdin)
	default:
		t.file, err = os.ReadFile(t.fileName())
	}
	return t.file, err
}

// datasetIn reads only the project and the dataset from a settings file. The service validates the rest.
func datasetIn(file []byte) (apiclient.Dataset, error) {
	var top struct{ Project, Dataset string }
	err := yaml.Unmarshal(file, &top)
	return apiclient.Dataset{Project: top.Project, ID: top.Dataset}, err
}

// namedDataset returns as much of the destination as the flags and the file give.
func (s *session) namedDataset() (apiclient.Dataset, error) {
	t := &s.target
	flags := apiclient.Dataset{Project: t.project, ID: t.dataset}
	complete := t.project != "" && t.dataset != ""
	if complete && (t.path == "" || t.path == "-") {
		return flags, nil
	}
	file, err := s.readFile()
	if errors.Is(err, fs.ErrNotExist) && t.path == "" {
		return flags, nil
	} else if err != nil || complete { // a file that -f names must exist, even if the flags replace all that it says
		return flags, err
	}
	written, err := datasetIn(file)
	if err != nil {
		return flags, failf(Refused, "Correct the file, or give --project and --dataset.",
			"cannot read the project and the dataset from %s: %s", t.fileName(), oneLine(err.Error()))
	}
	return apiclient.Dataset{Project: cmp.Or(t.project, written.Project), ID: cmp.Or(t.dataset, written.ID)}, nil
}

// dataset returns the destination, or an error if the project or the dataset is not named.
func (s *session) dataset() (apiclient.Dataset, error) {
	d, err := s.namedDataset()
	if err == nil && (d.Project == "" || d.ID == "") {
		lacking := "dataset"
		if d.Project == "" {
			lacking = "project"
		}
		return d, failf(Refused, fmt.Sprintf("Give --project and --dataset, or write project and dataset in %s.", s.target.fileName()), "no %s is named", lacking)
	}
	return d, err
}

func (s *session) connect() (*apiclient.Client, error) {
	text := cmp.Or(s.target.url, s.Getenv(urlVariable))
	if text == "" {
		return nil, failf(Refused, "Set "+urlVariable+", or give --url. `make deploy` and the sandbox print the address.", "the service's address is not set")
	}
	address, err := apiclient.ParseAddress(text)
	if err != nil {
		return nil, failf(Refused, "Correct --url or "+urlVariable+".", "%v", err)
	}
	operator := cmp.Or(s.target.operator, s.Getenv(operatorVariable))
	if operator == "" && !address.IsLoopback() {
		d, err := s.namedDataset()
		if err != nil {
			return nil, err
		}
		if d.Project == "" {
			return nil, failf(Refused, "Give --project, or name the account with --operator or "+operatorVariable+".", "no project is named, so the operator account is not known")
		}
		operator = address.Operator(d.Project)
	}
	return apiclient.New(address, apiclient.Options{Operator: operator, SignIn: s.SignIn, Transport: s.Transport,
		Retrying: func(err error) { s.progress.Note("Trying again: %v", err) }})
}

// connectTo is connect for a command that works on one dataset.
func (s *session) connectTo() (*apiclient.Client, apiclient.Dataset, error) {
	dataset, err := s.dataset()
	if err != nil {
		return nil, dataset, err
	}
	client, err := s.connect()
	return client, dataset, err
}

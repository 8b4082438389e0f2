package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/kindsync/kindsync/internal/config"
)

const (
	defaultPort = "8080"
	eventsPath  = "/events/datastore"
)

// options holds the flags of the command line.
type options struct {
	files        []dataFile
	exports      []string
	sample       int // entities to take of each exported kind; 0 means all
	topics       []config.Topic
	config       string
	port         string // "" if -port was not given
	backendsOnly bool
	events       bool
	eventsURL    string
	demo         bool
	version      bool
}

func parseOptions(args []string) (options, error) {
	var o options
	flags := flag.NewFlagSet("sandbox", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.Func("load", "given `Kind=FILE`, load the JSON array or JSON Lines in FILE as entities of that kind, with IDs from 1; may be repeated", o.addRecords)
	flags.Func("load-entities", "load `FILE`, which holds entities in Datastore's REST JSON form; may be repeated", o.addEntities)
	flags.Func("load-export", "load every entity of the managed export below the folder `DIR`; may be repeated", o.addExport)
	flags.Func("sample", "with -load-export, take at most `N` entities of each kind", o.setSample)
	flags.Func("topic", "create the Pub/Sub topic `ID`, so that a sync can use notify=ID, and print its messages; may be repeated", o.addTopic)
	flags.StringVar(&o.config, "config", "", "apply the settings in `FILE` to the loaded data, sync it and show the result, then keep serving")
	flags.StringVar(&o.port, "port", "", "serve on `PORT`, or on a free one if it is 0 (default $PORT, else "+defaultPort+")")
	flags.BoolVar(&o.backendsOnly, "backends-only", false, "start only the stand-ins, and print the environment variables that point cmd/server at them, as one line of JSON")
	flags.BoolVar(&o.events, "events", false, "send each change in Datastore to the service, as Eventarc does")
	flags.Func("events-url", "with -backends-only, send each change in Datastore to the server at `URL`", o.setEventsURL)
	flags.BoolVar(&o.demo, "demo", false, "generate a small shop, sync it and show the result, then keep serving")
	flags.BoolVar(&o.version, "version", false, "print the version and exit")

	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		fmt.Println("Usage: sandbox [flags]\n\nRuns Kindsync beside local stand-ins for Datastore, BigQuery, Cloud Tasks and Pub/Sub.\nAll data is gone when it stops.\n\nFlags:")
		flags.SetOutput(os.Stdout)
		flags.PrintDefaults()
		return o, err
	case err != nil:
		return o, err
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q; a file goes after -load Kind= or -load-entities, and each export after its own -load-export", flags.Arg(0))
	}
	return o, o.check()
}

func (o options) check() error {
	_, badPort := strconv.ParseUint(o.servicePort(), 10, 16)
	switch {
	case o.sample > 0 && len(o.exports) == 0:
		return errors.New("-sample goes with -load-export; other files are loaded whole")
	case o.backendsOnly && o.demo:
		return errors.New("-demo needs the service, which -backends-only leaves out")
	case o.backendsOnly && o.config != "":
		return errors.New("-config needs the service, which -backends-only leaves out")
	case o.backendsOnly && o.events && o.eventsURL == "":
		return errors.New("with -backends-only, -events needs -events-url to say where the server is")
	case o.backendsOnly && o.port != "" && o.port != "0":
		return errors.New("-port is the service's port, and -backends-only starts no service")
	case !o.backendsOnly && o.eventsURL != "":
		return errors.New("-events-url goes with -backends-only; use -events for the sandbox's own service")
	case !o.backendsOnly && badPort != nil:
		return fmt.Errorf("port %q is not a number from 0 to 65535", o.servicePort())
	}
	return nil
}

func (o options) servicePort() string { return cmp.Or(o.port, os.Getenv("PORT"), defaultPort) }

func (o *options) addRecords(value string) error {
	kind, path, _ := strings.Cut(value, "=")
	switch {
	case kind == "" || path == "":
		return errors.New("want Kind=FILE")
	case slices.ContainsFunc(o.files, func(f dataFile) bool { return f.kind == kind }):
		return fmt.Errorf("kind %q is loaded twice, and the second file's IDs would overwrite the first's", kind)
	}
	o.files = append(o.files, dataFile{kind: kind, path: path})
	return nil
}

func (o *options) addEntities(path string) error {
	o.files = append(o.files, dataFile{path: path})
	return nil
}

func (o *options) addExport(path string) error {
	switch {
	case path == "":
		return errors.New("want the folder of an export")
	case strings.HasPrefix(path, "gs://"):
		// An export operation reports the address of its metadata file, but the user has to copy the whole folder.
		if strings.HasSuffix(path, "export_metadata") {
			path = path[:strings.LastIndexByte(path, '/')]
		}
		return fmt.Errorf("the sandbox does not reach Cloud Storage; copy the export with `gcloud storage cp --recursive %s .` and pass the copy",
			shellescape.Quote(strings.TrimRight(path, "/")))
	}
	o.exports = append(o.exports, path)
	return nil
}

func (o *options) setSample(value string) (err error) {
	if o.sample, err = strconv.Atoi(value); err != nil || o.sample < 1 {
		return errors.New("want a whole number from 1; leave -sample out to load everything")
	}
	return nil
}

func (o *options) setEventsURL(value string) error {
	u, err := url.Parse(value)
	if err != nil || u.Scheme != "http" || !config.IsLoopback(u.Hostname()) {
		return errors.New("want a loopback address such as http://127.0.0.1:8080" + eventsPath)
	}
	if u.Path == "" || u.Path == "/" {
		u.Path = eventsPath
	}
	o.eventsURL = u.String()
	return nil
}

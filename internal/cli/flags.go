package cli

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// errEmpty refuses an empty flag. Otherwise an unset shell variable would remove a limit, or select the default file or dataset.
var errEmpty = errors.New("it is empty")

func textFlag(flags *pflag.FlagSet, into *string, name, shorthand, usage string) {
	flags.FuncP(name, shorthand, usage, func(value string) error {
		if *into = value; value == "" {
			return errEmpty
		}
		return nil
	})
}

// parameterFlags collects flags as the parameters of a request. The service validates their values.
type parameterFlags struct {
	flags  *pflag.FlagSet
	values url.Values
}

// ownParameters maps each parameter that --set may not give to the flag or argument that gives it.
var ownParameters = map[string]string{
	"project": "--project", "dataset": "--dataset", "kind": "an argument", "key": "an argument", "wait": "--no-wait", "dryRun": "--dry-run",
}

func newParameterFlags(flags *pflag.FlagSet) parameterFlags {
	p := parameterFlags{flags: flags, values: url.Values{}}
	flags.Func("set", "pass any other parameter of the API as `NAME=VALUE`; may be repeated", func(pair string) error {
		name, value, ok := strings.Cut(pair, "=")
		if !ok || name == "" {
			return errors.New("want NAME=VALUE")
		}
		if instead := ownParameters[name]; instead != "" {
			return fmt.Errorf("use %s in its place", instead)
		}
		return p.add(name, value)
	})
	return p
}

func (p parameterFlags) add(parameter, value string) error {
	if strings.TrimSpace(value) == "" {
		return errEmpty
	}
	p.values.Add(parameter, value)
	return nil
}

// text adds a flag that passes its value on as the parameter.
func (p parameterFlags) text(flag, parameter, usage string) {
	p.flags.Func(flag, usage, func(value string) error { return p.add(parameter, value) })
}

// toggle adds a flag that gives the parameter a fixed value.
func (p parameterFlags) toggle(flag, parameter, value, usage string) {
	p.flags.BoolFunc(flag, usage, func(text string) error {
		on, err := strconv.ParseBool(text)
		if p.values.Del(parameter); on {
			p.values.Set(parameter, value)
		}
		return err
	})
}

// caps adds the flags that limit what a run may read and delete.
func (p parameterFlags) caps() {
	p.text("max-reads", "maxReads", "fail, with the table unchanged, if the run needs more than `N` billed Datastore reads")
	p.text("max-deletes", "maxDeletes", "fail, with the table unchanged, if the run would delete more than `N` rows")
	p.text("discard-kept", "discardKept", "allow the run to remove up to `N` rows that deletes=keep or history holds")
}

// source adds the flags that choose a table and its source.
func (p parameterFlags) source() {
	p.text("namespace", "namespace", "a namespace's `NAME`, (default), or * for all; may be repeated")
	p.text("database", "database", "the source database's `ID`")
	p.text("table", "table", "the table's `NAME`, if it differs from the kind's name")
}

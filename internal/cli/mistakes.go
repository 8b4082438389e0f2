package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kindsync/kindsync/internal/spelling"
)

// This file explains common mistakes in a command line, before anything is sent.

var switchValues = []string{"true", "false", "yes", "no", "on", "off", "0", "1"}

// checkSwitches refuses a line such as `sync Order --rebuild false`, which would otherwise rebuild Order and sync a kind named false.
func checkSwitches(flags *pflag.FlagSet, args []string) error {
	if end := slices.Index(args, "--"); end >= 0 {
		args = args[:end]
	}
	for i := 1; i < len(args); i++ {
		name, isLong := strings.CutPrefix(args[i-1], "--")
		if flag := flags.Lookup(name); isLong && flag != nil && flag.NoOptDefVal != "" && slices.Contains(switchValues, strings.ToLower(args[i])) {
			return failf(Refused, fmt.Sprintf("Write --%s alone to turn it on, or --%[1]s=false to turn it off. If %q is an argument, put it before the flag.", name, args[i]),
				"--%s takes no separate value, but %q follows it", name, args[i])
		}
	}
	return nil
}

func explainFlagError(command *cobra.Command, err error) error {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok && errors.Is(err, strconv.ErrSyntax) {
		return fmt.Errorf("--%s is true or false, and not %q", invalid.GetFlag().Name, invalid.GetValue())
	}
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok || unknown.GetSpecifiedShortnames() != "" {
		return err
	}
	var names []string
	command.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, "--"+flag.Name) })
	hint := spelling.DidYouMean("--"+unknown.GetSpecifiedName(), names)
	if hint == "" && command.Flags().Lookup("set") != nil {
		hint = "; to pass a setting, write --set NAME=VALUE"
	}
	return fmt.Errorf("%w%s", err, hint)
}

func refuseUnknownCommand(root *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var names []string
	for _, command := range root.Commands() {
		names = append(names, command.Name())
	}
	return fmt.Errorf("unknown command %q%s", args[0], spelling.DidYouMean(args[0], names))
}

// checkKinds refuses an empty kind, which usually comes from an unset shell variable, and a table for every kind.
func checkKinds(kinds []string, table string) error {
	switch {
	case slices.Contains(kinds, ""):
		return errors.New("one of the kinds is empty")
	case table != "" && (len(kinds) == 0 || slices.Contains(kinds, everyKind)):
		return errors.New("--table needs the name of a kind as an argument")
	}
	return nil
}

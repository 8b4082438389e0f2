package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kindsync/kindsync/internal/plural"
	"github.com/kindsync/kindsync/internal/spelling"
)

// This file refuses command lines that would parse as something other than what was meant, and explains those that do not parse.

// checkLine returns the command that a line is for, and the first mistake that can be seen before the line is parsed.
func checkLine(root *cobra.Command, args []string) (*cobra.Command, error) {
	if len(args) > 0 && strings.HasPrefix(args[0], cobra.ShellCompRequestCmd) {
		return root, nil // a shell is asking about a line that is still being typed
	}
	// Until these two flags exist, cobra takes the word after them for their value.
	root.InitDefaultHelpFlag()
	root.InitDefaultVersionFlag()
	command, rest, err := root.Find(args)
	if err != nil {
		var name string
		if _, notAboutCommand := fmt.Sscanf(err.Error(), "unknown command %q", &name); notAboutCommand != nil {
			return root, err
		}
		return root, cmp.Or(switchBeforeCommand(root, args), unknownCommand(root, name))
	}
	if end := slices.Index(rest, "--"); end >= 0 {
		rest = rest[:end]
	}
	for i, arg := range rest {
		var next string
		if i+1 < len(rest) {
			next = rest[i+1]
		}
		if err := checkFlag(command, arg, next); err != nil {
			return command, err
		}
	}
	return command, nil
}

// switchBeforeCommand explains a line such as "--full sync Order", in which cobra takes the command for the flag's value.
func switchBeforeCommand(root *cobra.Command, args []string) error {
	for _, command := range root.Commands() {
		at := slices.Index(args, command.Name())
		if at < 1 {
			continue
		}
		if name, isFlag := strings.CutPrefix(args[at-1], "--"); isFlag && !strings.Contains(name, "=") && root.Flag(name) == nil {
			return fmt.Errorf("unknown flag: --%s%s", name, hintForFlag(root, name))
		}
	}
	return nil
}

var switchValues = []string{"true", "false", "yes", "no", "on", "off", "0", "1"}

// checkFlag looks at one word of a command line, and at the word after it.
func checkFlag(command *cobra.Command, arg, next string) error {
	name, _, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
	flag := cmp.Or(command.Flag(name), shorthandFlag(command, arg))
	switch {
	case flag == nil || !strings.HasPrefix(arg, "-"):
		return nil
	case name == flag.Name && !strings.HasPrefix(arg, "--"): // -full would be read as -f ull
		return fmt.Errorf("%s needs two dashes: write -%[1]s", arg)
	case hasValue:
		return nil
	case flag.NoOptDefVal == "" && strings.HasPrefix(next, "--"): // an unset shell variable would turn --dry-run into the value
		return fmt.Errorf("%s needs a value, but %s follows it", arg, next)
	case flag.NoOptDefVal != "" && slices.Contains(switchValues, strings.ToLower(next)): // it would turn the flag on, and name a kind
		return failf(Refused, fmt.Sprintf("Write %s alone to turn it on, or %[1]s=false to turn it off. If %q is an argument, put it before the flag.", arg, next),
			"%s takes no separate value, but %q follows it", arg, next)
	}
	return nil
}

func shorthandFlag(command *cobra.Command, arg string) *pflag.Flag {
	if len(arg) != len("-f") {
		return nil
	}
	return command.Root().PersistentFlags().ShorthandLookup(arg[1:])
}

func explainFlagError(command *cobra.Command, err error) error {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok && errors.Is(err, strconv.ErrSyntax) {
		return fmt.Errorf("--%s is true or false, and not %q", invalid.GetFlag().Name, invalid.GetValue())
	}
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok || unknown.GetSpecifiedShortnames() != "" {
		return err
	}
	return fmt.Errorf("%w%s", err, hintForFlag(command, unknown.GetSpecifiedName()))
}

// hintForFlag returns a clause about a flag that the command does not have, or "".
func hintForFlag(command *cobra.Command, name string) string {
	var owners, names []string
	for _, other := range command.Root().Commands() {
		if other.Flag(name) != nil {
			owners = append(owners, other.Name())
		}
	}
	if len(owners) > 0 {
		return "; it goes after the command " + plural.Or(owners)
	}
	command.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	if meant := spelling.Within(min(2, len(name)/3), name, names); meant != "" {
		return "; did you mean --" + meant + "?"
	}
	if command.Flag("set") != nil {
		return "; if it is a setting, write --set NAME=VALUE"
	}
	return ""
}

// refuseUnknownTopics makes cobra's own commands fail on a misspelt argument, where they would print help and succeed.
func refuseUnknownTopics(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, command := range root.Commands() {
		switch command.Name() {
		case "help":
			command.Args = func(_ *cobra.Command, topics []string) error { _, err := checkLine(root, topics); return err }
		case "completion":
			command.Args = cobra.ArbitraryArgs
			command.RunE = func(_ *cobra.Command, shells []string) error {
				if len(shells) == 0 {
					return errors.New("name a shell, such as bash")
				}
				return unknownCommand(command, shells[0])
			}
		}
	}
}

func unknownCommand(parent *cobra.Command, name string) error {
	var names []string
	for _, command := range parent.Commands() {
		names = append(names, command.Name())
	}
	return fmt.Errorf("unknown command %q%s", name, spelling.DidYouMean(name, names))
}

// atLeastOne returns a check that a command has arguments. what says what one is.
func atLeastOne(what string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			return errors.New("name at least one " + what)
		}
		return nil
	}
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

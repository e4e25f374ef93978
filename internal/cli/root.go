package cli

import (
	"errors"
	"fmt"
	"runtime"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/observe/build"
)

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:  "delayd",
		Long: "delayd parks messages in Redis, and sends each to RocketMQ or a webhook when it is due.",
		Example: `  delayd dev                             # try it: everything in memory
  delayd send orders hello --delay 5s    # in another terminal
  delayd serve --redis redis://127.0.0.1:6379 --rocketmq 127.0.0.1:9876`,
		Version:       readBuild().String(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(command *cobra.Command, _ []string) error {
			err := a.env.Apply(command.Flags())
			a.parsed = err == nil
			return err
		},
	}
	root.SetArgs(a.Args[1:])
	root.SetOut(a.Stdout)
	root.SetErr(a.Stderr)
	root.SetFlagErrorFunc(flagError)
	root.SetVersionTemplate("{{.Version}}\n")

	addGroup(root, "Run a node:", a.devCommand(), a.serveCommand(), a.mirrorCommand())
	addGroup(root, "Work with messages:", a.sendCommand(), a.getCommand(), a.cancelCommand(), a.rescheduleCommand())
	addGroup(root, "Repeat a message:", a.scheduleCommand())
	addGroup(root, "See what is going on:", a.listCommand(), a.statsCommand(), a.deadCommand(), a.tailCommand(), a.groupCommand(), a.explainCommand())
	addGroup(root, "Hold a topic back:", a.topicCommand())
	addGroup(root, "Back up and restore:", a.exportCommand(), a.importCommand())
	addGroup(root, "Check a deployment:", a.doctorCommand(), a.healthCommand(), a.benchCommand())
	root.AddCommand(a.versionCommand())
	addBuiltins(root)
	walk(root, documentFlags)
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
		root.AddCommand(command)
	}
}

// addBuiltins adds cobra's own commands, which would otherwise take wrong usage for success.
func addBuiltins(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, command := range root.Commands() {
		switch command.Name() {
		case "help":
			command.Args = func(_ *cobra.Command, args []string) error {
				_, _, err := root.Find(args)
				return err
			}
		case "completion":
			command.Short = "Print a script that completes commands in a shell"
			command.Example = "  source <(delayd completion bash)"
			withSubcommands(command)
		}
	}
}

// withSubcommands makes a command one that only groups others. To run it alone is wrong usage.
func withSubcommands(parent *cobra.Command, children ...*cobra.Command) *cobra.Command {
	parent.AddCommand(children...)
	parent.Args = func(_ *cobra.Command, args []string) error {
		var names []string
		for _, child := range parent.Commands() {
			names = append(names, child.Name())
		}
		if len(args) > 0 {
			return fmt.Errorf("%s has no command %q; use one of: %s", parent.Name(), args[0], strings.Join(names, ", "))
		}
		return fmt.Errorf("%s needs a command; use one of: %s", parent.Name(), strings.Join(names, ", "))
	}
	parent.Run = func(*cobra.Command, []string) {} // cobra checks Args only of a command that can run
	return parent
}

func walk(command *cobra.Command, visit func(*cobra.Command)) {
	visit(command)
	for _, child := range command.Commands() {
		walk(child, visit)
	}
}

// unknownVariables lists the DELAYD_* variables that no command has.
func (a *app) unknownVariables(root *cobra.Command) []string {
	var known []string
	walk(root, func(command *cobra.Command) {
		command.Flags().VisitAll(func(flag *pflag.Flag) { known = append(known, setting.Variable(flag)) })
	})
	return a.env.Unknown(known)
}

// documentFlags keeps a command's flags in the order of their declaration, and ends its help with the
// environment variables that can stand for them.
func documentFlags(command *cobra.Command) {
	command.Flags().SortFlags = false
	command.LocalFlags().SortFlags = false
	var example string
	var scoped []string
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if setting.IsScoped(flag) {
			scoped = append(scoped, setting.Variable(flag))
		} else if example == "" {
			example = fmt.Sprintf("\nEach flag has a variable, such as %s for --%s. The flag wins.\n", setting.Variable(flag), flag.Name)
		}
	})
	if len(scoped) > 0 {
		example += "These have the command's name in them, so that no stray one does harm:\n  " + strings.Join(scoped, "\n  ") + "\n"
	}
	if command.HasParent() {
		command.SetUsageTemplate(command.Root().UsageTemplate() + example)
	}
}

// arguments checks the number of arguments against their names, of which the
// optional ones are in brackets. It quotes none, since a stray one may be a secret.
func arguments(names ...string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		switch {
		case len(args) < len(names) && !strings.HasPrefix(names[len(args)], "["):
			return fmt.Errorf("%s is missing; the form is: %s", names[len(args)], command.UseLine())
		case len(args) > len(names) && len(names) == 0:
			return fmt.Errorf("%s takes only flags, and each value goes after its flag's name", command.Name())
		case len(args) > len(names):
			return fmt.Errorf("too many arguments; put text with spaces in quotes. The form is: %s", command.UseLine())
		}
		return nil
	}
}

// flagError rewords pflag's errors, which quote whole arguments and so could show a secret.
func flagError(command *cobra.Command, err error) error {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return fmt.Errorf("--%s: %w", invalid.GetFlag().Name, setting.ValueError(invalid.GetFlag(), invalid.Unwrap()))
	}
	if _, ok := errors.AsType[*pflag.InvalidSyntaxError](err); ok {
		return errors.New("a flag is malformed; write it as --name VALUE")
	}
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	name, dashes := unknown.GetSpecifiedName(), "--"
	if short := unknown.GetSpecifiedShortnames(); short != "" {
		name, dashes = short, "-"
	}
	name = name[:strings.IndexAny(name+"=", "= ")]
	switch closest := setting.Closest(name, command.Flags()); {
	case closest != "":
		return fmt.Errorf("unknown flag %s%s; did you mean --%s?", dashes, name, closest)
	case command.HasSubCommands():
		return fmt.Errorf("unknown flag %s%s; flags go after the command's name", dashes, name)
	case dashes == "-":
		return fmt.Errorf("unknown flag -%s; put -- before an argument that starts with a dash", unknown.GetSpecifiedName())
	}
	return fmt.Errorf("unknown flag --%s", name)
}

func (a *app) versionCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  delayd version --json",
		Args:    arguments(),
		RunE: func(*cobra.Command, []string) error {
			if asJSON {
				return a.encodeJSON(readBuild())
			}
			return a.printf("%s\n", readBuild())
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

type binary struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func readBuild() binary {
	return binary{Version: build.Version(), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
}

func (b binary) String() string {
	return fmt.Sprintf("delayd %s %s %s", b.Version, b.Go, b.Platform)
}

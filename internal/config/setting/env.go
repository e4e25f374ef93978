package setting

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

const envPrefix = "DELAYD_"

// The annotations that this package keeps on a flag: its variable, if [Scope] named one, and
// where its value came from.
const (
	variableNote = "delayd/variable"
	sourceNote   = "delayd/source"
)

// Env holds the process's variables. An empty one counts as not set, because
// that is what a template or a compose file makes of a missing value.
type Env map[string]string

// ParseEnv reads a list in the form of os.Environ.
func ParseEnv(environ []string) Env {
	env := Env{}
	for _, entry := range environ {
		if name, text, _ := strings.Cut(entry, "="); text != "" {
			env[name] = text
		}
	}
	return env
}

// Variable names the flag's variable: DELAYD_MAX_ATTEMPTS for --max-attempts.
func Variable(flag *pflag.Flag) string {
	if IsScoped(flag) {
		return flag.Annotations[variableNote][0]
	}
	return variableName(flag.Name)
}

func variableName(words string) string {
	return envPrefix + strings.ToUpper(strings.NewReplacer("-", "_", " ", "_").Replace(words))
}

// Scope puts the command's name into the variables of flags that do harm when
// set by accident. A DELAYD_ID left by a consumer's script would make every
// send a duplicate, and a compose file's DELAYD_TAG would tag every message.
func Scope(flags *pflag.FlagSet, command string, names ...string) {
	for _, name := range names {
		annotate(flags.Lookup(name), variableNote, variableName(command+" "+name))
	}
}

// IsScoped reports whether [Scope] named the flag's variable.
func IsScoped(flag *pflag.Flag) bool {
	return flag.Annotations[variableNote] != nil
}

// Source says where the flag's value came from: the flag itself, its variable,
// a line of the file, or "default".
func Source(flag *pflag.Flag) string {
	switch source := flag.Annotations[sourceNote]; {
	case source != nil:
		return source[0]
	case flag.Changed:
		return "--" + flag.Name
	}
	return "default"
}

// Apply sets each flag that is still unset from its variable, and reads the secrets that
// flags refer to. Variables never become flags' defaults, which the help would print.
func (e Env) Apply(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if err == nil {
			err = e.apply(flag)
		}
	})
	return err
}

func (e Env) apply(flag *pflag.Flag) error {
	name := Variable(flag)
	if text, ok := e[name]; ok && !flag.Changed {
		// An env file saved on Windows, or a secret made by echo, leaves a line ending.
		if err := set(flag, strings.TrimRight(text, "\r\n"), name); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return e.resolveFlag(flag)
}

// ApplyFile sets each flag that is still unset from the top level of the file at path. It sets all
// of them even if one fails, so that the file's log-format applies to that error.
func (e Env) ApplyFile(flags *pflag.FlagSet, path string, top Origin) (err error) {
	for name, given := range top.given {
		if flag := flags.Lookup(name); flag != nil && !flag.Changed {
			err = cmp.Or(err, set(flag, given.text, top.Source(path, name)), e.resolveFlag(flag))
		}
	}
	return err
}

// injected matches what Kubernetes and Docker's links set for any service whose
// name starts with "delayd". No flag may have such a variable.
var injected = regexp.MustCompile(`_(SERVICE_HOST|PORT)($|_)`)

// Unknown lists the DELAYD_* variables that are not among the known, and so may be
// misspelt. They are worth a warning but no error, since others set them too.
func (e Env) Unknown(known []string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(e)), func(name string) bool {
		return !strings.HasPrefix(name, envPrefix) || slices.Contains(known, name) || injected.MatchString(name)
	})
}

func set(flag *pflag.Flag, text, source string) error {
	if err := flag.Value.Set(text); err != nil {
		return ValueError(flag, err)
	}
	flag.Changed = true
	annotate(flag, sourceNote, source)
	return nil
}

// ValueError rewords the error of a boolean flag, for which pflag gives strconv's text.
func ValueError(flag *pflag.Flag, err error) error {
	if err != nil && flag.Value.Type() == "bool" {
		return errors.New("it must be true or false")
	}
	return err
}

func annotate(flag *pflag.Flag, key, text string) {
	if flag.Annotations == nil {
		flag.Annotations = map[string][]string{}
	}
	flag.Annotations[key] = []string{text}
}

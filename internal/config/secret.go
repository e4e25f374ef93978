package config

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A secret setting may say where its value is, in the place of the value.
const (
	fromFile     = "file:"
	fromVariable = "env:"
)

func isReference(text string) bool {
	return strings.HasPrefix(text, fromFile) || strings.HasPrefix(text, fromVariable)
}

// MarkSecret keeps the values of these flags from being printed whole, and lets
// each be given as file:PATH or env:NAME, which [Env.Apply] then reads.
func MarkSecret(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		flag := flags.Lookup(name)
		flag.Value = &secretValue{Value: flag.Value}
		flag.Usage += "; or file:PATH or env:NAME"
	}
}

// secretValue holds a reference back from the flag's parser, since only one that isn't overridden must lead somewhere.
type secretValue struct {
	pflag.Value
	reference string
}

func (v *secretValue) Set(text string) error {
	if v.reference = ""; isReference(text) {
		v.reference = text
		return nil
	}
	return v.Value.Set(text)
}

// resolveFlag follows the flag's reference, if it has one.
func (e Env) resolveFlag(flag *pflag.Flag) error {
	if secret, ok := flag.Value.(*secretValue); ok && secret.reference != "" {
		if err := e.resolve(secret.reference, secret.Value); err != nil {
			return fmt.Errorf("%s: %w", Source(flag), err)
		}
	}
	return nil
}

// resolveEntry follows the references among the keys of a section's entry.
func (e Env) resolveEntry(entry origin, keys []key) error {
	for _, k := range keys {
		if given := entry.given[k.name]; k.secret && isReference(given.text) {
			if err := e.resolve(given.text, k.value); err != nil {
				return under(given.line, k.name, err)
			}
		}
	}
	return nil
}

var variableShape = regexp.MustCompile(`^\w{1,200}$`)

// resolve sets the value to what the reference leads to.
func (e Env) resolve(reference string, value pflag.Value) error {
	var secret string
	if path, ok := strings.CutPrefix(reference, fromFile); ok {
		text, err := readText(path)
		if err != nil {
			return fmt.Errorf("can't read the secret: %w", err)
		}
		secret = string(text)
	} else if name := strings.TrimPrefix(reference, fromVariable); variableShape.MatchString(name) {
		secret = e[name]
	} else {
		return errors.New("env: takes a variable's name, with no $ or space, as in env:API_TOKEN")
	}
	switch secret = strings.TrimSpace(secret); {
	case secret == "":
		return fmt.Errorf("%s holds nothing; put the secret there", reference)
	case strings.ContainsAny(secret, "\r\n"):
		return fmt.Errorf("%s has several lines; keep only the secret", reference)
	case strings.ContainsAny(secret, "\x00\ufffd"):
		return fmt.Errorf("%s is not text; save it as UTF-8", reference)
	}
	if err := value.Set(secret); err != nil {
		return fmt.Errorf("in %s: %w", reference, err)
	}
	return nil
}

// readText returns a file as UTF-8 with no byte order mark and no space around it, whichever editor saved it.
func readText(path string) ([]byte, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	return bytes.TrimSpace(data), err
}

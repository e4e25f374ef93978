package setting

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/spf13/pflag"
)

// A secret may be given as a reference, which says where its value is.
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

// secretValue keeps a reference from the flag's parser, to be followed later. So a reference that
// another source overrides may name a file that doesn't exist.
type secretValue struct {
	pflag.Value
	reference string
}

func (v *secretValue) Set(text string) error {
	v.reference = ""
	if isReference(text) {
		v.reference = text
		return nil
	}
	return v.Value.Set(text)
}

// Reference returns the file:PATH or env:NAME that a secret flag was given as, or "".
func Reference(flag *pflag.Flag) string {
	if secret, ok := flag.Value.(*secretValue); ok {
		return secret.reference
	}
	return ""
}

func (e Env) resolveFlag(flag *pflag.Flag) error {
	if secret, ok := flag.Value.(*secretValue); ok && secret.reference != "" {
		if err := e.resolve(secret.reference, secret.Value); err != nil {
			return fmt.Errorf("%s: %w", Source(flag), err)
		}
	}
	return nil
}

// ResolveKeys follows the references among the keys of one of the file's entries.
func (e Env) ResolveKeys(entry Origin, keys []Key) error {
	for _, k := range keys {
		if text := entry.Text(k.Name); k.Secret && isReference(text) {
			if err := e.resolve(text, k.Value); err != nil {
				return Blame(entry.LineOf(k.Name), k.Name, err)
			}
		}
	}
	return nil
}

var variableShape = regexp.MustCompile(`^\w{1,200}$`)

func (e Env) resolve(reference string, value pflag.Value) error {
	var secret string
	if path, ok := strings.CutPrefix(reference, fromFile); ok {
		text, err := ReadText(path)
		if err != nil {
			return fmt.Errorf("can't read the secret: %w", err)
		}
		secret = string(text)
	} else if name := strings.TrimPrefix(reference, fromVariable); variableShape.MatchString(name) {
		secret = e[name]
	} else {
		return errors.New("env: takes a variable's name, with no $ or space, as in env:API_TOKEN")
	}
	secret = strings.TrimSpace(secret)
	switch {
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

const hidden = "(hidden)"

// Printed returns the key's value for printing. A secret is redacted, unless it was written as a
// reference, which is then shown in its place.
func (k Key) Printed(written string) string {
	text := k.Value.String()
	switch {
	case text == "0" && k.Value.Type() == "duration":
		return "0s"
	case k.Secret && isReference(written):
		return written
	case k.Secret && text != "":
		return Redact(text)
	}
	return text
}

// Redact keeps only the scheme and host of a URL, since a secret can stand in
// its user, path or query. Of anything else it keeps nothing.
func Redact(secret string) string {
	host := Host(secret)
	if host == hidden || host == secret {
		return host
	}
	return host + " (the rest is hidden)"
}

// Host returns the scheme and host of a URL that may hold a secret.
func Host(secretURL string) string {
	u, err := url.Parse(secretURL)
	// An unescaped /, ? or # in a password makes its start parse as the host.
	if err != nil || u.Scheme == "" || u.Host == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return hidden
	}
	return u.Scheme + "://" + u.Host
}

package setting

import (
	"net/url"
	"strings"
)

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
	switch host := Host(secret); host {
	case hidden, secret:
		return host
	default:
		return host + " (the rest is hidden)"
	}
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

package setting

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileBytes = 1 << 20

// ReadFile reads a YAML file whose top level may have these keys.
func ReadFile(path string, keys []Key) (top Origin, err error) {
	data, err := readBounded(path)
	if err != nil {
		return top, fmt.Errorf("can't read the config file: %w", err)
	}
	root, err := parseDocument(data)
	if root != nil {
		top, err = ReadKeys(root, root.Line, keys)
	}
	if err != nil {
		return top, fmt.Errorf("%s: %w", path, err)
	}
	return top, nil
}

func readBounded(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s is over the limit of 1 MiB; check the path", path)
	}
	return data, err
}

// ReadText returns a file as UTF-8 with no byte order mark and no space around it, whichever editor saved it.
func ReadText(path string) ([]byte, error) {
	data, err := readBounded(path)
	if err != nil {
		return nil, err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	return bytes.TrimSpace(data), err
}

// Trusting returns a client's TLS settings that trust only the authorities in a PEM file.
func Trusting(path string) (*tls.Config, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no certificate; give a PEM file, with a line -----BEGIN CERTIFICATE-----", path)
	}
	return &tls.Config{RootCAs: roots}, nil
}

// parseDocument returns the file's one mapping, or nil if it has only comments.
// The YAML library itself reads a BOM, UTF-16 and every kind of line ending.
func parseDocument(data []byte) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	var first, second yaml.Node
	if err := decoder.Decode(&first); err != nil {
		return nil, syntaxError(err)
	}
	if err := decoder.Decode(&second); err == nil {
		return nil, fmt.Errorf("line %d: a second YAML document starts here; remove the ---", second.Line)
	} else if err := syntaxError(err); err != nil {
		return nil, err
	}
	switch root := first.Content[0]; {
	case root.Kind == yaml.MappingNode:
		return root, nil
	case root.ShortTag() == "!!null":
		return nil, nil
	default:
		return nil, fmt.Errorf("line %d: this is no setting; write each as `key: value`, with a space after the colon", root.Line)
	}
}

const quoteHint = "YAML gives *, & and ! a meaning at the start of a value, so put it in quotes"

func syntaxError(err error) error {
	cause := strings.TrimPrefix(err.Error(), "yaml: ")
	switch {
	case errors.Is(err, io.EOF):
		return nil
	case strings.Contains(cause, "unknown anchor"): // the library's text quotes the value, which may be a secret
		return errors.New("a value starts with *; " + quoteHint)
	case strings.Contains(cause, "UTF-") || strings.Contains(cause, "control characters"):
		return fmt.Errorf("it is not text (%s); save it as UTF-8", cause)
	case !strings.HasPrefix(cause, "line "): // the library leaves out the number of the first line
		cause = "line 1: " + cause
	}
	return fmt.Errorf("%s; on that line and the one before, check for `key: value` with a plain space, and an indent of spaces only within a section, "+
		"and quote a value that has punctuation", cause)
}

var placeholder = regexp.MustCompile(`\$\{\w+(:?-[^}]*)?\}`)

func valueText(node *yaml.Node, isList bool) (string, error) {
	switch {
	case node.Kind == yaml.AliasNode || node.Anchor != "" || node.Style&yaml.TaggedStyle != 0:
		return "", errors.New(quoteHint)
	case node.Kind == yaml.SequenceNode && isList:
		items := make([]string, len(node.Content))
		for i, item := range node.Content {
			var err error
			if items[i], err = valueText(item, false); err != nil {
				return "", err
			}
		}
		return strings.Join(items, ","), nil
	case node.Kind != yaml.ScalarNode:
		return "", errors.New("it takes a plain value, not a list or keys of its own; put it in quotes if it has brackets")
	case node.ShortTag() == "!!null":
		return "", errors.New("it has no value; give one, or remove the line")
	case placeholder.MatchString(node.Value):
		return "", errors.New("${...} is not expanded here; write the value, or leave the key to a DELAYD_* variable; a secret can be env:NAME")
	}
	return strings.TrimSuffix(node.Value, "\n"), nil // a block scalar (| or >) ends in a newline
}

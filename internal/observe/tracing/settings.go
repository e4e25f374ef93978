package tracing

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// The protocols of OTLP.
const (
	httpProtobuf = "http/protobuf"
	httpJSON     = "http/json"
	grpcProtobuf = "grpc"
)

// defaultSampler follows the submitters' traces, and starts none. The
// standard's own default would give every message a trace, and its cost.
const defaultSampler = "parentbased_always_off"

// maxNumber bounds a count of spans, or a time in milliseconds.
const maxNumber = 10_000_000

// Settings say where spans go. The zero value exports nothing.
type Settings struct {
	endpoint, protocol string
	samplerName        string
	sampler            sdktrace.Sampler
	// startsTraces is set if the sampler can choose a message that has no trace.
	startsTraces bool
	// secrets are the values of the headers for the collector.
	secrets []string
}

// ReadSettings reads the process's OTEL_* variables. The SDK reads some of them again,
// and would pass over a bad value, so all are checked here. An error quotes no endpoint or header.
func ReadSettings(environment map[string]string) (s Settings, err error) {
	env := variables(environment)
	disabled, err := env.choice("OTEL_SDK_DISABLED", "false", "true")
	if err != nil || disabled == "true" {
		return s, err
	}
	exporter, err := env.choice("OTEL_TRACES_EXPORTER", "otlp", "none")
	if err != nil || exporter == "none" || exporter == "" && env.get(env.otlp("ENDPOINT")) == "" {
		return s, err
	}
	if err := cmp.Or(s.readEndpoint(env), s.readHeaders(env), s.readSampler(env), s.checkTLS(env), checkTuning(env)); err != nil {
		return Settings{}, err
	}
	return s, nil
}

func (s *Settings) readEndpoint(env variables) error {
	protocol, err := env.choice(env.otlp("PROTOCOL"), httpProtobuf, httpJSON, grpcProtobuf)
	if err != nil {
		return err
	}
	s.protocol = cmp.Or(protocol, httpProtobuf)
	name, usual := env.otlp("ENDPOINT"), "http://localhost:4318"
	if s.protocol == grpcProtobuf {
		usual = "http://localhost:4317"
	}
	u, err := url.Parse(cmp.Or(env.get(name), usual))
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return fmt.Errorf("%s is not an http or https URL; write it like %s", name, usual)
	case u.User != nil || u.RawQuery != "" || strings.Contains(u.Path+u.Fragment, "@"):
		return fmt.Errorf("%s has a login or a query, which would not be sent; put credentials in %sHEADERS", name, otlpPrefix)
	case s.protocol != grpcProtobuf && name == otlpPrefix+"ENDPOINT":
		u = u.JoinPath("v1/traces")
	}
	s.endpoint = u.String()
	return nil
}

var headerName = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")

func (s *Settings) readHeaders(env variables) error {
	name := env.otlp("HEADERS")
	if env.get(name) == "" {
		return nil
	}
	for i, entry := range strings.Split(env.get(name), ",") {
		key, escaped, found := strings.Cut(entry, "=")
		value, err := url.PathUnescape(escaped)
		if !found || err != nil || !headerName.MatchString(strings.TrimSpace(key)) || strings.ContainsAny(value, "\r\n\x00") {
			return fmt.Errorf("%s: entry %d is not NAME=VALUE; put commas between entries, and percent-encode the values", name, i+1)
		}
		// Of "Bearer TOKEN", a collector may quote the token alone.
		if words := strings.Fields(value); len(words) > 0 {
			s.secrets = append(s.secrets, words[len(words)-1])
		}
	}
	return nil
}

func (s *Settings) readSampler(env variables) error {
	const argument = "OTEL_TRACES_SAMPLER_ARG"
	ratios := map[string]float64{
		"always_on": 1, "always_off": 0, "traceidratio": 1,
		"parentbased_always_on": 1, "parentbased_always_off": 0, "parentbased_traceidratio": 1,
	}
	name, err := env.choice("OTEL_TRACES_SAMPLER", slices.Sorted(maps.Keys(ratios))...)
	if err != nil {
		return err
	}
	s.samplerName = cmp.Or(name, defaultSampler)
	ratio := ratios[s.samplerName]
	if text := env.get(argument); text != "" && strings.HasSuffix(name, "ratio") {
		if ratio, err = strconv.ParseFloat(text, 64); err != nil || !(0 <= ratio && ratio <= 1) {
			return fmt.Errorf("%s: %.40q is not a share from 0 to 1; write 0.01 for one trace in a hundred", argument, text)
		}
	}
	s.sampler, s.startsTraces = sdktrace.TraceIDRatioBased(ratio), ratio > 0
	if strings.HasPrefix(s.samplerName, "parentbased_") {
		s.sampler = sdktrace.ParentBased(s.sampler)
	}
	return nil
}

func (s *Settings) checkTLS(env variables) error {
	authority, certificate := env.otlp("CERTIFICATE"), env.otlp("CLIENT_CERTIFICATE")
	key := strings.TrimSuffix(certificate, "CERTIFICATE") + "KEY" // The SDK takes the two only as a pair.
	if path := env.get(authority); path != "" {
		pem, err := os.ReadFile(path)
		if err != nil {
			return fmt.Errorf("%s: %w", authority, err)
		}
		if !x509.NewCertPool().AppendCertsFromPEM(pem) {
			return fmt.Errorf("%s: %s has no certificate; name a PEM file", authority, path)
		}
	}
	if env.get(certificate)+env.get(env.otlp("CLIENT_KEY")) != "" {
		if _, err := tls.LoadX509KeyPair(env.get(certificate), env.get(key)); err != nil {
			return fmt.Errorf("%s and %s must both name PEM files, of one pair: %w", certificate, key, err)
		}
	}
	if env.get(authority)+env.get(certificate) != "" && !strings.HasPrefix(s.endpoint, "https:") {
		return errors.New("a certificate is set for OTLP, but the endpoint is http, which would not use it; write https://")
	}
	return nil
}

func checkTuning(env variables) error {
	for _, name := range []string{
		env.otlp("TIMEOUT"), "OTEL_BSP_SCHEDULE_DELAY", "OTEL_BSP_EXPORT_TIMEOUT", "OTEL_BSP_MAX_QUEUE_SIZE", "OTEL_BSP_MAX_EXPORT_BATCH_SIZE",
	} {
		if n, err := strconv.Atoi(cmp.Or(env[name], "1")); err != nil || n < 1 || n > maxNumber {
			return fmt.Errorf("%s: %.40q is not a whole number from 1 to %d; a time is in milliseconds, with no unit", name, env[name], maxNumber)
		}
	}
	_, err := env.choice(env.otlp("COMPRESSION"), "gzip", "none")
	return err
}

const otlpPrefix = "OTEL_EXPORTER_OTLP_"

type variables map[string]string

func (v variables) get(name string) string { return strings.TrimSpace(v[name]) }

// otlp names the exporter's variable that counts: that for traces, else that for all signals.
func (v variables) otlp(suffix string) string {
	if name := otlpPrefix + "TRACES_" + suffix; v.get(name) != "" {
		return name
	}
	return otlpPrefix + suffix
}

// choice returns one of the words, or "" if the variable is not set.
func (v variables) choice(name string, words ...string) (string, error) {
	word := strings.ToLower(v.get(name))
	if word != "" && !slices.Contains(words, word) {
		return "", fmt.Errorf("%s: %.40q is not supported; use one of: %s", name, v.get(name), strings.Join(words, ", "))
	}
	return word, nil
}

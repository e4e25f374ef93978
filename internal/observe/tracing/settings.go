package tracing

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"
)

// Settings are the few things that delayd must itself take from the OTEL_* variables. OpenTelemetry's
// SDK reads all the rest from the process's environment. The zero value exports nothing.
type Settings struct {
	enabled, useGRPC        bool
	hasEndpoint, hasSampler bool
	// startsTraces is set if the sampler can choose a message that has no trace.
	startsTraces bool
	// secrets are the texts to keep out of the log: the values of the headers, and a login in the URL.
	secrets []string
}

// ReadSettings turns export on if an OTLP endpoint is set, or if OTEL_TRACES_EXPORTER is otlp.
func ReadSettings(environment map[string]string) (Settings, error) {
	word := func(name string) string { return strings.ToLower(strings.TrimSpace(environment[name])) }
	otlp := func(suffix string) string { // The variable for traces wins over that for all signals.
		const prefix = "OTEL_EXPORTER_OTLP_"
		return cmp.Or(strings.TrimSpace(environment[prefix+"TRACES_"+suffix]), strings.TrimSpace(environment[prefix+suffix]))
	}
	exporter, sampler, endpoint := word("OTEL_TRACES_EXPORTER"), word("OTEL_TRACES_SAMPLER"), otlp("ENDPOINT")
	switch {
	case word("OTEL_SDK_DISABLED") == "true", exporter == "none", exporter == "" && endpoint == "":
		return Settings{}, nil
	case exporter != "" && exporter != "otlp":
		return Settings{}, fmt.Errorf("OTEL_TRACES_EXPORTER: %.40q is not supported; use one of: otlp, none", exporter)
	}
	return Settings{
		enabled: true, useGRPC: strings.EqualFold(otlp("PROTOCOL"), "grpc"),
		hasEndpoint: endpoint != "", hasSampler: sampler != "",
		startsTraces: sampler != "" && !strings.HasSuffix(sampler, "always_off"),
		secrets:      secretsIn(otlp("HEADERS"), endpoint),
	}, nil
}

func secretsIn(headers, endpoint string) (secrets []string) {
	for entry := range strings.SplitSeq(headers, ",") {
		_, escaped, _ := strings.Cut(entry, "=")
		value, _ := url.PathUnescape(escaped) // The SDK drops a malformed entry, and logs only its number.
		// Of "Bearer TOKEN", a collector may quote the token alone.
		if words := strings.Fields(value); len(words) > 0 {
			secrets = append(secrets, words[len(words)-1])
		}
	}
	// The SDK drops a login, but takes a malformed one for a host or a path, which its errors quote.
	if end := strings.LastIndex(endpoint, "@"); end > 0 {
		secrets = append(secrets, endpoint[strings.LastIndexAny(endpoint[:end], ":/")+1:end+1])
	}
	return secrets
}

package config

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"github.com/delayd/delayd/internal/config/setting"
)

// ApplyFile reads the sections of the YAML file, and sets each of the server's flags that
// is still unset from it. It checks the whole file, even the values that something else overrides.
func (s *Server) ApplyFile(flags *pflag.FlagSet, path string, env setting.Env) error {
	s.file = path
	// The flags' keys are read into a Server that is thrown away, which only checks them.
	top, err := setting.ReadFile(path, slices.Concat(new(Server).flagKeys(), s.sections.keys(), []setting.Key{
		{Name: "tokens", Section: s.readTokens}, {Name: "quotas", Section: s.Quotas.readSection},
	}))
	if err != nil {
		return err
	}
	err = env.ApplyFile(flags, path, top)
	if err := s.resolveSections(env); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return err
}

// resolveSections reads the secrets that the sections refer to.
func (s *Server) resolveSections(env setting.Env) (err error) {
	for _, entry := range s.sections.Destinations {
		err = cmp.Or(err, env.ResolveKeys(entry.Origin, entry.Keys()))
	}
	for i := range s.tokens {
		err = cmp.Or(err, env.ResolveKeys(s.tokens[i].Origin, s.tokens[i].keys()))
	}
	return err
}

// flagKeys are the keys that stand for the flags of `delayd serve`, in their order.
func (s *Server) flagKeys() []setting.Key {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SortFlags = false
	s.AddServeFlags(flags)
	return setting.FlagKeys(flags)
}

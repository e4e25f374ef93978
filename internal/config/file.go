package config

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/destination"
	"github.com/delayd/delayd/topology"
)

// ApplyFile reads the sections of the YAML file, and sets each of the server's flags that
// is still unset from it. It checks the whole file, even the values that something else overrides.
func (s *Server) ApplyFile(flags *pflag.FlagSet, path string, env setting.Env) error {
	s.file = path
	// The flags' keys are read into a Server that is thrown away, which only checks them.
	top, err := setting.ReadFile(path, slices.Concat(new(Server).flagKeys(), s.sections.keys(), []setting.Key{
		{Name: "tokens", Section: s.readTokens}, {Name: "quotas", Section: s.Quotas.readSection},
		{Name: "gateway-users", Section: s.Gateway.readUsers},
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
	for i := range s.Gateway.users {
		user := &s.Gateway.users[i]
		err = cmp.Or(err, env.ResolveKeys(user.Origin, user.keys()))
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

// Print writes the server's settings as YAML, each with its source, and with secrets left out.
func (s *Server) Print(w io.Writer, flags *pflag.FlagSet) error {
	root := mapping()
	for _, k := range s.flagKeys() {
		flag := flags.Lookup(k.Name)
		// A setting that is unset, and can't be set to nothing, is left out so that the output can be read again.
		if k.Value.String() != "" || k.Value.Set("") == nil {
			add(root, k.Name, scalar(k.Printed(setting.Reference(flag)), setting.Source(flag)))
		}
	}
	s.printSections(root)
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	return encoder.Encode(root)
}

// printSections prints the sections as the file gave them, without what flags add, so that the
// output can be read again.
func (s *Server) printSections(root *yaml.Node) {
	routing := s.Routing()
	for _, kind := range destination.Kinds() {
		section := mapping()
		for _, entry := range routing.OfKind(kind) {
			if entry.Line > 0 {
				add(section, entry.Name, s.printEntry(entry.Origin, entry.Keys()))
			}
		}
		add(root, kind.Section, section)
	}
	routes, mirrors, tokens, quotas, users := sequence(), sequence(), mapping(), sequence(), sequence()
	for _, route := range routing.Routes[:len(s.sections.Routes)] {
		routes.Content = append(routes.Content, s.printEntry(route.Origin, routeKeys(&route, routing.kindOf(route.To...))))
	}
	for _, m := range routing.Mirrors {
		mirrors.Content = append(mirrors.Content, s.printEntry(m.Origin, m.keys()))
	}
	for _, t := range s.tokens {
		add(tokens, t.name, s.printEntry(t.Origin, t.keys()))
	}
	for _, q := range s.Quotas.completed() {
		quotas.Content = append(quotas.Content, s.printEntry(q.Origin, q.keys()))
	}
	for _, u := range s.Gateway.users {
		users.Content = append(users.Content, s.printEntry(u.Origin, u.keys()))
	}
	add(root, "topology", printTopology(routing.Topology))
	add(root, "routes", routes)
	add(root, "mirrors", mirrors)
	add(root, "tokens", tokens)
	add(root, "quotas", quotas)
	add(root, "gateway-users", users)
}

func (s *Server) printEntry(entry setting.Origin, keys []setting.Key) *yaml.Node {
	node := mapping()
	for _, k := range keys {
		source := "default"
		if entry.Has(k.Name) {
			source = entry.Source(s.file, k.Name)
		} else if k.Flag != "" {
			source = "as " + k.Flag
		}
		if k.Value.String() != "" {
			add(node, k.Name, scalar(k.Printed(entry.Text(k.Name)), source))
		}
	}
	return node
}

func printTopology(t topology.Topology) *yaml.Node {
	node, brokers, regions := mapping(), mapping(), mapping()
	for _, broker := range slices.Sorted(maps.Keys(t.Brokers)) {
		add(brokers, broker, scalar(t.Brokers[broker], ""))
	}
	rooms := map[string][]string{}
	for _, room := range slices.Sorted(maps.Keys(t.Regions)) {
		rooms[t.Regions[room]] = append(rooms[t.Regions[room]], room)
	}
	for _, region := range slices.Sorted(maps.Keys(rooms)) {
		add(regions, region, scalar(strings.Join(rooms[region], ","), ""))
	}
	add(node, "brokers", brokers)
	add(node, "regions", regions)
	return node
}

func mapping() *yaml.Node  { return &yaml.Node{Kind: yaml.MappingNode} }
func sequence() *yaml.Node { return &yaml.Node{Kind: yaml.SequenceNode} }

// scalar quotes the texts that YAML would read as no value, such as "" and "null".
func scalar(text, comment string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Value: text, LineComment: comment}
	if node.ShortTag() == "!!null" {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

// add puts a key in a mapping, unless its value is an empty section.
func add(parent *yaml.Node, name string, node *yaml.Node) {
	if node.Kind == yaml.ScalarNode || len(node.Content) > 0 {
		parent.Content = append(parent.Content, scalar(name, ""), node)
	}
}

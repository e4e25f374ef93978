package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/destination"
	"github.com/delayd/delayd/internal/intake/topicset"
)

// validate checks the rules that span entries, or the file and the flags. Among them, some topic
// must reach each route, and something must use each destination.
func (r *Routing) validate() error {
	err := cmp.Or(r.validateDestinations(), r.validateBrokers(), r.validateRegions(), r.validateMirrors(), r.validateRelay(), r.validateGateway())
	if err != nil {
		return err
	}
	used := map[string]bool{r.Relay.Cluster: true, r.Gateway.Cluster: true}
	for _, m := range r.Mirrors {
		used[m.Cluster] = true
	}
	for i, route := range r.Routes {
		if err := r.validateRoute(&route); err != nil {
			return err
		}
		switch line, isShadowed := shadowed(route, r.Routes[:i]); {
		case !isShadowed:
			for _, name := range route.To {
				used[name] = true
			}
		case route.Line > 0:
			return setting.ErrorAt(route.Line, "no topic can reach this route, because the first match wins; "+
				"move it above the route on line %d, or remove it", line)
		case line > 0 && !slices.Contains(route.Topics, "*"):
			return setting.ErrorAt(line, "the routes leave none of --%s-topics to the %[1]s; narrow this one, or remove that setting", route.To[0])
		}
	}
	for _, entry := range r.Destinations {
		switch {
		case used[entry.Name]:
		case entry.Line == 0:
			return fmt.Errorf("no topic is left for --%s; name it in a route, as `to: %[1]s`, or remove it", entry.Name)
		default:
			return setting.ErrorAt(entry.Line, "no route uses %s; name it in one, as `to: %[1]s`, or remove it", entry.Name)
		}
	}
	if len(r.Routes) == 0 && r.Gateway.Listen != "" {
		return errors.New("the config file has no route for the gateway's messages; add `routes: [{topics: \"*\", to: " + r.Gateway.Cluster + "}]`")
	}
	if len(r.Routes) == 0 && r.Relay.Inbox != "" {
		return errors.New("the config file has no route for the relay's topics; add routes")
	}
	if len(r.Routes) == 0 {
		return errors.New("the config file has mirrors, and no route; add routes, or run each with `delayd mirror`, which needs no Redis")
	}
	return nil
}

func (r *Routing) validateDestinations() error {
	names := r.names()
	for i, entry := range r.Destinations {
		switch first := slices.Index(names, entry.Name); {
		case first == i:
		case r.Destinations[first].Line == 0:
			return setting.ErrorAt(entry.Line, "%s is the name of the destination that --%[1]s sets; choose another", entry.Name)
		default:
			return setting.ErrorAt(entry.Line, "%s is already a name on line %d; a %s and a %s can't share one",
				entry.Name, r.Destinations[first].Line, r.Destinations[first].Kind.Noun, entry.Kind.Noun)
		}
		settings, hasRules := entry.Settings.(interface{ Validate() error })
		if !hasRules {
			continue
		}
		if err := settings.Validate(); err != nil && entry.Line == 0 {
			return err
		} else if err != nil {
			return setting.Blame(entry.Line, entry.Name, err)
		}
	}
	return nil
}

// validateRoute checks that the route's destinations exist, and that they and its keys are of one kind.
func (r *Routing) validateRoute(route *destination.Route) error {
	line, names := route.LineOf("to"), r.names()
	if route.To == nil {
		return setting.ErrorAt(line, "this route has no `to`, and there are several destinations; name some of: %s", strings.Join(names, ", "))
	}
	kind := r.kindOf(route.To[0])
	for _, name := range route.To {
		switch own := r.kindOf(name); {
		case own.Name == "":
			return setting.Blame(line, "to", unknownName("destination", name, names))
		case len(route.To) > 1 && !slices.Contains(r.clusters(), name):
			return setting.ErrorAt(line, "to: %s is a %s, which can't share a route; list clusters, or one %[2]s", name, own.Noun)
		}
	}
	for _, other := range destination.Kinds() {
		if other.Name == kind.Name || other.RouteKeys == nil {
			continue
		}
		for _, k := range other.RouteKeys(route) {
			if route.Has(k.Name) {
				return setting.ErrorAt(route.LineOf(k.Name), "%s is for %s, and this route goes to the %s %s; remove it",
					k.Name, other.Title, kind.Noun, route.To[0])
			}
		}
	}
	return route.Validate()
}

// shadowed reports whether the earlier routes take every topic of the route, and returns the line
// of the first that takes some. It matches each pattern as if it were a topic, which succeeds only
// where each of its own * falls within a * of the earlier route's.
func shadowed(route destination.Route, earlier []destination.Route) (line int, isShadowed bool) {
	left := slices.Clone(route.Topics)
	for _, other := range earlier {
		if len(left) == len(route.Topics) {
			line = other.Line
		}
		left = slices.DeleteFunc(left, topicset.Of(other.Topics...).Contains)
	}
	return line, len(left) == 0
}

func unknownName(noun, name string, known []string) error {
	fix := "use one of: " + strings.Join(known, ", ")
	if meant := setting.ClosestName(name, known); meant != "" {
		fix = "did you mean " + meant + "?"
	} else if len(known) == 0 {
		fix = "add it to the file"
	}
	return fmt.Errorf("no %s is named %q; %s", noun, name, fix)
}

// nameShape is narrow, because a cluster's name is part of keys in Redis, and of CLUSTER/BROKER.
var nameShape = regexp.MustCompile(`^[\w.-]{1,64}$`)

// checkName accepts a destination's name. It doesn't quote it, since it may be a URL with a secret.
func checkName(name string) error {
	if !nameShape.MatchString(name) {
		return fmt.Errorf("a destination goes by a name of 1 to 64 ASCII letters, digits and _ . -; its address goes under %s",
			anyKind(sectionOf))
	}
	return nil
}

// anyKind names every kind of destination for an error, as in "clusters or webhooks".
func anyKind(describe func(destination.Kind) string) string {
	var words []string
	for _, kind := range destination.Kinds() {
		words = append(words, describe(kind))
	}
	return strings.Join(words, " or ")
}

func sectionOf(kind destination.Kind) string { return kind.Section }

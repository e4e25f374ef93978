package setting

import (
	"strings"

	"github.com/spf13/pflag"

	"github.com/delayd/delayd/internal/spelling"
)

// Closest returns the flag that a misspelt name most likely meant, or "".
func Closest(name string, flags *pflag.FlagSet) string {
	var names []string
	flags.VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	return ClosestName(name, names)
}

// ClosestName returns the known name that a misspelt one most likely meant, or "".
func ClosestName(name string, known []string) string {
	squash := strings.NewReplacer("-", "", "_", "", ".", "", " ", "").Replace
	name = squash(strings.ToLower(name))
	best, bestDistance := "", min(2, len(name)/3)+1
	for _, original := range known {
		candidate := squash(strings.ToLower(original))
		distance := spelling.Distance(name, candidate)
		if name == candidate+"url" || name == candidate+"addr" {
			distance = 1
		}
		if distance < bestDistance {
			best, bestDistance = original, distance
		}
	}
	return best
}

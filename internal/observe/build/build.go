// Package build says which release of delayd is running.
package build

import "runtime/debug"

// Version is what the go command stamped, from the module or the git tag.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

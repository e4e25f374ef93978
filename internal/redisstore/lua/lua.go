// Package lua embeds the store's scripts. Each file here is one state transition or one read, and
// starts with its arguments and results. The folders search, schedules and export have the scripts
// of the packages with those names, and lib has shared functions. Start with lib/core.lua.
package lua

import (
	"embed"
	"regexp"
	"slices"
	"strings"
)

//go:embed *.lua */*.lua
var files embed.FS

// File returns a file's text, for a script that stands without lib. Its name has no extension.
func File(name string) string {
	text, err := files.ReadFile(name + ".lua")
	if err != nil {
		panic(err) // The files are embedded, so every test would show it.
	}
	return string(text)
}

// Source returns a script, after core.lua and the libraries that its "uses" line names.
func Source(name string, onKvrocks bool) string { return join(librariesOf(name, onKvrocks), name) }

var usesLine = regexp.MustCompile(`(?m)^-- uses: +([\w, ]+)`)

// librariesOf returns the files in lib that a script needs, each after those that it uses.
func librariesOf(name string, onKvrocks bool) []string {
	libraries := addUsed([]string{"core"}, File(name))
	// An import adds messages before it indexes them, and kvrocks.lua trusts the index.
	if due := slices.Index(libraries, "due"); due >= 0 && onKvrocks && name != "export/import" {
		return slices.Insert(libraries, due+1, "kvrocks")
	}
	return libraries
}

func addUsed(libraries []string, source string) []string {
	for _, line := range usesLine.FindAllStringSubmatch(source, -1) {
		for used := range strings.SplitSeq(line[1], ", ") {
			if !slices.Contains(libraries, used) {
				libraries = append(addUsed(libraries, File("lib/"+used)), used)
			}
		}
	}
	return libraries
}

func join(libraries []string, name string) string {
	var source strings.Builder
	for _, library := range libraries {
		source.WriteString(File("lib/" + library))
	}
	return source.String() + File(name)
}

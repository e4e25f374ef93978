//go:build !lint

package main

// The driver is SQLite translated to Go. The build tag hides it from the linter, which it slows down.
import _ "modernc.org/sqlite"

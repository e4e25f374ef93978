package httpapi

import (
	"context"
	"fmt"
	"net/http"
	"net/http/pprof"
	"slices"
	"strconv"
	"strings"

	"github.com/delayd/delayd/internal/httpapi/wire"
)

const (
	profilesPath = "/debug/pprof/"
	// maxProfileSeconds is under transferTimeout, because an execution trace is sent while it is taken.
	maxProfileSeconds = 45
)

// profiles are those of package pprof that a node serves. Its cmdline is not, since flags can hold secrets.
var profiles = []string{"profile", "trace", "heap", "allocs", "goroutine", "threadcreate"}

func listProfiles(_ context.Context, w http.ResponseWriter, _ request) error {
	write(w, http.StatusOK, typeText, []byte(profilesPath+strings.Join(profiles, "\n"+profilesPath)))
	return nil
}

func serveProfile(_ context.Context, w http.ResponseWriter, r request) error {
	name := r.PathValue("profile")
	if !slices.Contains(profiles, name) {
		return wire.NewProblem(http.StatusNotFound, wire.CodeUnknownRoute,
			fmt.Sprintf("there is no profile %.32q; use one of %s", name, strings.Join(profiles, ", ")))
	}
	if seconds, _ := strconv.Atoi(r.query.Get("seconds")); r.query.Has("seconds") && (seconds < 1 || seconds > maxProfileSeconds) {
		return wire.Invalid("seconds", "use a whole number from 1 to %d", maxProfileSeconds)
	}
	switch name {
	case "profile":
		pprof.Profile(w, r.Request)
	case "trace":
		pprof.Trace(w, r.Request)
	default:
		pprof.Handler(name).ServeHTTP(w, r.Request)
	}
	return nil
}

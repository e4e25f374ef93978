package httpapi

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/delayd/delayd/internal/httpapi/access"
	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/message"
)

// route is one operation of the API: who may call it, its handler, and the limits on a request.
type route struct {
	pattern string
	// role is what a token needs. It must also cover the {topic} of the pattern, if there is one.
	role access.Role
	// wholeNode, if set, says why the token must cover every topic.
	wholeNode string
	serve     serveFunc
	// params are its query parameters.
	params []string
	// maxBodyBytes is zero if it takes no body.
	maxBodyBytes int64
	// loadBytes is what it reserves in the budget for reads from Redis. It is zero if it reads little.
	loadBytes int64
	// timeout replaces storeTimeout, unless it is zero.
	timeout time.Duration
}

// serveFunc answers, or returns an error having written nothing.
type serveFunc func(ctx context.Context, w http.ResponseWriter, r request) error

// request is what a handler gets: a request that is authorized, read whole, and within its limits.
type request struct {
	*http.Request
	query url.Values
	body  *heldBody
	// caller is nil on a route that needs no token.
	caller *caller
}

func (s *server) routes() []route {
	const profiling = "a profile is about the whole node"
	byRef, byReason := []string{"topic", "order_key"}, []string{"reason"}
	return []route{
		{pattern: "POST /v1/messages", role: access.Submit, serve: s.submit, maxBodyBytes: maxMessageBytes},
		{pattern: "POST /v1/messages/batch", role: access.Submit, serve: s.submitBatch, maxBodyBytes: message.MaxBatchBytes},
		{pattern: "POST /v1/messages/cancel", role: access.Submit, serve: s.cancelBulk, maxBodyBytes: maxBulkBytes, timeout: wideTimeout, loadBytes: pageLoadBytes},
		{pattern: "PUT /v1/messages/{id}", role: access.Submit, serve: s.replace, params: byRef, maxBodyBytes: maxMessageBytes},
		{pattern: "GET /v1/messages/{id}", role: access.Read, serve: s.get, params: byRef, loadBytes: messageLoadBytes},
		{pattern: "PATCH /v1/messages/{id}", role: access.Submit, serve: s.reschedule, params: byRef, maxBodyBytes: maxSmallBytes, loadBytes: messageLoadBytes},
		{pattern: "DELETE /v1/messages/{id}", role: access.Submit, serve: s.cancel, params: []string{"topic", "order_key", "force", "remember"}},
		{pattern: "GET /v1/messages", role: access.Read, serve: s.list, params: append(wire.FilterNames(), "limit", "cursor"), timeout: wideTimeout, loadBytes: pageLoadBytes},
		{pattern: "GET /v1/stats", role: access.Read, serve: s.stats, timeout: wideTimeout, loadBytes: messageLoadBytes},
		{pattern: "GET /v1/forecast", role: access.Read, serve: s.forecast, params: []string{"span", "topic"}, timeout: wideTimeout, loadBytes: messageLoadBytes},
		{pattern: "GET /v1/cluster", role: access.Read, wholeNode: "the nodes' figures are about all topics", serve: s.cluster, loadBytes: messageLoadBytes},
		{pattern: "POST /v1/topics/{topic}/pause", role: access.Admin, serve: s.pause},
		{pattern: "POST /v1/topics/{topic}/resume", role: access.Admin, serve: s.resume},
		{pattern: "PUT /v1/topics/{topic}/limit", role: access.Admin, serve: s.limit, maxBodyBytes: maxSmallBytes},
		{pattern: "GET /v1/topics/{topic}/dead", role: access.Read, serve: s.countDead, params: []string{"cursor"}, timeout: wideTimeout, loadBytes: pageLoadBytes},
		{pattern: "POST /v1/topics/{topic}/redrive", role: access.Admin, serve: s.redrive, params: byReason, timeout: wire.DeadLetterTimeout, loadBytes: pageLoadBytes},
		{pattern: "POST /v1/topics/{topic}/purge", role: access.Admin, serve: s.purge, params: byReason, timeout: wire.DeadLetterTimeout, loadBytes: pageLoadBytes},
		{pattern: "PUT /v1/schedules/{name}", role: access.Submit, serve: s.putSchedule, maxBodyBytes: maxScheduleBytes, loadBytes: scheduleLoadBytes},
		{pattern: "GET /v1/schedules/{name}", role: access.Read, serve: onSchedule(intake.Schedules.Get), loadBytes: scheduleLoadBytes},
		{pattern: "DELETE /v1/schedules/{name}", role: access.Submit, serve: onSchedule(intake.Schedules.Delete), loadBytes: scheduleLoadBytes},
		{pattern: "POST /v1/schedules/{name}/pause", role: access.Submit, serve: onSchedule(intake.Schedules.Pause), loadBytes: scheduleLoadBytes},
		{pattern: "POST /v1/schedules/{name}/resume", role: access.Submit, serve: onSchedule(intake.Schedules.Resume), loadBytes: scheduleLoadBytes},
		{pattern: "POST /v1/schedules/{name}/run", role: access.Submit, serve: s.runSchedule, loadBytes: scheduleLoadBytes},
		{pattern: "GET /v1/schedules", role: access.Read, serve: s.listSchedules, params: []string{"limit", "cursor"}, timeout: wideTimeout, loadBytes: pageLoadBytes},
		{pattern: "POST /v1/schedules/preview", role: access.Read, serve: s.preview, maxBodyBytes: maxSmallBytes},
		{pattern: "GET /healthz", role: anyone, serve: healthy},
		{pattern: "GET /readyz", role: anyone, serve: s.ready, timeout: readyTimeout},
		{pattern: "GET /metrics", role: access.Read, wholeNode: "the metrics are about the whole node", serve: s.scrape, loadBytes: messageLoadBytes},
		{pattern: "GET /openapi.json", role: anyone, serve: serveOpenAPI},
		{pattern: "GET /debug/pprof/{$}", role: access.Admin, wholeNode: profiling, serve: listProfiles},
		{pattern: "GET /debug/pprof/{profile}", role: access.Admin, wholeNode: profiling, serve: serveProfile, params: []string{"seconds", "debug", "gc"}, loadBytes: messageLoadBytes},
		{pattern: "GET /{$}", role: anyone, serve: serveConsole},
		{pattern: "GET /console/{file}", role: anyone, serve: serveConsole},
	}
}

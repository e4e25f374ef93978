package httpapi

import (
	"cmp"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/httpapi/access"
	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/message"
)

// document lets answers gain fields, for the sake of generated clients. Here
// its objects are closed, so that a field that it doesn't mention fails a test.
var document = sync.OnceValues(func() (*openapi3.T, error) {
	doc, err := openapi3.NewLoader().LoadFromData(openAPI)
	if err != nil {
		return nil, err
	}
	for _, schema := range doc.Components.Schemas {
		schema.Value.WithoutAdditionalProperties()
	}
	return doc, nil
})

// operations returns the document's operations by the mux's patterns.
func operations(t *testing.T) map[string]*routers.Route {
	doc, err := document()
	require.NoError(t, err)
	all := map[string]*routers.Route{}
	for path, item := range doc.Paths.Map() {
		for method, operation := range item.Operations() {
			pattern := method + " " + path
			if strings.HasSuffix(path, "/") {
				pattern += "{$}"
			}
			all[pattern] = &routers.Route{Spec: doc, Path: path, PathItem: item, Method: method, Operation: operation}
		}
	}
	return all
}

// validationInput takes a request that has been served.
func validationInput(t *testing.T, r *http.Request) *openapi3filter.RequestValidationInput {
	t.Helper()
	route := operations(t)[r.Pattern]
	require.NotNil(t, route, "%s is not documented", r.Pattern)
	params := map[string]string{}
	for _, name := range []string{"id", "topic", "name", "profile", "file"} {
		params[name] = r.PathValue(name)
	}
	return &openapi3filter.RequestValidationInput{
		Options: &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc},
		Request: r, Route: route, PathParams: params,
	}
}

func checkRequest(t *testing.T, r *http.Request, body string) {
	t.Helper()
	r.Body = io.NopCloser(strings.NewReader(body))
	r.Header.Set("Content-Type", typeJSON)
	require.NoError(t, openapi3filter.ValidateRequest(t.Context(), validationInput(t, r)))
}

func checkResponse(t *testing.T, r *http.Request, w *httptest.ResponseRecorder) {
	t.Helper()
	status := w.Code
	if r.Pattern == "" || r.Pattern == fallbackPattern {
		// No operation describes a refused route. It is a problem like any 400.
		r, status = &http.Request{Pattern: "GET /healthz"}, http.StatusBadRequest
	}
	input := &openapi3filter.ResponseValidationInput{
		RequestValidationInput: validationInput(t, r), Status: status, Header: w.Header(),
		Options: &openapi3filter.Options{IncludeResponseStatus: true},
	}
	require.NoError(t, openapi3filter.ValidateResponse(t.Context(), input.SetBodyBytes(w.Body.Bytes())))
}

func TestTheServedDocumentIsValidOpenAPI(t *testing.T) {
	withNode(t, func(n *node) {
		doc, err := openapi3.NewLoader().LoadFromData(n.expect(200, "GET /openapi.json", "").Body.Bytes())
		require.NoError(n, err)
		require.NoError(n, doc.Validate(n.Context()))
	})
}

func TestTheDocumentAndTheServerHaveTheSameRoutesAndParameters(t *testing.T) {
	documented := operations(t)
	for _, route := range new(server).routes() {
		operation := documented[route.pattern]
		require.NotNil(t, operation, "%s is not documented", route.pattern)
		var params []string
		for _, param := range slices.Concat(operation.PathItem.Parameters, operation.Operation.Parameters) {
			if param.Value.In == openapi3.ParameterInQuery {
				params = append(params, param.Value.Name)
			}
		}
		assert.ElementsMatch(t, route.params, params, route.pattern)
		assert.Equal(t, route.maxBodyBytes > 0, operation.Operation.RequestBody != nil, route.pattern)
		if route.role == anyone {
			assert.Equal(t, &openapi3.SecurityRequirements{}, operation.Operation.Security, route.pattern)
		} else {
			assert.EqualValues(t, route.role, operation.Operation.Extensions["x-role"], route.pattern)
		}
		delete(documented, route.pattern)
	}
	assert.Empty(t, documented, "these are not served")
}

func TestTheDocumentAndTheServerKnowTheSameFieldsAndLimits(t *testing.T) {
	doc, err := document()
	require.NoError(t, err)
	withNode(t, func(n *node) {
		const stray = `{"no such field":1}`
		for schema, request := range map[string]struct{ call, body string }{
			"NewMessage": {"POST /v1/messages", stray}, "Due": {"PATCH /v1/messages/o1", stray},
			"NewSchedule": {"PUT /v1/schedules/s", stray}, "ScheduleMessage": {"PUT /v1/schedules/s", `{"message":` + stray + `}`},
			"Preview": {"POST /v1/schedules/preview", stray}, "BulkCancel": {cancelCall, stray}, "Filter": {cancelCall, `{"filter":` + stray + `}`},
		} {
			detail, _ := n.expect(400, request.call, request.body).fields["detail"].(string)
			_, known, _ := strings.Cut(detail, "the known ones are ")
			documented := slices.Collect(maps.Keys(doc.Components.Schemas[schema].Value.Properties))
			assert.ElementsMatch(n, documented, strings.Split(known, ", "))
		}
	})
	fields := doc.Components.Schemas["NewMessage"].Value.Properties
	assert.Equal(t, message.MaxDelay.Milliseconds(), int64(*fields["delay_ms"].Value.Max))
	assert.EqualValues(t, message.MaxKeys, *fields["keys"].Value.MaxItems)
	assert.EqualValues(t, message.MaxProperties, *fields["properties"].Value.MaxProps)
	assert.EqualValues(t, message.MaxBatchMessages, *doc.Components.Schemas["Batch"].Value.Properties["messages"].Value.MaxItems)
	assert.Equal(t, wire.MaxPreviewRuns, int(*doc.Components.Schemas["Preview"].Value.Properties["count"].Value.Max))
}

// Every other test checks that each answer is documented. This one is the reverse.
func TestEveryDocumentedStatusCanHappen(t *testing.T) {
	bodies := map[string]string{
		"POST /v1/messages": order(`"id":"{id}"`), "POST /v1/messages/batch": batch(order()),
		"PUT /v1/messages/{id}": order(), "PATCH /v1/messages/{id}": `{"delay":"1s"}`,
		"PUT /v1/topics/{topic}/limit": `{"per_second":1}`, cancelCall: `{"ids":["{id}"]}`,
		"PUT /v1/schedules/{name}": hourlyOn("sms"), "POST /v1/schedules/preview": `{"cron":"@daily"}`,
	}
	for pattern, operation := range operations(t) {
		withNode(t, func(n *node) {
			n.submit(`"id":"known"`)
			n.submit(`"id":"twin"`, `"order_key":"a"`)
			n.submit(`"id":"twin"`, `"order_key":"b"`)
			n.expect(201, "POST /v1/messages", `{"id":"taken","topic":"orders","body":"hi","delay":"1h"}`)
			n.expect(201, "PUT /v1/schedules/known", hourlyOn("orders"))
			seen := map[string]bool{}
			profiles, files := map[string]string{"known": "heap"}, map[string]string{"known": n.consoleFiles()[0]}
			try := func(id, query string, padding int) {
				fill := strings.NewReplacer("{profile}", cmp.Or(profiles[id], id), "{file}", cmp.Or(files[id], id), "{id}", id, "{name}", id, "{topic}", "orders", "{$}", "").Replace
				r := newRequest(fill(pattern)+query, fill(bodies[pattern])+" ")
				r.ContentLength += int64(padding)
				seen[strconv.Itoa(n.send(bearing(n.token, r)).Code)] = true
			}
			if pattern == "PUT /v1/schedules/{name}" {
				n.useTokens(mailToken)
				n.as(mailToken)
				try("known", "", 0)
				n.as(access.Token{}).useTokens()
			}
			for _, id := range []string{"known", "new", "twin", "taken"} {
				try(id, "", 0)
			}
			try("known", "?nonsense=1", 0)
			try("known", "", 1<<30)
			for _, reply := range []string{"ERR unforeseen", "LOADING Redis is loading"} {
				n.redis.SetError(reply)
				try("known", "", 0)
			}
			require.NoError(n, n.api.callers[0].requests.take(maxRequests/2))
			try("known", "", 0)
			n.api.hosts = nil
			try("known", "", 0)
			n.useTokens(adminToken)
			try("known", "", 0)
			n.useTokens()
			stalled := newRequest(strings.NewReplacer("{$}", "", "{", "", "}", "").Replace(pattern), "{}")
			stalled.Body = io.NopCloser(iotest.ErrReader(os.ErrDeadlineExceeded))
			seen[strconv.Itoa(n.send(stalled).Code)] = true

			documented := slices.Collect(maps.Keys(operation.Operation.Responses.Map()))
			assert.ElementsMatch(n, documented, slices.Collect(maps.Keys(seen)), pattern)
		})
	}
}

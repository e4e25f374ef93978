// Package otlptest gives tests a collector of spans, on loopback.
package otlptest

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

// Span is the part of an exported span that tests read. Ids are in hex.
type Span struct {
	Name, TraceID, ID, ParentID string
	Kind                        tracepb.Span_SpanKind
	Failed                      bool
	Description                 string
	Attributes, Resource        map[string]string
}

// Collector takes OTLP as http/protobuf and as grpc, on one port.
type Collector struct {
	URL string

	mu     sync.Mutex
	spans  []Span
	header http.Header
}

// Start returns a collector that runs until the test ends.
func Start(tb testing.TB) *Collector {
	tb.Helper()
	c := new(Collector)
	rpc := grpc.NewServer()
	collectorpb.RegisterTraceServiceServer(rpc, service{collector: c})
	routes := http.NewServeMux()
	routes.Handle("POST /"+collectorpb.TraceService_ServiceDesc.ServiceName+"/", rpc)
	routes.HandleFunc("POST /v1/traces", func(_ http.ResponseWriter, r *http.Request) {
		var request collectorpb.ExportTraceServiceRequest
		if body, err := io.ReadAll(r.Body); assert.NoError(tb, err) && assert.NoError(tb, proto.Unmarshal(body, &request)) {
			c.keep(&request)
		}
	})
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.mu.Lock()
		c.header = r.Header.Clone()
		c.mu.Unlock()
		routes.ServeHTTP(w, r)
	}))
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	tb.Cleanup(server.Close)
	c.URL = server.URL
	return c
}

// Spans returns the spans that have arrived, in their order.
func (c *Collector) Spans() []Span {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.spans)
}

// Named returns the spans whose names start with the operation's.
func (c *Collector) Named(operation string) []Span {
	return slices.DeleteFunc(c.Spans(), func(s Span) bool { return !strings.HasPrefix(s.Name, operation) })
}

// Header returns the headers of the last request, or nil if there was none.
func (c *Collector) Header() http.Header {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.header
}

func (c *Collector) keep(request *collectorpb.ExportTraceServiceRequest) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, process := range request.ResourceSpans {
		for _, scope := range process.ScopeSpans {
			for _, s := range scope.Spans {
				c.spans = append(c.spans, Span{
					Name: s.Name, TraceID: hex.EncodeToString(s.TraceId), ID: hex.EncodeToString(s.SpanId), ParentID: hex.EncodeToString(s.ParentSpanId),
					Kind: s.Kind, Failed: s.Status.GetCode() == tracepb.Status_STATUS_CODE_ERROR, Description: s.Status.GetMessage(),
					Attributes: texts(s.Attributes), Resource: texts(process.Resource.Attributes),
				})
			}
		}
	}
}

func texts(attributes []*commonpb.KeyValue) map[string]string {
	all := map[string]string{}
	for _, a := range attributes {
		switch value := a.Value.Value.(type) {
		case *commonpb.AnyValue_IntValue:
			all[a.Key] = fmt.Sprint(value.IntValue)
		case *commonpb.AnyValue_BoolValue:
			all[a.Key] = fmt.Sprint(value.BoolValue)
		default:
			all[a.Key] = a.Value.GetStringValue()
		}
	}
	return all
}

type service struct {
	collectorpb.UnimplementedTraceServiceServer
	collector *Collector
}

func (s service) Export(_ context.Context, request *collectorpb.ExportTraceServiceRequest) (*collectorpb.ExportTraceServiceResponse, error) {
	s.collector.keep(request)
	return new(collectorpb.ExportTraceServiceResponse), nil
}

package consumerdelay

import (
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"reflect"
	"strings"
	"time"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/hooks"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"golang.org/x/time/rate"

	"github.com/delayd/delayd/consumerdelay/allocate"
	"github.com/delayd/delayd/consumerdelay/internal/hold"
	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
)

// The defaults of rocketmq-client-go's push consumer.
const (
	defaultHandlers   = 20
	defaultPullSize   = 32
	defaultMaxRetries = 16
)

// settings come from a consumer's options and its [Config]. A zero limit or time means none.
type settings struct {
	group, namespace, clientID string
	resolver                   primitive.NsResolver
	dialer                     remoting.Dialer
	strategy                   consumer.AllocateStrategy

	from     consumer.ConsumeFromWhere
	fromTime time.Time

	limit, queueLimit         hold.Size
	pullSize                  int
	pullInterval, pullTimeout time.Duration
	maxSpan                   int64

	orderly                                  bool
	handlers, batchSize                      int
	maxRetries                               int32
	orderlyPause, handlerTimeout, stuckAfter time.Duration
	limiter                                  consumer.Limiter
	rateLimit                                *rate.Limiter
	hooks                                    []hooks.FilterMessageHook
	interceptor                              primitive.Interceptor
	closeTrace                               func()
}

// newOptions allocates the struct that an option changes. rocketmq-client-go doesn't export its type,
// so it is inferred here, as is that of one of its fields in setToNew.
func newOptions[T any, Option ~func(*T)](Option) *T { return new(T) }

func setToNew[T any](pointer **T) { *pointer = new(T) }

// readOptions applies the options as rocketmq-client-go would, and reads the result.
func readOptions(options []consumer.Option) (settings, error) {
	o := newOptions(consumer.Option(nil))
	setToNew(&o.RemotingClientConfig) // The library's default is shared by the whole process.
	o.ConsumerModel, o.AutoCommit, o.MaxReconsumeTimes = consumer.Clustering, true, -1
	for _, option := range options {
		option(o)
	}
	const mib = 1 << 20
	s := settings{
		namespace: o.Namespace, clientID: clientID(o.InstanceName, o.UnitName),
		resolver: cmp.Or[primitive.NsResolver](o.Resolver, primitive.NewEnvResolver()),
		dialer:   remoting.Dialer{Credentials: remoting.Credentials(o.Credentials)},
		strategy: o.Strategy, from: o.FromWhere,

		limit:      hold.Size{Items: max(0, o.PullThresholdForTopic), Bytes: min(max(0, o.PullThresholdSizeForTopic), math.MaxInt/mib) * mib},
		queueLimit: hold.Size{Items: int(o.PullThresholdForQueue.Load()), Bytes: min(int(o.PullThresholdSizeForQueue.Load()), math.MaxInt/mib) * mib},
		pullSize:   cmp.Or(int(o.PullBatchSize.Load()), defaultPullSize), pullInterval: o.PullInterval.Load(), pullTimeout: o.ConsumerPullTimeout,
		maxSpan: int64(o.ConsumeConcurrentlyMaxSpan),

		orderly: o.ConsumeOrderly, handlers: cmp.Or(o.ConsumeGoroutineNums, defaultHandlers), batchSize: cmp.Or(o.ConsumeMessageBatchMaxSize, 1),
		maxRetries: o.MaxReconsumeTimes, orderlyPause: o.SuspendCurrentQueueTimeMillis, handlerTimeout: o.ConsumeTimeout,
		limiter: o.Limiter, interceptor: primitive.ChainInterceptors(o.Interceptors...), closeTrace: func() {},
	}
	s.group = s.inNamespace(o.GroupName)
	if s.strategy == nil {
		s.strategy = allocate.Averagely()
	}
	if s.maxRetries == -1 {
		s.maxRetries = defaultMaxRetries
	}
	if tps := o.ConsumeTPS.Load(); tps > 0 {
		s.rateLimit = rate.NewLimiter(rate.Limit(tps), s.batchSize)
	}
	if o.RemotingClientConfig.UseTls {
		s.dialer.TLS = &tls.Config{InsecureSkipVerify: true} //nolint:gosec // That is what WithTls means: it has no way to name a CA.
	}
	if o.TraceDispatcher != nil && !reflect.ValueOf(o.TraceDispatcher).IsNil() {
		s.closeTrace = o.TraceDispatcher.Close
	}

	network := o.RemotingClientConfig
	for _, refusal := range []struct {
		given       bool
		option, why string
	}{
		{o.GroupName == "" || mqgroup.CheckGroup(s.group) != nil, "WithGroupName", "is needed, with 1 to 120 ASCII letters, digits and _ - % |"},
		{o.ConsumerModel != consumer.Clustering, "WithConsumerModel", "must be Clustering: a broadcast has no offsets on the broker and no retries; give each member a group of its own"},
		{!o.AutoCommit, "WithAutoCommit(false)", "can't be honoured: a handler's success commits its messages; leave it out"},
		{o.VIPChannelEnabled, "WithVIPChannel(true)", "can't be honoured: only a broker's main port is used; leave it out"},
		{network.ConnectionTimeout != 0 || network.ReadTimeout != 0 || network.WriteTimeout != 0, "WithRemotingTimeout",
			"can't be honoured: each request has 3 s in all; WithConsumerPullTimeout sets that for pulls"},
		{s.from < consumer.ConsumeFromLastOffset || s.from > consumer.ConsumeFromTimestamp, "WithConsumeFromWhere", "has an unknown value"},
	} {
		if refusal.given {
			return s, fmt.Errorf("consumer.%s %s", refusal.option, refusal.why)
		}
	}
	return s, errors.Join(s.checkNumbers(int64(o.ConsumeTPS.Load())), s.readStart(o.ConsumeTimestamp), s.readHooks(reflect.ValueOf(o).Elem()))
}

func (s *settings) checkNumbers(tps int64) error {
	for _, n := range []struct {
		option      string
		value, most int64
	}{
		{"WithConsumeGoroutineNums", int64(s.handlers), 100_000},
		{"WithConsumeMessageBatchMaxSize", int64(s.batchSize), 1024},
		{"WithPullBatchSize", int64(s.pullSize), 1024},
		{"WithMaxReconsumeTimes", int64(s.maxRetries), math.MaxInt32},
		{"WithPullThresholdForQueue", int64(s.queueLimit.Items), math.MaxInt64},
		{"WithPullThresholdSizeForQueue", int64(s.queueLimit.Bytes), math.MaxInt64},
		{"WithConsumeConcurrentlyMaxSpan", s.maxSpan, math.MaxInt64},
		{"WithConsumeTPS", tps, math.MaxInt64},
		{"WithConsumeTimeout", int64(s.handlerTimeout), math.MaxInt64},
		{"WithConsumerPullTimeout", int64(s.pullTimeout), math.MaxInt64},
	} {
		if n.value < 0 {
			return fmt.Errorf("consumer.%s is negative; leave it out for the default", n.option)
		}
		if n.value > n.most {
			return fmt.Errorf("consumer.%s is %d; the limit is %d", n.option, n.value, n.most)
		}
	}
	return nil
}

// readStart reads consumer.WithConsumeTimestamp with the library's time zone and default.
func (s *settings) readStart(timestamp string) (err error) {
	if timestamp == "" {
		s.fromTime = time.Now().Add(-30 * time.Minute)
		return nil
	}
	s.fromTime, err = time.Parse("20060102150405", timestamp)
	if err != nil {
		return fmt.Errorf("consumer.WithConsumeTimestamp is %.40q; write it in UTC, as 20261231235959", timestamp)
	}
	return nil
}

// readHooks reads consumer.WithFilterMessageHook by reflection, since its field is not exported.
func (s *settings) readHooks(options reflect.Value) error {
	field := options.FieldByName("filterMessageHooks")
	if !field.IsValid() || field.Type() != reflect.TypeOf(s.hooks) {
		return errors.New("consumer.WithFilterMessageHook can't be read in this version of rocketmq-client-go; use the one that delayd's go.mod names")
	}
	s.hooks = *(*[]hooks.FilterMessageHook)(field.Addr().UnsafePointer())
	return nil
}

// inNamespace gives a topic's or a group's name on the broker, under consumer.WithNamespace.
func (s *settings) inNamespace(name string) string {
	if s.namespace == "" {
		return name
	}
	return s.namespace + "%" + name
}

func (s *settings) retryTopic() string { return protocol.RetryPrefix + s.group }

// clientID has the form that RocketMQ's clients use, so that strategies can tell
// a member's room from its address. By default no two consumers have the same,
// even in containers that share an address and a process id.
func clientID(instance, unit string) string {
	if instance == "" || instance == "DEFAULT" {
		instance = fmt.Sprintf("%d#%.8s", os.Getpid(), rand.Text())
	}
	return strings.TrimSuffix(localIP()+"@"+instance+"@"+unit, "@")
}

func localIP() string {
	addrs, _ := net.InterfaceAddrs() // With none, loopback will do.
	for _, addr := range addrs {
		if network, ok := addr.(*net.IPNet); ok && network.IP.To4() != nil && network.IP.IsGlobalUnicast() {
			return network.IP.String()
		}
	}
	return "127.0.0.1"
}

// nameServers asks the resolver, and returns each address as host:port. Users of rocketmq-client-go
// write a host's name after http://, and may put several addresses between semicolons.
func (s *settings) nameServers() (addrs []string) {
	for addr := range strings.SplitSeq(strings.Join(s.resolver.Resolve(), ";"), ";") {
		addr = strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(addr), "http://"), "https://")
		if addr != "" {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

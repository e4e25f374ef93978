package servers

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"
)

// Proxy is RocketMQ 5's own proxy, in cluster mode. Its ports listen on every interface, which in the
// sandbox is only loopback.
type Proxy struct {
	*Process
	// Addr is where clients of the remoting protocol connect, as to a name server.
	Addr string
	// GRPCAddr is where gRPC clients do.
	GRPCAddr string
}

// StartProxy starts a proxy in front of a name server, whose cluster must have a broker by then. The
// settings are keys of the proxy's JSON file, and may be nil. It ends with the test.
func StartProxy(tb testing.TB, nameServer string, settings map[string]any) *Proxy {
	tb.Helper()
	sandbox := sandboxOf(tb)
	jars, err := proxyJars().dir()
	must(tb, err)
	port := sandbox.ports(2)
	all := map[string]any{
		"rocketMQClusterName": "DefaultCluster", "namesrvAddr": nameServer,
		"remotingListenPort": port, "grpcServerPort": port + 1,
		"remotingAccessAddr": "127.0.0.1", "localServeAddr": "127.0.0.1",
	}
	maps.Copy(all, settings)
	text, err := json.Marshal(all)
	must(tb, err)

	home := filepath.Join(sandbox.memoryDir(), fmt.Sprint("proxy-", port))
	conf, logging := filepath.Join(home, "proxy.json"), filepath.Join(home, "logback.xml")
	must(tb, os.Mkdir(home, 0o750))
	must(tb, os.WriteFile(conf, text, 0o600))
	must(tb, os.WriteFile(logging, []byte("<configuration/>"), 0o600))
	process, err := tool{"java", "openjdk-17-jre-headless"}.start(home, "startup successfully",
		"-Xmx256m", "-XX:+UseSerialGC", "-XX:-UsePerfData", quickCompiler,
		"-Duser.home="+home, "-DRMQ_PROXY_HOME="+home, "-Djava.io.tmpdir="+home, "-Drmq.logback.configurationFile="+logging,
		"-cp", filepath.Join(jars, "*"), "org.apache.rocketmq.proxy.ProxyStartup", "-pm", "cluster", "-n", nameServer, "-pc", conf)
	if err != nil {
		tb.Fatalf("start RocketMQ's proxy: %v", err)
	}
	tb.Cleanup(process.Kill)
	return &Proxy{Process: process, Addr: loopback(port), GRPCAddr: loopback(port + 1)}
}

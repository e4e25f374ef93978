version: "2"

run:
  build-tags: [integration, lint] # lint leaves out an example's SQLite driver
  allow-parallel-runners: true

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/delayd/delayd]

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck and unused
  enable:
    - asasalint
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - exhaustive
    - forbidigo
    - gocheckcompilerdirectives
    - gochecknoinits
    - gocognit
    - gocritic
    - gomoddirectives
    - gosec
    - intrange
    - makezero
    - misspell
    - modernize
    - nilerr
    - nilnesserr
    - nolintlint
    - nosprintfhostport
    - reassign
    - revive
    - sloglint
    - testableexamples
    - testifylint
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign

  settings:
    # The imports that each part of the module may have, outside its tests.
    # "lax" allows whatever is not denied; of two prefixes that match, the longer wins.
    # A path that ends in $ means that package alone, and not those below it.
    depguard:
      rules:
        message-and-topology:
          files: ["${config-path}/message/**", "${config-path}/topology/**", "!$test"]
          list-mode: strict
          allow: [$gostd]
        store:
          files: ["${config-path}/store/**", "${config-path}/internal/redisstore/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/delayd/delayd/internal/intake/topicset
            - github.com/delayd/delayd/internal/observe/tracecontext
            - github.com/delayd/delayd/internal/redisstore
            - github.com/delayd/delayd/internal/spelling
            - github.com/delayd/delayd/internal/wait
            - github.com/delayd/delayd/message
          deny:
            - &the-rest
              pkg: github.com/delayd/delayd
              desc: the layout has no such arrow
            - &rocketmq
              pkg: github.com/apache/rocketmq-client-go
              desc: this package must not depend on RocketMQ
        stored-format: # It does no I/O.
          files: ["${config-path}/internal/redisstore/record/**", "!$test"]
          list-mode: lax
          allow: [github.com/delayd/delayd/message]
          deny:
            - *the-rest
            - &redis
              pkg: github.com/redis
              desc: only the store's other packages touch Redis
        scheduler:
          files: ["${config-path}/scheduler/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/delayd/delayd/internal/redisstore
            - github.com/delayd/delayd/internal/wait
            - github.com/delayd/delayd/message
            - github.com/delayd/delayd/scheduler
          deny: [*the-rest, *rocketmq, *redis]
        intake:
          files: ["${config-path}/internal/intake/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/delayd/delayd/internal/intake
            - github.com/delayd/delayd/internal/redisstore
            - github.com/delayd/delayd/message
            - github.com/delayd/delayd/scheduler/cron
          deny: [*the-rest, *rocketmq, *redis]
        router-and-webhook: # The package of a new kind of destination falls under this rule too.
          files: ["${config-path}/dispatch/**", "!${config-path}/dispatch/rocketmq/**", "!${config-path}/dispatch/selector/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/delayd/delayd/dispatch$
            - github.com/delayd/delayd/dispatch/internal
            - github.com/delayd/delayd/internal/intake/topicset
            - github.com/delayd/delayd/internal/observe/tracecontext
            - github.com/delayd/delayd/message
          deny: [*the-rest, *rocketmq, *redis]
        rocketmq-destination:
          files: ["${config-path}/dispatch/rocketmq/**", "${config-path}/dispatch/selector/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/delayd/delayd/dispatch/internal
            - github.com/delayd/delayd/dispatch/selector
            - github.com/delayd/delayd/internal/rocketmq
            - github.com/delayd/delayd/internal/wait
            - github.com/delayd/delayd/message
            - github.com/delayd/delayd/topology
          deny: [*the-rest, *redis]
        destination:
          files: ["${config-path}/internal/destination/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/delayd/delayd/dispatch
            - github.com/delayd/delayd/internal/config/setting
            - github.com/delayd/delayd/internal/intake/topicset
            - github.com/delayd/delayd/internal/observe/health
            - github.com/delayd/delayd/internal/observe/overview
            - github.com/delayd/delayd/internal/rocketmq
            - github.com/delayd/delayd/internal/spelling
            - github.com/delayd/delayd/message
            - github.com/delayd/delayd/topology
          deny: [*the-rest, *redis]
        rocketmq:
          files: ["${config-path}/internal/rocketmq/**", "!${config-path}/internal/rocketmq/gateway/park/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/delayd/delayd/consumerdelay$
            - github.com/delayd/delayd/internal/intake/timetext
            - github.com/delayd/delayd/internal/rocketmq
            - github.com/delayd/delayd/internal/wait
            - github.com/delayd/delayd/message
          deny: [*the-rest, *redis]
        gateway-park: # The one part of the gateway that reaches the stored messages.
          files: ["${config-path}/internal/rocketmq/gateway/park/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/delayd/delayd/internal/intake
            - github.com/delayd/delayd/internal/observe/tracecontext
            - github.com/delayd/delayd/internal/redisstore$
            - github.com/delayd/delayd/internal/rocketmq
            - github.com/delayd/delayd/internal/wait
            - github.com/delayd/delayd/message
          deny: [*the-rest, *redis]
        rocketmq-protocol: # The one codec depends on nothing of ours.
          files: ["${config-path}/internal/rocketmq/protocol/**", "!$test"]
          list-mode: lax
          deny: [*the-rest, *redis]
        relay-and-mirror:
          files: ["${config-path}/internal/relay/**", "${config-path}/internal/mirror/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/delayd/delayd/consumerdelay
            - github.com/delayd/delayd/dispatch/rocketmq
            - github.com/delayd/delayd/dispatch/selector
            - github.com/delayd/delayd/internal/intake
            - github.com/delayd/delayd/internal/redisstore$
            - github.com/delayd/delayd/internal/redisstore/record
            - github.com/delayd/delayd/internal/rocketmq
            - github.com/delayd/delayd/internal/wait
            - github.com/delayd/delayd/message
          deny: [*the-rest, *redis]
        httpapi:
          files: ["${config-path}/internal/httpapi/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/delayd/delayd/internal/httpapi
            - github.com/delayd/delayd/internal/intake
            - github.com/delayd/delayd/internal/observe/overview
            - github.com/delayd/delayd/internal/observe/tracecontext
            - github.com/delayd/delayd/internal/redisstore$
            - github.com/delayd/delayd/internal/spelling
            - github.com/delayd/delayd/message
            - github.com/delayd/delayd/scheduler/cron
          deny: [*the-rest, *rocketmq, *redis]
        observe:
          files: ["${config-path}/internal/observe/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/delayd/delayd/consumerdelay/metrics
            - github.com/delayd/delayd/internal/httpapi/access
            - github.com/delayd/delayd/internal/httpapi/wire
            - github.com/delayd/delayd/internal/mirror
            - github.com/delayd/delayd/internal/observe
            - github.com/delayd/delayd/internal/redisstore
            - github.com/delayd/delayd/internal/relay
            - github.com/delayd/delayd/internal/rocketmq/gateway
            - github.com/delayd/delayd/message
            - github.com/delayd/delayd/scheduler$
          deny: [*the-rest, *rocketmq, *redis]
        config:
          files: ["${config-path}/internal/config/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/delayd/delayd/consumerdelay
            - github.com/delayd/delayd/internal/config
            - github.com/delayd/delayd/internal/destination
            - github.com/delayd/delayd/internal/httpapi/access
            - github.com/delayd/delayd/internal/intake/topicset
            - github.com/delayd/delayd/internal/mirror
            - github.com/delayd/delayd/internal/redisstore
            - github.com/delayd/delayd/internal/relay
            - github.com/delayd/delayd/internal/rocketmq
            - github.com/delayd/delayd/internal/spelling
            - github.com/delayd/delayd/message
            - github.com/delayd/delayd/scheduler$
            - github.com/delayd/delayd/topology
          deny: [*the-rest]
        consumerdelay:
          files: ["${config-path}/consumerdelay/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/delayd/delayd/consumerdelay
            - github.com/delayd/delayd/internal/rocketmq
            - github.com/delayd/delayd/internal/wait
            - github.com/delayd/delayd/topology
          deny: [*the-rest, *redis]
        client:
          files: ["${config-path}/client/**", "${config-path}/internal/httpapi/wire/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/delayd/delayd/client
            - github.com/delayd/delayd/internal/httpapi/wire
            - github.com/delayd/delayd/internal/intake/timetext
            - github.com/delayd/delayd/internal/spelling
            - github.com/delayd/delayd/message
          deny: [*the-rest, *rocketmq, *redis]
        delayproducer:
          files: ["${config-path}/delayproducer/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/delayd/delayd/internal/observe/tracecontext
            - github.com/delayd/delayd/internal/rocketmq/convert
            - github.com/delayd/delayd/internal/rocketmq/protocol
            - github.com/delayd/delayd/message
          deny: [*the-rest, *redis]
        opentelemetry:
          files: ["$all", "!${config-path}/internal/observe/tracing/**", "!${config-path}/internal/testing/otlptest/**", "!$test"]
          list-mode: lax
          deny:
            - pkg: go.opentelemetry.io
              desc: programs that import delayd must not get OpenTelemetry with it
        leaves: # Public packages import these, so they bring nothing else along.
          files:
            - "${config-path}/internal/{spelling,wait}/**"
            - "${config-path}/internal/intake/{timetext,topicset}/**"
            - "${config-path}/internal/observe/tracecontext/**"
            - "${config-path}/internal/rocketmq/javatext/**"
            - "!$test"
          list-mode: strict
          allow: [$gostd, github.com/delayd/delayd/message]
        console: # It has only the HTTP API.
          files: ["${config-path}/internal/httpapi/console/**", "!$test"]
          list-mode: strict
          allow: [$gostd]
        examples:
          files: ["${config-path}/examples/**", "!$test"]
          list-mode: lax
          deny:
            - pkg: github.com/delayd/delayd/internal
              desc: users can't import this, so a copy of the example would not build
            - pkg: github.com/delayd/delayd/integration
              desc: an example must not depend on the tests
        command:
          files: ["${config-path}/cmd/**", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/delayd/delayd/internal/cli]
        daemon: # It wires everything together, and only the commands use it.
          files: ["${config-path}/internal/daemon/**", "!$test"]
          list-mode: lax
          deny:
            - pkg: github.com/delayd/delayd/internal/cli
              desc: the commands depend on the daemon, and not the other way round
        internal:
          files: ["${config-path}/internal/**", "!${config-path}/internal/testing/**", "!$test"]
          list-mode: lax
          deny:
            - pkg: github.com/delayd/delayd/integration
              desc: the product must not depend on its tests
            - pkg: github.com/delayd/delayd/internal/testing
              desc: the product must not depend on its tests' helpers
            - pkg: github.com/delayd/delayd/bench
              desc: the product must not depend on its benchmarks
    errcheck:
      check-type-assertions: true
    exhaustive:
      default-signifies-exhaustive: true
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^(fmt\.Print.*|log\.(Print|Fatal|Panic).*|print|println)$
          msg: write to a logger or a writer that was passed in
    gosec:
      excludes:
        - G104 # errcheck's job
        - G115 # flags every conversion between integer types, bounded or not
        - G304 # reading the file that a user names is the point of --config and --file
        - G404 # jitter and seeded tests need no cryptographic randomness
    govet:
      enable: [nilness, unusedwrite]
    nolintlint:
      require-explanation: true
      require-specific: true
    sloglint:
      no-global: all
      static-msg: true
    testifylint:
      disable: [require-error] # whether a test can go on after a failure is its own call
    thelper:
      test: { begin: false }
      benchmark: { begin: false }
      tb: { begin: false }

  exclusions:
    presets: [std-error-handling]
    rules:
      # Tests make up credentials, run programs and print the output of examples.
      - path: _test\.go$|(^|/)(integration|internal/testing/servers)/
        linters: [forbidigo, gosec]
      - path: _test\.go$
        linters: [unparam]

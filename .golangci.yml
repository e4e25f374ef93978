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
            - github.com/delayd/delayd/internal/redisstore
            - github.com/delayd/delayd/internal/spelling
            - github.com/delayd/delayd/internal/observe/tracecontext
            - github.com/delayd/delayd/message
          deny:
            - &the-rest
              pkg: github.com/delayd/delayd
              desc: the layout has no such arrow
            - &rocketmq
              pkg: github.com/apache/rocketmq-client-go
              desc: this package must not depend on RocketMQ
        scheduler:
          files: ["${config-path}/scheduler/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/delayd/delayd/internal/redisstore
            - github.com/delayd/delayd/internal/wait
            - github.com/delayd/delayd/message
            - github.com/delayd/delayd/scheduler
            - github.com/delayd/delayd/store
          deny:
            - *the-rest
            - *rocketmq
            - &redis
              pkg: github.com/redis
              desc: only the store touches Redis
        dispatch:
          files: ["${config-path}/dispatch/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/delayd/delayd/dispatch
            - github.com/delayd/delayd/internal/rocketmq/javatext
            - github.com/delayd/delayd/internal/rocketmq/remoting
            - github.com/delayd/delayd/internal/observe/tracecontext
            - github.com/delayd/delayd/message
            - github.com/delayd/delayd/topology
          deny: [*the-rest, *redis]
        consumerdelay:
          files: ["${config-path}/consumerdelay/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/delayd/delayd/consumerdelay
            - github.com/delayd/delayd/internal/rocketmq/javatext
            - github.com/delayd/delayd/internal/rocketmq/mqgroup
            - github.com/delayd/delayd/internal/rocketmq/partial
            - github.com/delayd/delayd/internal/rocketmq/remoting
            - github.com/delayd/delayd/internal/wait
            - github.com/delayd/delayd/topology
          deny: [*the-rest, *redis]
        client:
          files: ["${config-path}/client/**", "${config-path}/internal/httpapi/wire/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/delayd/delayd/client
            - github.com/delayd/delayd/internal/spelling
            - github.com/delayd/delayd/internal/httpapi/wire
            - github.com/delayd/delayd/message
          deny:
            - *the-rest
            - *redis
            - *rocketmq
            - pkg: github.com/alicebob/miniredis
              desc: the client pulls in no Redis code
        delayproducer:
          files: ["${config-path}/delayproducer/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/delayd/delayd/internal/rocketmq/convert
            - github.com/delayd/delayd/internal/observe/tracecontext
            - github.com/delayd/delayd/message
          deny: [*the-rest, *redis]
        opentelemetry:
          files: ["$all", "!${config-path}/internal/observe/tracing/**", "!${config-path}/internal/testing/otlptest/**", "!$test"]
          list-mode: lax
          deny:
            - pkg: go.opentelemetry.io
              desc: programs that import delayd must not get OpenTelemetry with it
        helpers: # Public packages import these.
          files: ["${config-path}/internal/{javatext,tracecontext,wait}/**", "!$test"]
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
        internal:
          files: ["${config-path}/internal/**", "!$test"]
          list-mode: lax
          deny:
            - pkg: github.com/delayd/delayd/integration
              desc: the product must not depend on its tests
            - pkg: github.com/delayd/delayd/internal/testing/servers
              desc: the product must not depend on its tests' servers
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

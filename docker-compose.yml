# delayd, Redis and RocketMQ on one machine, with no authentication. See docs/guides/install.md.
# The console is at http://127.0.0.1:7480/.
name: delayd

# A broker gives every client the same address for itself. All the services share
# one network stack, so 127.0.0.1:10911 is right for them and for the host alike.
x-server: &server
  network_mode: service:network
  restart: unless-stopped

x-healthcheck: &healthcheck
  interval: 3s
  timeout: 5s
  start_period: 2m

services:
  # Owns that stack and does nothing else, so that any server can restart without it.
  network:
    image: &redis-image redis:7.4-alpine
    entrypoint: [tail, -f, /dev/null]
    init: true
    user: nobody
    restart: unless-stopped
    ports:
      - 127.0.0.1:7480:7480 # delayd's API, console and metrics
      - 127.0.0.1:9876:9876 # name server
      - 127.0.0.1:10911:10911 # broker; the two numbers must be the same
      - 127.0.0.1:9877:9877 # delayd's gateway, as a name server
      - 127.0.0.1:9975-9977:9975-9977 # the gateway's ports for the broker; again the same on both sides

  delayd:
    <<: *server
    build: .
    environment:
      DELAYD_REDIS: redis://127.0.0.1:6379
      DELAYD_ROCKETMQ: 127.0.0.1:9876
      DELAYD_GATEWAY_LISTEN: 0.0.0.0:9877
      DELAYD_GATEWAY_ADVERTISE: 127.0.0.1 # The host may not reach the container's own address.
      # The ports are published on the host's loopback only. To go wider, set DELAYD_ADMIN_TOKEN
      # instead, and turn on the broker's ACL for the gateway.
      DELAYD_ALLOW_UNAUTHENTICATED: "true"
    read_only: true
    tmpfs: [/tmp] # where `delayd export` sorts
    cap_drop: [ALL]
    stop_grace_period: 90s # a node that finishes its sends repeats nothing, and fails no client
    depends_on:
      redis: { condition: service_healthy }
      broker: { condition: service_healthy }
    healthcheck:
      <<: *healthcheck
      test: [CMD, delayd, health, --ready]

  redis:
    <<: *server
    image: *redis-image
    # delayd loses nothing only if Redis keeps each write that it has acknowledged.
    command: >-
      redis-server --bind 127.0.0.1 --appendonly yes --appendfsync always
      --maxmemory 1gb --maxmemory-policy noeviction
    volumes:
      - redis:/data
    healthcheck:
      <<: *healthcheck
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]

  # RocketMQ's servers start without the image's scripts, which don't pass SIGTERM on to Java.
  nameserver:
    <<: *server
    image: &rocketmq-image apache/rocketmq:5.3.3
    entrypoint: >-
      java -Xmx256m -cp ../lib/* -Drmq.logback.configurationFile=rmq.namesrv.logback.xml
      org.apache.rocketmq.namesrv.NamesrvStartup
    healthcheck:
      <<: *healthcheck
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/9876"]

  broker:
    <<: *server
    image: *rocketmq-image
    entrypoint: >-
      java -Xmx1g -cp ../lib/* -Drmq.logback.configurationFile=rmq.broker.logback.xml
      org.apache.rocketmq.broker.BrokerStartup -c /etc/broker.properties
    configs:
      - { source: broker, target: /etc/broker.properties }
    volumes:
      - &broker-store broker:/home/rocketmq/store
    stop_grace_period: 1m
    depends_on:
      nameserver: { condition: service_healthy }
      broker-volume: { condition: service_completed_successfully }
    healthcheck:
      <<: *healthcheck
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/10911"]

  # The image has no store folder, so a new volume belongs to root, and the broker can't write to it.
  broker-volume:
    image: *rocketmq-image
    entrypoint: [chown, "rocketmq:rocketmq", /home/rocketmq/store]
    user: root
    network_mode: none
    volumes:
      - *broker-store

configs:
  broker:
    content: |
      brokerName=broker-a
      brokerIP1=127.0.0.1
      namesrvAddr=127.0.0.1:9876
      storePathRootDir=/home/rocketmq/store
      autoCreateTopicEnable=true
      # delayd forgets a message once the broker has accepted it, so it must be on disk by then.
      flushDiskType=SYNC_FLUSH

volumes:
  redis:
  broker:

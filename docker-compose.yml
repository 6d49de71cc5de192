# One broker, one Redis, a worker and the tuner. Add workers with `--scale worker=3`.
name: feedloom

x-feedloom: &feedloom
  build: .
  restart: unless-stopped
  stop_grace_period: 15s
  environment:
    FEEDLOOM_BROKERS: kafka:19092
    FEEDLOOM_REDIS: redis://redis:6379
    FEEDLOOM_MONITORING_HOST: 0.0.0.0 # Inside the container. The host publishes it on loopback only.
    FEEDLOOM_MONITORING_PORT: 9464
  volumes:
    - kernels:/home/feedloom/.cache
  depends_on:
    kafka:
      condition: service_healthy
    redis:
      condition: service_healthy

services:
  kafka:
    image: apache/kafka:4.1.1
    restart: unless-stopped
    ports:
      - 127.0.0.1:9092:9092
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,COMPOSE://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,COMPOSE://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,COMPOSE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: COMPOSE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false" # feedloom creates its topics, with the right clean-up policy.
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 10s
      timeout: 15s
      start_period: 60s

  redis:
    image: redis:8
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction]
    ports:
      - 127.0.0.1:6379:6379
    volumes:
      - redis:/data
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
      timeout: 3s
      start_period: 30s

  worker:
    <<: *feedloom
    command: [worker]
    ports:
      - 127.0.0.1::9464 # A free port for each worker: `docker compose port worker 9464`.
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/readyz', timeout=3)"]
      interval: 10s
      timeout: 5s
      start_period: 120s # The first start compiles the kernels.

  tuner:
    <<: *feedloom
    command: [tuner]

volumes:
  kafka:
  redis:
  kernels:

# Rienda with its Redis, optionally PostgreSQL, and its monitoring. docs/docker.md says how to start it.
name: rienda

x-environment: &environment
  REDIS_URL: redis://:${REDIS_PASSWORD:?Set REDIS_PASSWORD to letters and digits}@redis:6379
  # Your own server, else that of the profile "postgres", else none: Redis is then the store.
  RIENDA_DATABASE_URL: ${RIENDA_DATABASE_URL:-${RIENDA_POSTGRES_PASSWORD:+postgres://rienda:${RIENDA_POSTGRES_PASSWORD}@postgres:5432/rienda?sslmode=disable}}
  RIENDA_PUBLIC_URL: ${RIENDA_PUBLIC_URL:-http://127.0.0.1:7420}
  HOST: 0.0.0.0
  PORT: "7420"
  RIENDA_HEALTH_PORT: "7420"
  RIENDA_TRACE_CONTENT: ${RIENDA_TRACE_CONTENT:-false}
  OTEL_EXPORTER_OTLP_ENDPOINT: http://collector:4318
  OTEL_METRICS_EXPORTER: prometheus
  OTEL_EXPORTER_PROMETHEUS_HOST: 0.0.0.0

x-service: &service
  image: rienda-project
  # The API builds it, once, for all four.
  pull_policy: never
  user: node
  read_only: true
  # It is also the home folder, where npx keeps the programs that it runs.
  tmpfs: ["/tmp:exec,mode=1777"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  # A little more than RIENDA_SHUTDOWN_MS, so that a drain is never cut short.
  stop_grace_period: 35s
  depends_on:
    redis: { condition: service_started }
    postgres: { condition: service_started, required: false }
  environment: *environment
  healthcheck:
    test:
      [
        CMD,
        node,
        -e,
        "fetch('http://127.0.0.1:' + process.env.PORT + '/readyz').then((answer) => process.exit(answer.ok ? 0 : 1))",
      ]
    interval: 10s
    timeout: 5s
    start_period: 30s

services:
  redis:
    image: redis:8.2
    command:
      [
        sh,
        -c,
        'exec docker-entrypoint.sh redis-server --requirepass "$$REDISCLI_AUTH" --appendonly yes --appendfsync always --maxmemory-policy noeviction --maxmemory "$$MAXMEMORY"',
      ]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?Set REDIS_PASSWORD to letters and digits}
      MAXMEMORY: ${REDIS_MAXMEMORY:-2gb}
    volumes: [redis:/data]
    restart: unless-stopped
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 10s

  postgres:
    profiles: [postgres]
    image: postgres:18
    environment:
      POSTGRES_USER: rienda
      POSTGRES_DB: rienda
      # The image refuses to start while this is empty.
      POSTGRES_PASSWORD: ${RIENDA_POSTGRES_PASSWORD:-}
    volumes: [postgres:/var/lib/postgresql]
    shm_size: 256mb
    restart: unless-stopped
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, rienda]
      interval: 10s

  api:
    <<: *service
    pull_policy: build
    build:
      dockerfile: infra/Dockerfile
      additional_contexts:
        project: ${RIENDA_PROJECT:-./examples/refund-desk}
    command: [rienda, start, api]
    environment:
      <<: *environment
      RIENDA_ADMIN_KEY: ${RIENDA_ADMIN_KEY:?Set RIENDA_ADMIN_KEY to 16 characters or more}
      RIENDA_SIGNING_KEY: ${RIENDA_SIGNING_KEY:-}
      RIENDA_MODEL: ${RIENDA_MODEL:?Set RIENDA_MODEL, such as anthropic/claude-haiku-4-5}
      RIENDA_TRACE_URL: http://127.0.0.1:16686/trace/{traceId}
    env_file: [{ path: secrets/receivers.env, required: false }]
    # One port for each replica: set API_PORTS=7420-7421 before scaling to two.
    ports: ["127.0.0.1:${API_PORTS:-7420}:7420"]

  orchestrator:
    <<: *service
    command: [rienda, start, orchestrator]
    environment:
      <<: *environment
      RIENDA_MODEL: ${RIENDA_MODEL:?Set RIENDA_MODEL, such as anthropic/claude-haiku-4-5}
    env_file: [{ path: secrets/models.env, required: false }]

  tool-worker:
    <<: *service
    command: [rienda, start, tool-worker]
    env_file: [{ path: secrets/tools.env, required: false }]
    volumes: [tools:/project/.rienda]

  approvals:
    <<: *service
    command: [rienda, start, approvals]
    env_file: [{ path: secrets/receivers.env, required: false }]

  collector:
    image: otel/opentelemetry-collector:0.128.0
    volumes: ["./infra/collector.yaml:/etc/otelcol/config.yaml:ro"]
    restart: unless-stopped

  jaeger:
    image: jaegertracing/all-in-one:1.70.0
    environment:
      MEMORY_MAX_TRACES: "50000"
    ports: ["127.0.0.1:16686:16686"]
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes: ["./infra/prometheus:/etc/prometheus:ro", prometheus:/prometheus]
    ports: ["127.0.0.1:9090:9090"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?Set GRAFANA_PASSWORD}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./infra/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./infra/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]
    restart: unless-stopped

volumes:
  redis:
  postgres:
  tools:
  prometheus:
  grafana:

# cp env.example .env, fill it in, then: docker compose up --build --wait
name: deskhand

x-store-keys: &store-keys
  AWS_ACCESS_KEY_ID: deskhand
  AWS_SECRET_ACCESS_KEY: ${STORE_SECRET:?see env.example}

x-deskhand: &deskhand
  build: {context: ../.., dockerfile: deploy/Dockerfile}
  env_file: [&sites {path: "${SITES_ENV:-sites.env}", required: false}]
  environment: &deskhand-environment
    <<: *store-keys
    AWS_ENDPOINT_URL: http://store:8333
    AWS_REGION: us-east-1
    DESKHAND_STORE: s3://deskhand
    DESKHAND_SEAL_KEY: ${DESKHAND_SEAL_KEY:?see env.example}
    DESKHAND_PAYLOAD_KEYS: ${DESKHAND_PAYLOAD_KEYS:-}
    TEMPORAL_ADDRESS: temporal:7233
    OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4318
    OTEL_EXPORTER_OTLP_PROTOCOL: http/protobuf
    # Jaeger takes traces only.
    OTEL_METRICS_EXPORTER: none
    OTEL_LOGS_EXPORTER: none
  volumes: ["${PLAYBOOKS:-../../playbooks}:/playbooks:ro"]
  extra_hosts: ["host.docker.internal:host-gateway"]
  read_only: true
  tmpfs: [/tmp, "/home/deskhand:uid=10001,mode=700"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 60s
  restart: unless-stopped
  depends_on:
    namespace: {condition: service_completed_successfully}
    store: {condition: service_healthy}
  healthcheck: &worker-is-ready
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8420/readyz', timeout=4)"]
    interval: 10s
    start_period: 60s

x-temporal-tools: &temporal-tools
  image: temporalio/admin-tools:1.31.0
  entrypoint: [/bin/sh, /prepare.sh]
  volumes: ["./prepare.sh:/prepare.sh:ro"]
  restart: on-failure

services:
  api:
    <<: *deskhand
    command: [api, --host, 0.0.0.0, --port, "8420"]
    environment:
      <<: *deskhand-environment
      DESKHAND_API_KEY: ${DESKHAND_API_KEY:?see env.example}
      DESKHAND_CODEC_ORIGINS: http://localhost:${UI_PORT:-8233}
      DESKHAND_TEMPORAL_UI: http://localhost:${UI_PORT:-8233}
    ports: ["127.0.0.1:${API_PORT:-8420}:8420"]
    healthcheck:
      <<: *worker-is-ready
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8420/healthz?ready=true', timeout=4)"]

  runs:
    <<: *deskhand
    command: [worker, --role, runs, --host, 0.0.0.0, --port, "8420"]

  models:
    <<: *deskhand
    command: [worker, --role, models, --host, 0.0.0.0, --port, "8420"]
    env_file: [*sites, {path: models.env, required: false}]

  browsers:
    <<: *deskhand
    command: [worker, --role, browsers, --slots, "2", --host, 0.0.0.0, --port, "8420"]
    environment:
      <<: *deskhand-environment
      DESKHAND_LIVE_ADDRESS: 0.0.0.0:8421
    env_file: [*sites, {path: browsers.env, required: false}]
    # Chromium's sandbox needs a user namespace, which the engine's own profile forbids.
    security_opt: ["no-new-privileges:true", "seccomp=../seccomp.json"]
    deploy: {replicas: 2}

  postgres:
    image: postgres:16
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see env.example}
    volumes: ["postgres:/var/lib/postgresql/data"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, temporal]
      interval: 3s
      start_period: 60s

  schema:
    <<: *temporal-tools
    command: [schema]
    environment:
      SQL_PASSWORD: ${POSTGRES_PASSWORD}
    depends_on:
      postgres: {condition: service_healthy}

  temporal:
    image: temporalio/server:1.31.0
    environment:
      DB: postgres12
      DB_PORT: 5432
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: ${POSTGRES_PASSWORD}
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/tuning.yaml
    volumes: ["./tuning.yaml:/etc/temporal/tuning.yaml:ro"]
    ports: ["127.0.0.1:${TEMPORAL_PORT:-7233}:7233"]
    restart: unless-stopped
    depends_on:
      schema: {condition: service_completed_successfully}

  namespace:
    <<: *temporal-tools
    command: [namespace]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    depends_on: [temporal]

  temporal-ui:
    image: temporalio/ui:2.49.1
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_CODEC_ENDPOINT: http://localhost:${API_PORT:-8420}/codec
      TEMPORAL_CODEC_INCLUDE_CREDENTIALS: "true"
    ports: ["127.0.0.1:${UI_PORT:-8233}:8080"]
    restart: unless-stopped
    depends_on:
      namespace: {condition: service_completed_successfully}

  store:
    image: chrislusf/seaweedfs:4.18
    # Only the S3 port asks for keys, so the others stay inside the container.
    command: [server, -s3, -ip=127.0.0.1, -s3.ip.bind=0.0.0.0, -s3.port.iceberg=0, -master.peers=none]
    environment: *store-keys
    volumes: ["store:/data"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 3s
      start_period: 60s

  jaeger:
    image: jaegertracing/jaeger:2.10.0
    ports: ["127.0.0.1:${JAEGER_PORT:-16686}:16686"]
    restart: unless-stopped

volumes:
  postgres:
  store:

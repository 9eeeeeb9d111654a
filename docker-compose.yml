# Belay's API and workers, Temporal and its Web UI, and PostgreSQL for both. See docs/deployment.md.
name: belay

x-postgres-password: &postgres-password ${POSTGRES_PASSWORD:?set it in .env, for example to the output of openssl rand -hex 24}
x-admin-tools: &admin-tools
  image: temporalio/admin-tools:1.31.0
  entrypoint: [/bin/sh, -euc]
  restart: on-failure:10
x-belay: &belay
  build: .
  restart: unless-stopped
  # Commands outlive their parents, so something has to reap them.
  init: true
  stop_grace_period: 45s
  depends_on:
    temporal-namespace: { condition: service_completed_successfully }
    store-database: { condition: service_completed_successfully }
  env_file:
    - { path: keys.env, required: false }
  volumes:
    # With no name, so that each container has a home of its own.
    - /var/lib/belay
    # Snapshots and private copies, which all who share the workspace share too.
    - work:/var/lib/belay-work
    - ${BELAY_WORKSPACE:-workspace}:/workspace
x-belay-environment: &belay-environment
  BELAY_STORE_URL: postgres://temporal:${POSTGRES_PASSWORD}@postgres:5432/belay
  BELAY_PUBLIC_URL: ${BELAY_PUBLIC_URL:-http://127.0.0.1:7766}
  BELAY_WORK_DIR: /var/lib/belay-work
  TEMPORAL_ADDRESS: temporal:7233

services:
  postgres:
    image: postgres:16
    restart: unless-stopped
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: *postgres-password
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that initialises the volume answers on the socket alone.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, temporal]
      interval: 3s
      retries: 40

  temporal-schema:
    <<: *admin-tools
    depends_on:
      postgres: { condition: service_healthy }
    environment:
      SQL_PASSWORD: *postgres-password
    command:
      - |
        migrate() {
          sql="temporal-sql-tool --plugin postgres12 --ep postgres -p 5432 -u temporal --db $$1"
          $$sql create
          $$sql setup-schema -v 0.0
          $$sql update-schema -d "/etc/temporal/schema/postgresql/v12/$$2/versioned"
        }
        migrate temporal temporal
        migrate temporal_visibility visibility

  temporal:
    image: temporalio/server:1.31.0
    restart: unless-stopped
    depends_on:
      temporal-schema: { condition: service_completed_successfully }
    environment:
      DB: postgres12
      DB_PORT: 5432
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: *postgres-password
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/config/dynamicconfig/belay.yaml
    configs:
      - source: temporal-settings
        target: /etc/temporal/config/dynamicconfig/belay.yaml
    ports:
      - 127.0.0.1:7233:7233
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, '7233']
      interval: 3s
      retries: 60

  temporal-namespace:
    <<: *admin-tools
    depends_on:
      temporal: { condition: service_healthy }
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    command:
      - |
        temporal operator namespace describe --namespace default ||
          temporal operator namespace create --namespace default --retention 87600h

  temporal-ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    depends_on:
      temporal: { condition: service_healthy }
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    ports:
      - 127.0.0.1:8233:8080
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, '8080']
      interval: 5s
      retries: 20

  store-database:
    image: postgres:16
    restart: on-failure:10
    depends_on:
      postgres: { condition: service_healthy }
    environment:
      PGHOST: postgres
      PGUSER: temporal
      PGPASSWORD: *postgres-password
    entrypoint: [/bin/sh, -euc]
    command: ["psql -d belay -c 'select 1' || createdb belay"]

  worker:
    <<: *belay
    command: [worker]
    environment:
      <<: *belay-environment
      BELAY_METRICS_PORT: 9464
    healthcheck:
      test: [CMD, curl, -fsS, 'http://127.0.0.1:9464/readyz']
      interval: 5s
      start_period: 60s
    deploy:
      replicas: ${BELAY_WORKERS:-2}

  api:
    <<: *belay
    command: [api]
    environment:
      <<: *belay-environment
      BELAY_TOKEN: ${BELAY_TOKEN:?set it in .env, for example to the output of openssl rand -hex 24}
      BELAY_ALLOWED_HOSTS: ${BELAY_ALLOWED_HOSTS:-api}
      BELAY_TEMPORAL_UI_URL: http://127.0.0.1:8233
    ports:
      - 127.0.0.1:7766:7766
    healthcheck:
      test: [CMD, curl, -fsS, 'http://127.0.0.1:7766/readyz']
      interval: 5s
      start_period: 60s

configs:
  temporal-settings:
    content: |
      frontend.namespaceRPS.visibility: [{ value: 100 }]
      history.transferProcessorMaxPollRPS: [{ value: 1000 }]
      history.timerProcessorMaxTimeShift: [{ value: 50ms }]
      history.transferProcessorUpdateAckInterval: [{ value: 1s }]
      history.visibilityProcessorUpdateAckInterval: [{ value: 1s }]
      system.enableActivityEagerExecution: [{ value: true }]

volumes:
  postgres:
  work:
  workspace:

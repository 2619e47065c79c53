# ClickHouse, two collectors behind a balancer, and one node for everything else:
#
#   export CLICKHOUSE_PASSWORD=$(openssl rand -hex 24)
#   docker compose -f config/compose.clickhouse.yaml up
#
# The first start of `curation` prints an admin key. Apps send to 4317 or 4318, and people use 6006.
x-spanmill: &spanmill
  build: ..
  restart: unless-stopped
  stop_grace_period: 30s
  environment:
    SPANMILL_SPAN_STORE: clickhouse://spanmill:${CLICKHOUSE_PASSWORD:?set it to letters and digits}@clickhouse/spanmill
  depends_on:
    clickhouse:
      condition: service_healthy

x-collector: &collector
  <<: *spanmill
  command: [serve, --role, collector]

services:
  clickhouse:
    image: clickhouse/clickhouse-server:26.12
    restart: unless-stopped
    environment:
      CLICKHOUSE_USER: spanmill
      CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:?set it to letters and digits}
    ulimits:
      nofile: 262144
    healthcheck:
      # By name: while it sets itself up, the server answers on loopback only.
      test: [CMD, wget, -q, --spider, "http://clickhouse:8123/ping"]
      interval: 2s
      retries: 60
    volumes:
      - spans:/var/lib/clickhouse

  curation:
    <<: *spanmill
    ports:
      - 127.0.0.1:6006:6006
    volumes:
      - data:/data

  collector-1: *collector
  collector-2: *collector

  balancer:
    image: haproxy:3.2-alpine
    restart: unless-stopped
    depends_on: [collector-1, collector-2]
    ports:
      - 127.0.0.1:4317:4317
      - 127.0.0.1:4318:4318
    volumes:
      - ./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro

volumes:
  data:
  spans:

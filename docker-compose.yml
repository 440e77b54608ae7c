# docker compose up                                  serve ./models on the CPU, at 127.0.0.1:8000
# docker compose up onehop-gpu                       the same on an NVIDIA GPU, at 127.0.0.1:8001
# docker compose up balancer                         three replicas behind HAProxy, at 127.0.0.1:8002
# docker compose --profile metrics up                add Prometheus, at 127.0.0.1:9090
# docker compose run --rm train --nodes nodes.csv --edges edges.csv --label kind --name shop
# docker compose run --rm export --out tables        with --state redis://log for the replicas' graph
# docker compose run --rm loadtest --rate 2000 --p99 5
name: onehop

x-build: &build
  context: .
  args:
    EXTRAS: ${ONEHOP_EXTRAS:-redis}

x-locked-down: &locked-down
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

x-server: &server
  <<: *locked-down
  environment: &settings
    # Keys are used whenever they are set. Running without any is safe only because the ports
    # below are published on 127.0.0.1: remove this line if you publish them elsewhere.
    ONEHOP_OPEN: "1"
    ONEHOP_READ_KEY:
    ONEHOP_WRITE_KEY:
    ONEHOP_ALLOWED_HOSTS: onehop,onehop-gpu,balancer
    ONEHOP_WORKERS:
  volumes:
    - ./models:/models:ro
    - state:/state
    - /kernels # Writable, and starts as a copy of what the image compiled.
  tmpfs: [/tmp]
  stop_grace_period: 30s

# These write into the checkout, so they run as its owner.
x-tool: &tool
  user: ${ONEHOP_USER:-1000:1000}
  init: true

services:
  onehop:
    <<: *server
    build: { <<: *build, target: cpu }
    ports: ["127.0.0.1:${ONEHOP_PORT:-8000}:8000"]

  onehop-gpu:
    <<: *server
    profiles: [gpu]
    build: { <<: *build, target: gpu }
    ports: ["127.0.0.1:${ONEHOP_GPU_PORT:-8001}:8000"]
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

  balancer:
    <<: *locked-down
    profiles: [replicas]
    image: haproxy:3.2-alpine
    ports: ["127.0.0.1:${ONEHOP_BALANCER_PORT:-8002}:8080"]
    volumes:
      - ./deploy/haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro
    depends_on:
      replica: { condition: service_healthy }

  replica:
    <<: *server
    profiles: [replicas]
    build: { <<: *build, target: cpu }
    environment:
      <<: *settings
      ONEHOP_STATE: redis://log
      ONEHOP_STATE_PASSWORD:
    volumes:
      - ./models:/models:ro
      - /kernels
    networks: [default, log]
    deploy:
      replicas: ${ONEHOP_REPLICAS:-3}
    depends_on:
      log: { condition: service_healthy }

  log:
    <<: *locked-down
    profiles: [replicas]
    image: redis:7.2-bookworm
    user: redis
    entrypoint: [sh, /log-server.sh]
    environment:
      REDISCLI_AUTH: ${ONEHOP_STATE_PASSWORD:-}
    volumes:
      - ./deploy/kubernetes/log-server.sh:/log-server.sh:ro
      - log:/data
    networks: [log]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 2s
      start_period: 60s

  train:
    <<: *tool
    profiles: [train]
    build: { context: ., target: train }
    entrypoint: [onehop, train]
    command: [--help]
    environment:
      HOME: /tmp
      USER: onehop
    volumes:
      - ./models:/models
      - .:/data:ro

  export:
    <<: *tool
    profiles: [export]
    build: { context: ., target: train }
    entrypoint: [onehop, export]
    command: [--help]
    environment:
      HOME: /tmp
      ONEHOP_STATE_PASSWORD:
    volumes:
      - ./models:/models:ro
      - state:/state
      - .:/data
    networks: [log]

  loadtest:
    <<: *tool
    profiles: [loadtest]
    build: { context: ., target: loadtest }
    entrypoint: [onehop, loadtest, "http://onehop:8000"]
    command: [--rate, "500"]
    environment:
      HOME: /tmp
      ONEHOP_READ_KEY:
    volumes:
      - .:/data
    depends_on:
      onehop: { condition: service_healthy }

  prometheus:
    profiles: [metrics]
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - prometheus:/prometheus
    configs:
      - { source: read-key, target: /etc/prometheus/read-key }
    restart: unless-stopped

configs:
  read-key:
    content: ${ONEHOP_READ_KEY:-${ONEHOP_WRITE_KEY:-none}}

networks:
  log: { internal: true }

volumes:
  state:
  log:
  prometheus:

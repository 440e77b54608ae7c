# docker compose up                                  serve ./models on the CPU, at 127.0.0.1:8000
# docker compose up onehop-gpu                       the same on an NVIDIA GPU, at 127.0.0.1:8001
# docker compose --profile metrics up                add Prometheus, at 127.0.0.1:9090
# docker compose run --rm train --nodes nodes.csv --edges edges.csv --label kind --name shop
# docker compose run --rm loadtest --rate 2000 --p99 5
name: onehop

x-server: &server
  environment:
    # Keys are used whenever they are set. Running without any is safe only because the ports
    # below are published on 127.0.0.1: remove this line if you publish them elsewhere.
    ONEHOP_OPEN: "1"
    ONEHOP_READ_KEY:
    ONEHOP_WRITE_KEY:
    ONEHOP_ALLOWED_HOSTS: onehop,onehop-gpu
    ONEHOP_WORKERS:
  volumes:
    - ./models:/models:ro
    - state:/state
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s
  restart: unless-stopped

# These write into the checkout, so they run as its owner.
x-tool: &tool
  user: ${ONEHOP_USER:-1000:1000}
  init: true

services:
  onehop:
    <<: *server
    build: { context: ., target: cpu }
    ports: ["127.0.0.1:${ONEHOP_PORT:-8000}:8000"]

  onehop-gpu:
    <<: *server
    profiles: [gpu]
    build: { context: ., target: gpu }
    ports: ["127.0.0.1:${ONEHOP_GPU_PORT:-8001}:8000"]
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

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

volumes:
  state:
  prometheus:

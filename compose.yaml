# Two replicas and Valkey, reachable from this machine only, at ports 50051 and 50052.
# Not run by this project's tests, which have no Docker engine. See docs/operations.md.
x-replica: &replica
  build: .
  init: true
  read_only: true
  cap_drop: [ALL]
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    valkey: {condition: service_healthy}
  volumes: [kernels:/cache]
  environment:
    BETABUCKET_STORE: valkey://:${VALKEY_PASSWORD:?set it to `openssl rand -hex 32`}@valkey:6379
    BETABUCKET_TOKENS: admin:${BETABUCKET_TOKEN:?set it to `openssl rand -hex 32`}
    # The ports are published on loopback. Before you widen that, use TLS in place of this.
    BETABUCKET_ALLOW_PLAINTEXT_TOKENS: "true"
    BETABUCKET_METRICS: 0.0.0.0:9464
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - |
        import grpc
        from grpc_health.v1 import health_pb2 as api, health_pb2_grpc as rpc
        channel = grpc.insecure_channel("127.0.0.1:50051", [("grpc.enable_http_proxy", 0)])
        health = rpc.HealthStub(channel)
        reply = health.Check(api.HealthCheckRequest(), timeout=3)
        raise SystemExit(reply.status != reply.SERVING)
    interval: 10s
    start_period: 3m

services:
  replica-1:
    <<: *replica
    ports: ["127.0.0.1:50051:50051"]
  replica-2:
    <<: *replica
    ports: ["127.0.0.1:50052:50051"]
  valkey:
    image: valkey/valkey:9
    restart: unless-stopped
    command: valkey-server /etc/valkey.conf
    configs: [{source: valkey, target: /etc/valkey.conf}]
    volumes: [journal:/data]
    environment:
      REDISCLI_AUTH: ${VALKEY_PASSWORD}
    healthcheck:
      test: [CMD-SHELL, valkey-cli ping | grep -q PONG]
      interval: 2s
      start_period: 1m

configs:
  # A file, since any user of the host can read a process's arguments.
  valkey:
    content: |
      appendonly yes
      appendfsync always
      maxmemory-policy noeviction
      requirepass ${VALKEY_PASSWORD}

volumes:
  journal:
  kernels:

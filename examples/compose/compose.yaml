# Three nodes on one host. In this folder:
#
#   export WEIR_CLUSTER_KEY=$(openssl rand -hex 32)
#   docker compose up --build --wait
#   docker compose exec weir-1 weir status
name: weir

x-node: &node
  build: ../..
  command:
    - serve
    - --join=weir-1,weir-2,weir-3
    - --cluster-key-file=/run/secrets/cluster-key
  secrets: [cluster-key]
  healthcheck:
    test: [CMD, weir, check, healthcheck, --mode=peek]
    interval: 5s
  mem_limit: 1g
  # Longer than --leave-timeout, with time left to save.
  stop_grace_period: 45s
  restart: unless-stopped
  cap_drop: [ALL]

services:
  weir-1:
    <<: *node
    ports: ["127.0.0.1:8080:8080", "127.0.0.1:8081:8081"]
    volumes: ["data-1:/data"]
  weir-2:
    <<: *node
    ports: ["127.0.0.1:8180:8080", "127.0.0.1:8181:8081"]
    volumes: ["data-2:/data"]
  weir-3:
    <<: *node
    ports: ["127.0.0.1:8280:8080", "127.0.0.1:8281:8081"]
    volumes: ["data-3:/data"]

secrets:
  cluster-key:
    environment: WEIR_CLUSTER_KEY

volumes:
  data-1:
  data-2:
  data-3:

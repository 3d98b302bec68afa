# Neo4j and kgrec: see docs/server.md.
name: kgrec

x-environment: &environment
  NEO4J_URI: bolt://localhost:7687
  NEO4J_PASSWORD: ${NEO4J_PASSWORD:?set it in docker/.env}

x-kgrec: &kgrec
  build:
    context: ..
    dockerfile: docker/Dockerfile
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    neo4j:
      condition: service_healthy
  volumes:
    - home:/home/kgrec
    - ${KGREC_FILES:-./files}:/files:ro

services:
  neo4j:
    image: neo4j:2026.08.1
    restart: unless-stopped
    environment:
      NEO4J_AUTH: neo4j/${NEO4J_PASSWORD:?set it in docker/.env}
      NEO4J_server_memory_heap_max__size: ${NEO4J_HEAP:-1g}
      NEO4J_server_memory_pagecache_size: ${NEO4J_PAGE_CACHE:-1g}
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_dbms_fleet__manager_enabled: "false"
      NEO4J_server_fleet__discovery_enabled: "false"
      NEO4J_client_allow__telemetry: "false"
    ports:
      - 127.0.0.1:7474:7474
      - 127.0.0.1:7687:7687
    volumes:
      - graph:/data
    stop_grace_period: 1m
    healthcheck:
      # HTTP is the last thing that Neo4j starts, and this page needs no password.
      test: [CMD, wget, --quiet, --output-document=/dev/null, "http://127.0.0.1:7474"]
      interval: 5s
      timeout: 5s
      start_period: 2m

  # The commands share Neo4j's network, so that the links they print work on the host too.
  kgrec:
    <<: *kgrec
    profiles: [cli]
    network_mode: service:neo4j
    environment: *environment

  kgrec-gpu:
    <<: *kgrec
    profiles: [gpu]
    network_mode: service:neo4j
    environment: *environment
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args:
        TORCH_BACKEND: ""
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]

  serve:
    <<: *kgrec
    profiles: [serve]
    command: [serve, --host, 0.0.0.0]
    environment:
      <<: *environment
      NEO4J_URI: bolt://neo4j:7687
      KGREC_TOKEN: ${KGREC_TOKEN:-}  # the service refuses to start without one
    ports:
      - 127.0.0.1:8765:8765

volumes:
  graph:
  home:

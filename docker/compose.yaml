# Needs NEO4J_PASSWORD and FGKG_TOKEN, in the environment or in docker/.env. See docs/deployment.md.
name: fgkg

services:
  fgkg:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    environment:
      FGKG_TOKEN: ${FGKG_TOKEN:?set FGKG_TOKEN to 16 or more characters}
      NEO4J_URI: bolt://neo4j:7687
      NEO4J_USERNAME: neo4j
      NEO4J_PASSWORD: ${NEO4J_PASSWORD:?set NEO4J_PASSWORD to 8 or more characters, without a slash}
    ports:
      - ${FGKG_ADDRESS:-127.0.0.1:8000}:8000
    volumes:
      - data:/data
      - cache:/cache
      - ${FGKG_INPUT:-../examples}:/input:ro
    networks: [default, graph]
    depends_on:
      neo4j:
        condition: service_healthy
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    init: true
    stop_grace_period: 30s
    restart: unless-stopped

  neo4j:
    image: neo4j:5.26-community
    environment:
      NEO4J_AUTH: neo4j/${NEO4J_PASSWORD:?set NEO4J_PASSWORD to 8 or more characters, without a slash}
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_dbms_security_allow__csv__import__from__file__urls: "false"
      NEO4J_server_http_enabled: "false"
      NEO4J_server_memory_heap_max__size: ${NEO4J_HEAP:-2g}
      NEO4J_server_memory_pagecache_size: ${NEO4J_PAGE_CACHE:-2g}
    volumes:
      - graph:/data
      - graph-logs:/logs
    networks: [graph]
    healthcheck:
      test: ["CMD-SHELL", "NEO4J_USERNAME=neo4j NEO4J_PASSWORD=\"$${NEO4J_AUTH#*/}\" cypher-shell -a bolt://localhost:7687 'RETURN 1'"]
      interval: 30s
      timeout: 20s
      start_period: 5m
      start_interval: 5s
    stop_grace_period: 2m
    restart: unless-stopped

networks:
  # Only fgkg can reach the database, and the database can reach nothing.
  graph:
    internal: true

volumes:
  data:
  cache:
  graph:
  graph-logs:

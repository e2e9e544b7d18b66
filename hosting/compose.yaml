# PostgreSQL, a Prefect server and a worker. The passwords come from .env in this folder: see docs/hosting.md.
name: epcv

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-epcv: &epcv
  <<: *service
  # The server has the worker's image, so that both have the same Prefect.
  build:
    context: ..
    dockerfile: hosting/Dockerfile
  init: true

services:
  postgres:
    <<: *service
    image: postgres:17
    user: postgres
    environment:
      POSTGRES_USER: prefect
      POSTGRES_DB: prefect
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?Set DATABASE_PASSWORD in hosting/.env}
    volumes: ["database:/var/lib/postgresql/data"]
    networks: [database]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=prefect]
      interval: 5s
      retries: 20

  server:
    <<: *epcv
    command: [/opt/epcv/bin/prefect, --no-prompt, server, start]
    environment:
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://prefect:${DATABASE_PASSWORD}@postgres:5432/prefect
      PREFECT_SERVER_API_AUTH_STRING: team:${SERVER_PASSWORD:?Set SERVER_PASSWORD in hosting/.env}
      PREFECT_SERVER_API_CSRF_PROTECTION_ENABLED: "true"
      PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS: ${SERVER_URL:-http://127.0.0.1:4200}
      PREFECT_SERVER_API_HOST: 0.0.0.0
      PREFECT_SERVER_API_PORT: "4200"
      PREFECT_SERVER_ANALYTICS_ENABLED: "false"
      PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE: prefect.server.concurrency.lease_storage.filesystem
      PREFECT_SERVER_UI_API_URL: /api
      # Otherwise Prefect writes its copy of the UI into site-packages, which is root's.
      PREFECT_SERVER_UI_STATIC_DIRECTORY: /home/epcv/ui
    volumes: ["server:/home/epcv"]
    networks: [database, default]
    # Only on this machine. Put a proxy with TLS in front of it.
    ports: ["127.0.0.1:4200:4200"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      test:
        - CMD
        - /opt/epcv/bin/python
        - -c
        - import httpx; httpx.get("http://127.0.0.1:4200/api/health", trust_env=False).raise_for_status()
      interval: 5s
      start_period: 2m

  worker:
    <<: *epcv
    command: [/opt/epcv/bin/epcv, worker, --pool, "${POOL:-epcv}"]
    environment:
      PREFECT_API_URL: http://server:4200/api
      PREFECT_API_AUTH_STRING: team:${SERVER_PASSWORD}
      # For the links in notifications.
      PREFECT_UI_URL: ${SERVER_URL:-http://127.0.0.1:4200}
    volumes: ["worker:/home/epcv"]
    # Runs push their work before the worker ends.
    stop_grace_period: 2m
    depends_on:
      server: {condition: service_healthy}

networks:
  # The worker runs agents and checks, and so is kept away from the database.
  database: {internal: true}

volumes:
  database:
  server:
  worker:

x-planara: &planara
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 20s
  env_file: .env
  environment:
    DATABASE_URL: postgresql://planara:${POSTGRES_PASSWORD:?set it in .env}@database/planara
  volumes: [home:/var/lib/planara]
  depends_on:
    migrate: {condition: service_completed_successfully}

services:
  database:
    image: pgvector/pgvector:pg18
    restart: unless-stopped
    environment:
      POSTGRES_USER: planara
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: [database:/var/lib/postgresql]
    healthcheck:
      # By TCP, since the server that first sets the database up listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=planara]
      interval: 2s
      retries: 30

  migrate:
    <<: *planara
    command: [migrate]
    restart: "no"
    depends_on:
      database: {condition: service_healthy}

  web:
    <<: *planara
    command: [serve, --host, 0.0.0.0, --no-workers]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]

  worker:
    <<: *planara
    command: [qcluster]

volumes:
  database:
  home:

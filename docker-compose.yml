# See docs/deployment.md. Passwords go into URLs, so keep them to letters and digits: `openssl rand -hex 24`.

x-environment: &environment
  NEXTLABEL_DATABASE_URL: postgresql://nextlabel:${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}@postgres:5432/nextlabel
  NEXTLABEL_BROKER_URL: redis://:${REDIS_PASSWORD:?set REDIS_PASSWORD}@redis:6379/0
  NEXTLABEL_STORAGE_URL: ${NEXTLABEL_STORAGE_URL:?set it to s3://bucket/prefix}
  NEXTLABEL_ALLOW_PRIVATE_WEBHOOKS: ${NEXTLABEL_ALLOW_PRIVATE_WEBHOOKS:-false}
  NEXTLABEL_IMPORT_PREFIXES: ${NEXTLABEL_IMPORT_PREFIXES:-}
  NEXTLABEL_HOST: 0.0.0.0
  NEXTLABEL_PORT: "8000"
  AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:?set AWS_ACCESS_KEY_ID}
  AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?set AWS_SECRET_ACCESS_KEY}
  AWS_DEFAULT_REGION: ${AWS_DEFAULT_REGION:-us-east-1}

x-service: &service
  build: .
  environment: *environment
  init: true
  restart: unless-stopped
  depends_on:
    migrate:
      condition: service_completed_successfully
  healthcheck:
    test: ["CMD", "nextlabel", "ready"]
    interval: 60s
    timeout: 30s
    start_period: 30s

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: nextlabel
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "nextlabel"]
      interval: 5s
      start_period: 60s

  # It keeps nothing: the database is the record of every job.
  redis:
    image: redis:7
    restart: unless-stopped
    command: ["redis-server", "--save", "", "--requirepass", "${REDIS_PASSWORD:?set REDIS_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set REDIS_PASSWORD}
    healthcheck:
      test: ["CMD-SHELL", "redis-cli ping | grep PONG"]
      interval: 5s

  migrate:
    build: .
    command: ["nextlabel", "migrate"]
    environment: *environment
    depends_on:
      postgres:
        condition: service_healthy
      redis:
        condition: service_healthy

  api:
    <<: *service
    command: ["nextlabel", "serve", "--no-workers"]
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import os, urllib.request; urllib.request.urlopen(f"http://127.0.0.1:{os.environ['NEXTLABEL_PORT']}/ready")
      interval: 15s
      timeout: 15s
      start_period: 30s

  worker:
    <<: *service
    command: ["nextlabel", "worker", "--queues", "cpu"]

  trainer:
    <<: *service
    command: ["nextlabel", "worker", "--queues", "gpu"]

  gpu-trainer:
    <<: *service
    profiles: [gpu]
    build:
      context: .
      args:
        EXTRAS: "[gpu]"
    command: ["nextlabel", "worker", "--queues", "gpu"]
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: 1, capabilities: [gpu] }

volumes:
  postgres:

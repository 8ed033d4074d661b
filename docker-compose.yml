# PostgreSQL with a synthetic CDM, a trained model and a published cohort: docker compose up --build
name: omopfeat

x-job: &job
  build: .
  environment:
    OMOPFEAT_DB: postgresql://omopfeat@db:5432/omop
    PGPASSWORD: ${POSTGRES_PASSWORD:-omopfeat}
  volumes:
    - out:/out

services:
  db:
    image: postgres:17
    environment:
      POSTGRES_USER: omopfeat
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-omopfeat}
      POSTGRES_DB: omop
    ports:
      - "127.0.0.1:${POSTGRES_PORT:-5432}:5432"
    volumes:
      - data:/var/lib/postgresql/data
    shm_size: 1gb # parallel hash joins outgrow Docker's 64 MB
    healthcheck:
      # Over TCP, since the server that first sets the database up listens on its socket alone.
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "omopfeat", "--dbname", "omop"]
      interval: 2s
      retries: 60

  seed:
    <<: *job
    command: ["synth", "prostate", "--replace"]
    depends_on:
      db:
        condition: service_healthy

  train:
    <<: *job
    command: ["run", "/examples/prostate.toml", "--out", "/out"]
    depends_on:
      seed:
        condition: service_completed_successfully

  score:
    <<: *job
    command: ["score", "/out/model.omopfeat", "--cohort-id", "1"]
    depends_on:
      train:
        condition: service_completed_successfully

volumes:
  data:
  out:

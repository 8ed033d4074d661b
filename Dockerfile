FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/omopfeat \
    && /opt/omopfeat/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim
COPY --from=build /opt/omopfeat /opt/omopfeat
COPY synthetic_data/prostate/study.toml /examples/prostate.toml
RUN useradd --create-home --uid 1000 omopfeat && install -d -o omopfeat -m 700 /out
ENV PATH=/opt/omopfeat/bin:$PATH
USER omopfeat
WORKDIR /out
ENTRYPOINT ["omopfeat"]
CMD ["--help"]

FROM python:3.12-slim AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY collector collector
COPY curation curation
COPY spanmill spanmill
RUN python -m venv /opt/spanmill \
    && /opt/spanmill/bin/pip install --no-cache-dir -c constraints.txt ".[clickhouse,playground]"

FROM python:3.12-slim
COPY --from=build /opt/spanmill /opt/spanmill
RUN useradd --create-home --uid 10001 spanmill && install -d -o spanmill -m 700 /data
USER 10001
# On this address keys are required, so the first start prints an admin key.
ENV PATH=/opt/spanmill/bin:$PATH SPANMILL_DATA_DIR=/data SPANMILL_HOST=0.0.0.0
VOLUME /data
EXPOSE 6006 4317 4318
# With TLS on, override this with a check on https.
HEALTHCHECK --interval=10s --start-period=20s \
    CMD ["python", "-c", "import urllib.request as web; web.urlopen('http://127.0.0.1:6006/healthz', timeout=5)"]
ENTRYPOINT ["spanmill"]
CMD ["serve"]

# Any Debian image with Python 3.11 or later and its venv module will do.
ARG BASE=python:3.13-slim

FROM ${BASE} AS build
WORKDIR /src
COPY . .
RUN python3 -m venv /opt/runfall \
    && /opt/runfall/bin/pip install --no-cache-dir --constraint constraints.txt ".[nats,notify,otlp,prices]" \
    && /opt/runfall/bin/pip uninstall --yes pip setuptools \
    && install -m 755 docker/as-owner /opt/runfall/bin/

FROM ${BASE}
COPY --from=build /opt/runfall /opt/runfall
# The uid is only known at run time, so any user may make the private data folder in the volume.
RUN mkdir /agents && mkdir -m 1777 /data

# The agents' folders are mounted under HOME, where runfall looks for them by itself.
ENV PATH=/opt/runfall/bin:$PATH \
    HOME=/agents \
    RUNFALL_DATA_DIR=/data/runfall \
    RUNFALL_HOST=0.0.0.0 \
    RUNFALL_PORT=8417 \
    RUNFALL_NO_OPEN=1 \
    PYTHONUNBUFFERED=1
USER 1000:1000
EXPOSE 8417
HEALTHCHECK --interval=30s --timeout=5s --start-period=10s CMD ["python3", "-c", "\
import http.client, os, sys; \
server = http.client.HTTPConnection('127.0.0.1', int(os.environ['RUNFALL_PORT'])); \
server.request('GET', '/healthz'); \
sys.exit(server.getresponse().status != 200)"]
ENTRYPOINT ["as-owner", "runfall"]

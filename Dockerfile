# Not built by this project's tests, which have no Docker engine.
FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/betabucket && /opt/betabucket/bin/pip install --no-cache-dir /source

FROM python:3.11-slim
COPY --from=build /opt/betabucket /opt/betabucket
RUN useradd --uid 10001 --no-create-home betabucket \
    && install -d -o betabucket -m 700 /data /cache
USER 10001
# The kernels are compiled for the processor that runs them, so at the first start, into /cache.
ENV PATH=/opt/betabucket/bin:$PATH \
    NUMBA_CACHE_DIR=/cache \
    BETABUCKET_LISTEN=0.0.0.0:50051 \
    BETABUCKET_STORE=/data \
    BETABUCKET_LOG_FORMAT=json
VOLUME /data /cache
EXPOSE 50051
ENTRYPOINT ["betabucket"]
CMD ["serve"]

# Targets: cpu (the default) and gpu serve; train and loadtest run those commands.
# BASE is any Debian image with Python 3.11 or newer and its venv module.
# EXTRAS are added to the serving images: redis for replicas, chem for SMILES, both with a comma, or none.
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS base
RUN python3 -m venv /opt/venv \
    && useradd --uid 1000 --user-group --create-home onehop \
    && install -d -o onehop -g onehop /models /state /data /kernels
ENV PATH=/opt/venv/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    NUMBA_CACHE_DIR=/kernels \
    ONEHOP_MODELS=/models \
    ONEHOP_STATE=/state
WORKDIR /data
ENTRYPOINT ["onehop"]

FROM base AS wheel
COPY . /src
RUN pip wheel --no-cache-dir --no-deps --wheel-dir /dist /src && cp /src/constraints.txt /dist

FROM base AS train
# LightGBM, one of the baselines in the report, needs OpenMP.
# hadolint ignore=DL3008
RUN apt-get update && apt-get install --yes --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*
RUN --mount=type=bind,from=wheel,source=/dist,target=/dist --mount=type=cache,target=/root/.cache/pip \
    pip install --constraint /dist/constraints.txt "$(echo /dist/*.whl)[cpu,train,chem,redis]"
USER 1000:1000
RUN ["python", "-c", "import onehop.core.predictor"]
CMD ["train", "--help"]

FROM base AS loadtest
RUN --mount=type=bind,from=wheel,source=/dist,target=/dist --mount=type=cache,target=/root/.cache/pip \
    pip install --constraint /dist/constraints.txt "$(echo /dist/*.whl)[plot]"
USER 1000:1000
CMD ["loadtest", "--help"]

# A server on 0.0.0.0 refuses to start without a key or ONEHOP_OPEN=1, and the image sets neither.
FROM base AS server
ENV ONEHOP_HOST=0.0.0.0 \
    ONEHOP_PORT=8000
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['ONEHOP_PORT'])); c.request('GET', '/health/ready'); raise SystemExit(c.getresponse().status != 200)"]
CMD ["serve"]

# CUDA and cuDNN come as Python packages, so the host needs only its driver and the container toolkit.
FROM server AS gpu
ARG EXTRAS=redis
RUN --mount=type=bind,from=wheel,source=/dist,target=/dist --mount=type=cache,target=/root/.cache/pip \
    pip install --constraint /dist/constraints.txt "$(echo /dist/*.whl)[gpu${EXTRAS:+,$EXTRAS}]"
ENV ONEHOP_DEVICE=cuda \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 1000:1000
RUN ["python", "-c", "import onehop.core.predictor"]

FROM server AS cpu
ARG EXTRAS=redis
RUN --mount=type=bind,from=wheel,source=/dist,target=/dist --mount=type=cache,target=/root/.cache/pip \
    pip install --constraint /dist/constraints.txt "$(echo /dist/*.whl)[cpu${EXTRAS:+,$EXTRAS}]"
USER 1000:1000
# Compiles into /kernels, so that a start need not.
RUN ["python", "-c", "import onehop.core.predictor"]

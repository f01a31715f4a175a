# From the project's root:
#   docker build -f deploy/Dockerfile --target cpu -t streamproc:cpu .
#   docker build -f deploy/Dockerfile --target cuda -t streamproc:cuda .
# torch's usual build brings its own CUDA libraries, so both start from plain Python. For a smaller
# CPU image, pass the address of PyTorch's CPU builds as --build-arg TORCH_INDEX.
FROM python:3.12-slim-bookworm AS base
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates ffmpeg \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --create-home streamproc \
    && install --directory --owner streamproc /var/lib/streamproc
ENV PIP_NO_CACHE_DIR=1
WORKDIR /var/lib/streamproc
ENTRYPOINT ["streamproc"]

FROM scratch AS source
COPY pyproject.toml README.md /
COPY streamproc /streamproc
COPY stages /stages

FROM base AS cuda
ARG EXTRAS=faces
RUN --mount=from=source,target=/source pip install "/source[${EXTRAS}]"
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility,video
USER 1000

FROM base AS cpu
ARG EXTRAS=faces
ARG TORCH_INDEX
RUN pip install ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} torch torchvision
RUN --mount=from=source,target=/source pip install "/source[${EXTRAS}]"
USER 1000

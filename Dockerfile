# docker build -t throng:0.1.0 .
# docker build -t throng:0.1.0-chromium --target chromium .    for crawl --render, record --browser and explore

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release -p throng

FROM debian:bookworm-slim AS base
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home throng
COPY --from=build /source/target/release/throng /usr/local/bin/throng
# A number, so that Kubernetes can tell that it is not root.
USER 10001
WORKDIR /home/throng
ENTRYPOINT ["throng"]

FROM base AS chromium
USER 0
RUN apt-get update && apt-get install -y --no-install-recommends chromium && rm -rf /var/lib/apt/lists/*
USER 10001

FROM base

FROM rust:1.95-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    cargo install --locked --path howdah --root /installed

FROM debian:bookworm-slim
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /data howdah \
    && install --directory --owner howdah --group howdah --mode 700 /data
COPY --from=build /installed/bin/ /usr/local/bin/
USER howdah
VOLUME /data
# Points `dfs`, `mrjob` and `howdah` inside the container at its cluster.
ENV HADOOP_CONF_DIR=/data/conf
EXPOSE 9000 9870
HEALTHCHECK --interval=10s --timeout=10s --start-period=10s CMD ["howdah", "ready", "--dir", "/data", "--timeout", "5"]
# Admits nobody from outside the container. docker-compose.yml opens it, and keeps its ports on the host's loopback.
CMD ["howdah", "up", "--dir", "/data", "--listen", "0.0.0.0:9000"]

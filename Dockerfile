FROM rust:1.95-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    CARGO_PROFILE_RELEASE_STRIP=symbols cargo install --locked --path howdah --root /installed

# Not a bare image, because Streaming jobs expect a shell and the usual tools.
FROM debian:bookworm-slim
# A new volume takes the owner and mode of the directory that it is mounted on.
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /var/lib/howdah howdah \
    && install --directory --owner howdah --group howdah --mode 700 /var/lib/howdah /var/lib/howdah-secret
COPY --from=build /installed/bin/ /usr/local/bin/
USER 10001:10001
EXPOSE 9000 9870
HEALTHCHECK --interval=10s --timeout=10s --start-period=10s CMD ["howdah", "ready", "--timeout", "5"]
# A whole cluster that admits nobody from outside the container. docker-compose.yml has one that the host can use.
CMD ["howdah", "up", "--dir", "/var/lib/howdah", "--listen", "0.0.0.0:9000"]

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --no-default-features --path infra/cli --root /usr/local

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 10001 reelq && install -d -o reelq -m 700 /data
COPY --from=build /usr/local/bin/reelq /usr/local/bin/
USER 10001
VOLUME /data
EXPOSE 8080
ENTRYPOINT ["reelq"]
CMD ["serve", "--listen", "0.0.0.0:8080", "--data", "/data", "--policy", "/etc/reelq/policy.toml"]

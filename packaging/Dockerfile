# From the repository's root: docker build -f packaging/Dockerfile -t lapsed .

FROM rust:1.95-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --root /output

FROM debian:bookworm-slim
RUN useradd --system --uid 11211 --user-group lapsed \
    && install --directory --owner lapsed --group lapsed --mode 0700 /var/lib/lapsed
COPY --from=build /output/bin/lapsed /usr/local/bin/
# A number, so that Kubernetes can tell that it is not root.
USER 11211
# A container's loopback is its own, and Helm charts for memcached pass no -l.
ENV LAPSED_LISTEN=*
EXPOSE 11211
ENTRYPOINT ["lapsed"]

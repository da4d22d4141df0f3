# Build from the top of the repository: buildah build -f examples/deploy/Dockerfile -t clusterpool .
# Both bases can be replaced, as by those of a mirror. The second needs a C library as new as the first's.
ARG BUILD_IMAGE=docker.io/library/rust:1.95-trixie
ARG BASE_IMAGE=gcr.io/distroless/cc-debian13:nonroot

FROM $BUILD_IMAGE AS build
WORKDIR /src
COPY . .
RUN cargo install --locked --path crates/clusterpool-cli --bin clusterpool --root /out

FROM $BASE_IMAGE
COPY --from=build /out/bin/clusterpool /clusterpool
USER 65532:65532
ENTRYPOINT ["/clusterpool"]

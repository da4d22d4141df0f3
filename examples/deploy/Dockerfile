# Build from the top of the repository: docker build -f examples/deploy/Dockerfile -t clusterpool:0.1.1 .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --locked --release --bin clusterpool

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /src/target/release/clusterpool /clusterpool
USER 65532:65532
ENTRYPOINT ["/clusterpool"]

# A release replaces this stage with a folder of binaries, one for each architecture.
FROM rust:1.95-bookworm AS build
ARG TARGETARCH
WORKDIR /src
COPY . .
RUN scripts/build-static "/linux-$TARGETARCH/crdgate"

FROM scratch
ARG TARGETARCH
COPY --from=build /linux-$TARGETARCH/crdgate /crdgate
USER 65532:65532
EXPOSE 8443
ENTRYPOINT ["/crdgate"]

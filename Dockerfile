FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN scripts/build-static /crdgate

FROM scratch
COPY --from=build /crdgate /crdgate
USER 65532:65532
EXPOSE 8443
ENTRYPOINT ["/crdgate"]

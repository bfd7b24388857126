# docker build -t lab .                  Lab and a shell
# docker build -t lab --target bare .    Lab alone
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN scripts/release

FROM scratch AS bare
COPY --from=build /source/target/dist/lab /lab
WORKDIR /workspace
ENTRYPOINT ["/lab"]
CMD ["--help"]

FROM busybox:stable AS shell
COPY --from=build /source/target/dist/lab /usr/local/bin/lab
COPY scripts/entrypoint.sh /usr/local/bin/entrypoint.sh
WORKDIR /workspace
ENTRYPOINT ["/usr/local/bin/entrypoint.sh"]

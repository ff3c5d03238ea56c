# Adds the anygpu command to any image that has glibc 2.36 or later, libgcc and zlib:
#   docker build --build-arg BASE=rocm/dev-ubuntu-24.04 --tag anygpu .
ARG BASE=debian:12-slim

FROM rust:1.95.0-bookworm AS build
WORKDIR /source
COPY . .
RUN scripts/install /opt/anygpu

FROM $BASE
COPY --from=build /opt/anygpu /usr/local

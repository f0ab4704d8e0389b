# docker build --target server|agent|operator. See docs/kubernetes.md.

FROM --platform=$BUILDPLATFORM golang:1.26-trixie AS source
ARG TARGETARCH
ENV CGO_ENABLED=0 GOARCH=$TARGETARCH GOTOOLCHAIN=auto
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .

FROM source AS build-headland
RUN go build -trimpath -ldflags='-s -w' -o /out/ ./cmd/headland

FROM source AS build-operator
RUN go build -trimpath -ldflags='-s -w' -o /out/ ./cmd/headland-operator

# Debian, because some providers and most tools that runs call need glibc. There
# is no engine: agents get theirs from the server.
FROM debian:trixie-slim AS base
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates curl git openssh-client \
 && rm -rf /var/lib/apt/lists/* \
 && groupadd --gid 65532 headland

FROM base AS operator
COPY --from=build-operator /out/headland-operator /usr/local/bin/
USER 65532:65532
EXPOSE 8080 8081
ENTRYPOINT ["headland-operator"]

# It has tfc-agent's home, so that hooks and volumes are found where they were.
FROM base AS agent
RUN useradd --uid 65532 --gid 65532 --home-dir /home/tfc-agent --no-create-home --no-log-init tfc-agent \
 && install -d -o 65532 -g 65532 /home/tfc-agent /home/tfc-agent/.tfc-agent
COPY --from=build-headland /out/headland /usr/local/bin/
USER 65532:65532
WORKDIR /home/tfc-agent
ENTRYPOINT ["headland", "agent"]

# ssh refuses a user who is not in /etc/passwd.
FROM base AS server
RUN useradd --uid 65532 --gid 65532 --create-home --no-log-init headland \
 && install -d -o 65532 -g 65532 /var/lib/headland
COPY --from=build-headland /out/headland /usr/local/bin/
USER 65532:65532
ENV HEADLAND_DATA_DIR=/var/lib/headland HEADLAND_LISTEN=:8443
EXPOSE 8443
ENTRYPOINT ["headland", "server"]

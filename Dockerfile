FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.releaseVersion=$VERSION" -o /weir ./cmd/weir \
    && mkdir /data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /weir /usr/bin/weir
COPY --from=build --chown=65532:65532 /data /data
USER 65532:65532
ENV WEIR_BIND=0.0.0.0 WEIR_DATA_DIR=/data
VOLUME /data
EXPOSE 8080 8081 8082 7946 7946/udp 7947
ENTRYPOINT ["/usr/bin/weir"]
CMD ["serve"]

# UNTESTED: this image has never been built. docs/operations/install.md says how to run it.

FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=devel
RUN make build VERSION="$VERSION" \
    && mkdir -p /image/data /image/tmp /image/etc/ssl/certs /image/usr/local/bin \
    && chmod 1777 /image/tmp \
    && chown 65532:65532 /image/data \
    && echo 'logchute:x:65532:65532::/data:/sbin/nologin' > /image/etc/passwd \
    && cp /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ \
    && cp bin/logchute /image/usr/local/bin/

# The program is static, and has its own time zones.
FROM scratch
COPY --from=build /image/ /
USER 65532:65532
ENV PATH=/usr/local/bin
WORKDIR /data
VOLUME /data
EXPOSE 9092 9090
ENTRYPOINT ["logchute"]
CMD ["run", "pipeline.yaml"]

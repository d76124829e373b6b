FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w" -o /weft ./cmd/weft

# The agent's commands need a shell and a few tools, so this is no empty image.
FROM debian:stable-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates curl git && rm -rf /var/lib/apt/lists/* \
	&& useradd --uid 1000 --home-dir /data --create-home weft
COPY --from=build /weft /usr/local/bin/weft
USER weft
# The home is a folder inside the volume, so that a restore can swap it. Downloaded models lie beside it.
ENV HOME=/data WEFT_HOME=/data/weft
VOLUME /data
EXPOSE 8900
HEALTHCHECK --interval=30s --timeout=5s CMD ["weft", "status"]
ENTRYPOINT ["weft"]
CMD ["serve", "--host", "0.0.0.0"]

services:
  weft:
    build: .
    init: true
    restart: unless-stopped
    stop_grace_period: 45s
    cpus: 1
    mem_limit: 1g
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    ports: ["127.0.0.1:8900:8900"]
    volumes: ["weft:/data"]

volumes:
  weft:

# A whole cluster in one container.
#
#   docker compose up --detach --wait
#   docker compose exec -T howdah dfs -put - /readme < README.md
#   docker compose exec howdah mrjob wordcount /readme /counts
#
# The web view is at http://localhost:9870. Port 9000 serves the namespace to clients on the host; the DataNodes' ports
# are not published, so file contents go in and out through `docker compose exec` or the web view.
name: howdah

services:
  howdah:
    build: .
    # To the container, the host is another machine, so it gets in only if anyone does.
    command: [howdah, up, --dir, /data, --listen, "0.0.0.0:9000", --open-to-anyone, files]
    # Loopback only, because whoever reaches these ports may read and write any file.
    ports:
      - "127.0.0.1:9000:9000"
      - "127.0.0.1:9870:9870"
    volumes:
      - data:/data
    healthcheck:
      test: [CMD, howdah, ready, --dir, /data, --timeout, "5"]
      interval: 10s
      timeout: 10s
      start_period: 10s
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped

volumes:
  data:

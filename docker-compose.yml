# A NameNode and three DataNodes, usable from the host and from other containers.
#
#   docker compose up --detach --wait
#   dfs -put README.md /tmp/        # Or: hadoop fs -fs hdfs://localhost:9000 -put README.md /tmp/
#   docker compose exec namenode mrjob wordcount /tmp/README.md /tmp/counts
#
# The web view and WebHDFS are at http://localhost:9870. docs/hosts.md has the rest.
name: howdah

x-howdah: &howdah
  build: .
  environment:
    HOWDAH_SECRET_FILE: /var/lib/howdah-secret/secret
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-server: &server
  <<: *howdah
  depends_on:
    secret: {condition: service_completed_successfully}
  # Reaps what tasks leave behind.
  init: true
  restart: unless-stopped

x-healthcheck: &healthcheck
  interval: 10s
  timeout: 10s
  start_period: 30s

# The image has no HTTP client, but bash can ask whether a DataNode has joined.
x-datanode-healthcheck: &datanode-healthcheck
  <<: *healthcheck
  test:
    - CMD
    - bash
    - -c
    - exec 3<>/dev/tcp/127.0.0.1/9864 && printf 'GET /readyz HTTP/1.0\r\nHost:localhost\r\n\r\n' >&3 && head -1 <&3 | grep -q 200

# To a container the host is another machine, so its stock clients get in only with `--open-to-anyone files`. Whoever
# reaches these ports may then read and write any file, which is why they are published on 127.0.0.1 alone.
services:
  # Makes the secret at the first start, and keeps it afterwards.
  secret:
    <<: *howdah
    command: howdah secret /var/lib/howdah-secret/secret
    volumes: ["secret:/var/lib/howdah-secret"]
    network_mode: none
    healthcheck: {disable: true}

  namenode:
    <<: *server
    command: >-
      howdah namenode --dir /var/lib/howdah --open-to-anyone files
      --listen 0.0.0.0:9000 --advertise namenode --outside-port 9001
    # The host's port 9000 leads to the outside port, whose callers are told the DataNodes' published addresses.
    ports: ["127.0.0.1:9000:9001", "127.0.0.1:9870:9870"]
    volumes: ["namenode:/var/lib/howdah", "secret:/var/lib/howdah-secret:ro"]
    healthcheck:
      <<: *healthcheck
      test: [CMD, howdah, ready, --timeout, "5"]

  datanode-1:
    <<: *server
    command: >-
      howdah datanode --dir /var/lib/howdah --open-to-anyone files --namenode namenode:9000
      --listen 0.0.0.0:9866 -D dfs.datanode.ipc.address=0.0.0.0:9867 --advertise-outside 127.0.0.1:9901,9911
    ports: ["127.0.0.1:9901:9866", "127.0.0.1:9911:9867"]
    volumes: ["datanode-1:/var/lib/howdah", "secret:/var/lib/howdah-secret:ro"]
    healthcheck: *datanode-healthcheck

  datanode-2:
    <<: *server
    command: >-
      howdah datanode --dir /var/lib/howdah --open-to-anyone files --namenode namenode:9000
      --listen 0.0.0.0:9866 -D dfs.datanode.ipc.address=0.0.0.0:9867 --advertise-outside 127.0.0.1:9902,9912
    ports: ["127.0.0.1:9902:9866", "127.0.0.1:9912:9867"]
    volumes: ["datanode-2:/var/lib/howdah", "secret:/var/lib/howdah-secret:ro"]
    healthcheck: *datanode-healthcheck

  datanode-3:
    <<: *server
    command: >-
      howdah datanode --dir /var/lib/howdah --open-to-anyone files --namenode namenode:9000
      --listen 0.0.0.0:9866 -D dfs.datanode.ipc.address=0.0.0.0:9867 --advertise-outside 127.0.0.1:9903,9913
    ports: ["127.0.0.1:9903:9866", "127.0.0.1:9913:9867"]
    volumes: ["datanode-3:/var/lib/howdah", "secret:/var/lib/howdah-secret:ro"]
    healthcheck: *datanode-healthcheck

volumes:
  secret:
  namenode:
  datanode-1:
  datanode-2:
  datanode-3:

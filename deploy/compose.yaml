# After `make demo`: docker compose -f deploy/compose.yaml up --build
# A sender plays the demo video to MediaMTX. Events go to the log and to MQTT on localhost.
name: streamproc

services:
  streamproc:
    build: { context: .., dockerfile: deploy/Dockerfile, target: cpu }
    image: streamproc:cpu
    command: [run, /etc/streamproc/pipeline.toml]
    restart: unless-stopped
    init: true
    ports: ["127.0.0.1:9464:9464"]
    volumes:
      - ./pipelines/compose.toml:/etc/streamproc/pipeline.toml:ro
      - ../build/demo:/etc/streamproc/logos:ro
      - journal:/var/lib/streamproc
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:9464/health')"]

  mediamtx:
    image: bluenviron/mediamtx:1
    restart: unless-stopped

  sender:
    image: bluenviron/mediamtx:1-ffmpeg
    entrypoint: [ffmpeg, -re, -stream_loop, "-1", -i, /demo/match.mp4, -c, copy]
    command: [-f, rtsp, -rtsp_transport, tcp, "rtsp://mediamtx:8554/camera"]
    restart: unless-stopped
    volumes: ["../build/demo:/demo:ro"]

  mosquitto:
    image: eclipse-mosquitto:2
    command: [mosquitto, -c, /mosquitto-no-auth.conf]
    restart: unless-stopped
    ports: ["127.0.0.1:1883:1883"]

volumes:
  journal:

# One Spanmill with its data in a volume. The first start prints an admin key:
#
#   docker compose -f config/compose.yaml up
services:
  spanmill:
    build: ..
    restart: unless-stopped
    stop_grace_period: 30s
    ports:
      - 127.0.0.1:6006:6006
      - 127.0.0.1:4317:4317
      - 127.0.0.1:4318:4318
    volumes:
      - data:/data

volumes:
  data:

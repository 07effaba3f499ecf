# docker compose -f compose.yaml -f compose.cuda.yaml up --build
services:
  fgkg:
    build:
      args:
        DEVICE: cuda
    shm_size: 2gb
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]

# docker build -f docker/Dockerfile -t fgkg .
# docker build -f docker/Dockerfile -t fgkg:cuda --build-arg DEVICE=cuda .
ARG DEVICE=cpu

FROM python:3.14-slim AS build
ARG DEVICE
RUN pip install --no-cache-dir uv && uv venv /opt/fgkg
COPY . /source
# Torch's default wheels for Linux carry their own CUDA, so a GPU needs only the host's driver.
RUN case "$DEVICE" in \
      cpu) export UV_TORCH_BACKEND=cpu ;; \
      cuda) ;; \
      *) echo "DEVICE is cpu or cuda, not $DEVICE" >&2; exit 1 ;; \
    esac \
    && uv pip install --python /opt/fgkg --no-cache --compile-bytecode -c /source/constraints.txt /source

FROM python:3.14-slim
RUN useradd --uid 1000 --create-home fgkg && install -d -o fgkg -g fgkg /data /cache
COPY --from=build /opt/fgkg /opt/fgkg
ENV PATH=/opt/fgkg/bin:$PATH FGKG_HOME=/data FGKG_CACHE=/cache/fgkg HF_HOME=/cache/huggingface
USER 1000
WORKDIR /data
VOLUME ["/data", "/cache"]
EXPOSE 8000
HEALTHCHECK --interval=30s --timeout=15s --start-period=5m \
  CMD ["python", "-c", "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8000/api/health')"]
ENTRYPOINT ["fgkg"]
# Refuses to start without FGKG_TOKEN.
CMD ["serve", "--host", "0.0.0.0"]

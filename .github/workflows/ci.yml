name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # tests/test_upgrade.py runs the code of the first release
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - name: Keep the downloaded models and Neo4j between runs
        uses: actions/cache@v4
        with:
          path: |
            ~/.cache/huggingface
            ~/.cache/fgkg/neo4j-*
          key: downloads-${{ hashFiles('fgkg/server/neo4j.lock', 'fgkg/vision/runtime/backbones.py') }}
      - run: bash .ci/run
        env:
          UV_TORCH_BACKEND: cpu

  dependencies:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - run: pip install uv
      - name: The development install resolves on every platform
        run: |
          for platform in linux macos windows; do
            uv pip compile --quiet pyproject.toml --extra dev --python-platform "$platform" >/dev/null
          done
        env:
          MACOSX_DEPLOYMENT_TARGET: "14.0" # the oldest that ONNX Runtime is built for
      - name: No tested version has a known vulnerability
        run: uvx pip-audit --strict --requirement constraints.txt --no-deps --disable-pip

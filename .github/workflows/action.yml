# Runs the demo on the machine that this repository's own action sets up.
name: action
on:
  push:
    paths: [action.yml, scripts/action, scripts/install]
  workflow_dispatch:
permissions:
  contents: read
jobs:
  demo:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: ./
        with:
          gpu: mi300x,rx7900xtx
      - run: |
          cc -O2 examples/raytracer/main.c -o raytracer -ldl -lm
          anygpu run --strict -- ./raytracer examples/raytracer/render.hipfb

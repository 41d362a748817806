name: CI
on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: |
            3.15
            3.14
      - uses: quarto-dev/quarto-actions/setup@v2
      - run: .ci/run
      - uses: actions/upload-pages-artifact@v5
        with:
          path: _docs

  versions:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        installer: [uv, pip]
        versions: [oldest, newest]
        include:
          - {versions: oldest, python: "3.14"}
          - {versions: newest, python: "3.15"}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install uv
      - run: make test-${{ matrix.versions }} INSTALLER=${{ matrix.installer }}

  publish:
    if: github.event_name == 'push'
    needs: [test, versions]
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v5

name: Spec

on:
  pull_request:

permissions:
  contents: read

concurrency:
  group: spec-${{ github.ref }}
  cancel-in-progress: true

jobs:
  spec:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
        with:
          # This checks out the pull request merged into its base, so HEAD~1 is the base.
          fetch-depth: 2
          persist-credentials: false

      - uses: actions/cache@v5
        with:
          path: |
            ~/.cargo/registry
            target
          key: stocktake-${{ runner.os }}-${{ hashFiles('Cargo.lock') }}

      - name: Install stocktake
        id: install
        run: |
          rustup toolchain install 1.95 --profile minimal
          cargo +1.95 install --locked --path conformance/cli

      - name: Gate
        run: stocktake gate --base HEAD~1 --report reports/gate

      - name: Suite
        if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        run: stocktake check --time 60s --report reports/suite

      - name: Upload the reports
        if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        uses: actions/upload-artifact@v7
        with:
          name: stocktake-reports
          path: reports

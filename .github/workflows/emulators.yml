# The suites on an emulator. Pull requests never reach a self-hosted runner.
name: emulators

on: pull_request

permissions:
  contents: read

jobs:
  measure:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: sudo apt-get -qq update && sudo apt-get -qq install --no-install-recommends qemu-system-arm
      - name: Install
        run: make venv
      # A hosted runner has no data sets but those in git. The report names what that leaves out.
      - name: Measure
        run: .venv/bin/tox -e nightly -- --board mps2-an386 -n auto --hil-allow-missing-data
      - name: Report
        if: ${{ always() }}
        run: .venv/bin/hil report --expect mps2-an386 --markdown "$GITHUB_STEP_SUMMARY"
      - if: ${{ always() }}
        uses: actions/upload-artifact@v4
        with:
          name: report-${{ github.run_attempt }}
          path: reports/html

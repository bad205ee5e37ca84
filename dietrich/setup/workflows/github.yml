# Dietrich's gate on every pull request. The repository variable DIETRICH_SOURCE says where pip finds him.
name: dietrich
on: pull_request
permissions:
  contents: read
  pull-requests: write
  statuses: write
concurrency:
  group: dietrich-${{ github.event.pull_request.number }}
  cancel-in-progress: true
jobs:
  judge:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      # Install here what the project's tests need. For a review, install an agent too, and give the next step its key.
      - name: Install Dietrich
        env:
          DIETRICH_SOURCE: ${{ vars.DIETRICH_SOURCE }}
        run: |
          python3 -I -m venv "$RUNNER_TEMP/dietrich"
          "$RUNNER_TEMP/dietrich/bin/pip" install -q "${DIETRICH_SOURCE:?Set this variable to where pip finds Dietrich}"
      - name: Judge
        env:
          DIETRICH_FORGE_TOKEN: ${{ github.token }}
        run: |
          "$RUNNER_TEMP/dietrich/bin/dietrich" ci --json > "$RUNNER_TEMP/verdict.json"
      # A fork's token cannot comment. dietrich-forks.yml posts this file.
      - if: ${{ !cancelled() && github.event.pull_request.head.repo.id != github.event.pull_request.base.repo.id }}
        uses: actions/upload-artifact@v4
        with:
          name: dietrich-verdict
          path: ${{ runner.temp }}/verdict.json

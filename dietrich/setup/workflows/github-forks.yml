# Posts the verdict on a fork's pull request. This job has secrets, and runs none of the fork's code.
name: dietrich-forks
on:
  workflow_run:
    workflows: [dietrich]
    types: [completed]
permissions:
  actions: read
  contents: read
  pull-requests: write
  statuses: write
jobs:
  post:
    if: github.event.workflow_run.head_repository.id != github.event.repository.id && github.event.workflow_run.conclusion != 'cancelled'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: dietrich-verdict
          path: ${{ runner.temp }}/verdict
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - name: Install Dietrich
        env:
          DIETRICH_SOURCE: ${{ vars.DIETRICH_SOURCE }}
        run: |
          python3 -I -m venv "$RUNNER_TEMP/dietrich"
          "$RUNNER_TEMP/dietrich/bin/pip" install -q "${DIETRICH_SOURCE:?Set this variable to where pip finds Dietrich}"
      - name: Post
        env:
          DIETRICH_FORGE_TOKEN: ${{ github.token }}
        run: |
          "$RUNNER_TEMP/dietrich/bin/dietrich" ci --from "$RUNNER_TEMP/verdict/verdict.json"

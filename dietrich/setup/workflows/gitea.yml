# Dietrich's gate on every pull request. The repository variable DIETRICH_SOURCE says where pip finds him.
name: dietrich
on: pull_request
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
          # A bot user's token, with the scopes write:repository, write:issue and read:user.
          DIETRICH_FORGE_TOKEN: ${{ secrets.DIETRICH_FORGE_TOKEN }}
        run: |
          "$RUNNER_TEMP/dietrich/bin/dietrich" ci

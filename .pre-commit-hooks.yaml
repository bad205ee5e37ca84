- id: dietrich-pre-commit
  name: dietrich
  description: Put what is being committed through Dietrich's gate.
  entry: dietrich hook run pre-commit
  language: python
  stages: [pre-commit]
  pass_filenames: false
  always_run: true
  verbose: true
- id: dietrich-pre-push
  name: dietrich
  description: Put what is being pushed through Dietrich's gate.
  entry: dietrich hook run pre-push
  language: python
  stages: [pre-push]
  pass_filenames: false
  always_run: true
  verbose: true
- id: dietrich-post-commit
  name: dietrich
  description: Have each commit reviewed in the background.
  entry: dietrich hook run post-commit
  language: python
  stages: [post-commit]
  pass_filenames: false
  always_run: true

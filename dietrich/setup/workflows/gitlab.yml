# Dietrich's gate on every merge request. It needs two CI/CD variables, neither of them protected:
#   DIETRICH_SOURCE       where pip finds him
#   DIETRICH_FORGE_TOKEN  a masked token with the scope `api`; CI_JOB_TOKEN cannot comment
dietrich:
  stage: test
  image: python:3.12
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  interruptible: true
  script:
    # Install here what the project's tests need. For a review, install an agent too, and give it its key.
    - python3 -I -m venv /tmp/dietrich
    - /tmp/dietrich/bin/pip install -q "${DIETRICH_SOURCE:?Set this variable to where pip finds Dietrich}"
    - /tmp/dietrich/bin/dietrich ci

# Include this in .gitlab-ci.yml, and turn on "Pipelines must succeed".
# Set the CI/CD variables GIT_REDTEAM_URL and GIT_REDTEAM_REV to the source and commit to install.
# A merge request can edit its own pipeline, so keep this job in a pipeline execution policy, or guard it with CODEOWNERS.
redteam-verify:
  image: rust:1.95
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
  script:
    # From another folder, so that nothing in the change has a say in the build.
    - (cd / && cargo install --locked --git "$GIT_REDTEAM_URL" --rev "$GIT_REDTEAM_REV" git-redteam)
    # The target project, which for a fork is not origin.
    - target="https://gitlab-ci-token:${CI_JOB_TOKEN}@${CI_SERVER_FQDN}/${CI_MERGE_REQUEST_PROJECT_PATH}.git"
    - git fetch --no-tags "$target" "+refs/heads/${CI_MERGE_REQUEST_TARGET_BRANCH_NAME}:refs/remotes/target/base"
    - git redteam verify HEAD --base target/base --from "$target"

# Reviews a pull request with a bot's key, also one from a fork. Copy to .github/workflows/, beside github-verify.yml.
#
# It starts when `verify` has failed, and runs that check again once its records are pushed, since pushing them starts
# no workflow. GitHub blocks the other trigger that could serve forks, pull_request_target, in a public repository.
#
# This workflow has the secrets, so nothing of the change may ever run here. It is fetched as data and never checked
# out, the model gets only tools that read the snapshot, and repros are off.
#
# Variable: REDTEAM_MODEL.
# Secrets, in an environment named `redteam`: ANTHROPIC_API_KEY, and REDTEAM_SIGNING_KEY, an SSH key
# whose principal is in gate.adversarial_signers. Give that environment required reviewers, or
# anyone who opens a pull request can spend your money.
name: redteam-review

on:
  workflow_run:
    workflows: [redteam]
    types: [completed]

permissions:
  actions: write # to run the check again
  contents: write # to push refs/notes/redteam
  pull-requests: read

concurrency:
  group: redteam-${{ github.event.workflow_run.head_repository.id }}-${{ github.event.workflow_run.head_branch }}

# What to install.
env:
  # The address of git-redteam-x86_64-unknown-linux-musl.tar.gz, and its checksum.
  GIT_REDTEAM_ARCHIVE: ""
  GIT_REDTEAM_SHA256: ""
  # Or else a git address and a commit to compile, which takes minutes on each run.
  GIT_REDTEAM_URL: ""
  GIT_REDTEAM_REV: ""

jobs:
  review:
    # The last condition keeps our own second run of the check from starting another review.
    if: >-
      github.event.workflow_run.event == 'pull_request' &&
      github.event.workflow_run.conclusion == 'failure' &&
      github.event.workflow_run.triggering_actor.login != 'github-actions[bot]'
    runs-on: ubuntu-latest
    environment: redteam
    timeout-minutes: 45
    env:
      HEAD_SHA: ${{ github.event.workflow_run.head_sha }}
    steps:
      # The event does not name a fork's pull request. One that has been closed or pushed to since is not found.
      - name: Find the pull request
        id: pull
        env:
          GH_TOKEN: ${{ github.token }}
          HEAD: ${{ github.event.workflow_run.head_repository.owner.login }}:${{ github.event.workflow_run.head_branch }}
        run: |
          gh api --method GET "repos/$GITHUB_REPOSITORY/pulls" --raw-field "head=$HEAD" \
            --jq 'first(.[] | select(.head.sha == env.HEAD_SHA)) | "number=\(.number)", "base=\(.base.ref)"' >>"$GITHUB_OUTPUT"
      - name: Install git-redteam
        if: steps.pull.outputs.number
        run: |
          mkdir "$RUNNER_TEMP/redteam"
          cd "$RUNNER_TEMP/redteam"
          if [ -n "$GIT_REDTEAM_ARCHIVE" ]; then
            curl --fail --silent --show-error --location --retry 3 --output archive "$GIT_REDTEAM_ARCHIVE"
            echo "$GIT_REDTEAM_SHA256  archive" | sha256sum --check
            tar -xzf archive bin/git-redteam
          else
            cargo install --locked --root . --git "$GIT_REDTEAM_URL" --rev "$GIT_REDTEAM_REV" git-redteam
          fi
          echo "$PWD/bin" >>"$GITHUB_PATH"
      - uses: actions/checkout@v6 # the default branch, which is trusted
        if: steps.pull.outputs.number
        with:
          fetch-depth: 0
      - name: Review
        if: steps.pull.outputs.number
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          SIGNING_KEY: ${{ secrets.REDTEAM_SIGNING_KEY }}
          MODEL: ${{ vars.REDTEAM_MODEL }}
          NUMBER: ${{ steps.pull.outputs.number }}
          BASE: origin/${{ steps.pull.outputs.base }}
        run: |
          git fetch --no-tags origin "$HEAD_SHA"
          (umask 077 && printf '%s\n' "$SIGNING_KEY" >"$RUNNER_TEMP/key")
          git config gpg.format ssh
          git config user.signingkey "$RUNNER_TEMP/key"
          mkdir -p .git/redteam
          cat >.git/redteam/config.toml <<EOF
          agents.bot = { kind = "anthropic", model = "$MODEL" }
          roles.adversary = ["bot"]
          limits.max_calls = 40
          sandbox.off = true
          EOF
          git redteam sync
          # A model's words are printed, and the runner must not take them for commands.
          token=$(openssl rand -hex 16)
          echo "::stop-commands::$token"
          git redteam review --head "$HEAD_SHA" --story "pr-$NUMBER" --remote none --since "$BASE" || true
          echo "::$token::"
          git redteam sync
      # It shows the verdict and the findings on the pull request.
      - name: Run the check again
        if: steps.pull.outputs.number
        env:
          GH_TOKEN: ${{ github.token }}
          RUN: ${{ github.event.workflow_run.id }}
        run: gh run rerun "$RUN" --failed --repo "$GITHUB_REPOSITORY"

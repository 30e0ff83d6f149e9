# Reviews each pull request with a bot's key, also one from a fork. Copy to .github/workflows/.
#
# pull_request_target has the secrets, so nothing of the change may ever run here. It is fetched
# as data and never checked out, the model gets only tools that read the snapshot, and repros are off.
#
# Variables: GIT_REDTEAM_URL, GIT_REDTEAM_REV, REDTEAM_MODEL.
# Secrets, in an environment named `redteam`: ANTHROPIC_API_KEY, and REDTEAM_SIGNING_KEY, an SSH key
# whose principal is in gate.adversarial_signers. Give that environment required reviewers, or
# anyone who opens a pull request can spend your money.
name: redteam-review

on:
  pull_request_target:

permissions:
  contents: write # to push refs/notes/redteam

concurrency:
  group: redteam-${{ github.event.pull_request.number }}

jobs:
  review:
    runs-on: ubuntu-latest
    environment: redteam
    timeout-minutes: 45
    env:
      HEAD_SHA: ${{ github.event.pull_request.head.sha }}
      BASE: origin/${{ github.base_ref }}
    steps:
      - name: Install git-redteam
        env:
          URL: ${{ vars.GIT_REDTEAM_URL }}
          REV: ${{ vars.GIT_REDTEAM_REV }}
        run: cargo install --locked --git "$URL" --rev "$REV" git-redteam
      - uses: actions/checkout@v4 # the trusted side
        with:
          fetch-depth: 0
      - name: Review
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          SIGNING_KEY: ${{ secrets.REDTEAM_SIGNING_KEY }}
          MODEL: ${{ vars.REDTEAM_MODEL }}
          NUMBER: ${{ github.event.pull_request.number }}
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
      - name: Verify
        run: git redteam verify "$HEAD_SHA" --base "$BASE"

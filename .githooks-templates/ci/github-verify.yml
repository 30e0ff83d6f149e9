# Copy to .github/workflows/, and make the check `verify` required on your default branch.
# A pull request can edit this file, so guard .github/ with CODEOWNERS or require the workflow by a ruleset.
name: redteam

on:
  pull_request:
  merge_group:

permissions:
  contents: read

# What to install. Fill it in here, since GitHub gives a fork's pull request none of the repository's variables.
env:
  # The address of git-redteam-x86_64-unknown-linux-musl.tar.gz, and its checksum.
  GIT_REDTEAM_ARCHIVE: ""
  GIT_REDTEAM_SHA256: ""
  # Or else a git address and a commit to compile, which takes minutes on each run.
  GIT_REDTEAM_URL: ""
  GIT_REDTEAM_REV: ""

jobs:
  verify:
    runs-on: ubuntu-latest
    steps:
      # Before the checkout, so that nothing in the change has a say in the build.
      - name: Install git-redteam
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
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
      # A queue that squashes or rebases makes new commits. Their reviews are carried from the pull requests' own
      # commits, and those of a fork are on no branch here.
      - name: Fetch the queued pull requests
        if: github.event_name == 'merge_group'
        run: |
          git for-each-ref --merged HEAD --format='%(refname)' refs/remotes/origin/gh-readonly-queue |
            sed -n 's|.*/pr-\([0-9][0-9]*\)-[0-9a-f]*$|+refs/pull/\1/head:refs/pull/\1/head|p' |
            xargs git fetch --no-tags origin
      # The base is the branch, and not merge_group.base_sha. That is the entry ahead in the queue, which may have
      # failed this check and can still be merged along with this one.
      - name: Verify
        env:
          BASE: ${{ github.event.merge_group.base_ref || github.base_ref }}
        run: git redteam verify HEAD --base "origin/${BASE#refs/heads/}" --from origin
      - if: failure()
        run: echo "::notice::Sending records starts no workflow. After 'git redteam sync', run this check again."

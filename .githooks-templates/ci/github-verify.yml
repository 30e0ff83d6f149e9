# Copy to .github/workflows/, and make the check `verify` required on your default branch.
# Set the repository variables GIT_REDTEAM_URL and GIT_REDTEAM_REV to the source and commit to install.
# A pull request can edit this file, so guard .github/ with CODEOWNERS or require the workflow by a ruleset.
name: redteam

on:
  pull_request:
  merge_group:

permissions:
  contents: read

jobs:
  verify:
    runs-on: ubuntu-latest
    steps:
      # Before the checkout, so that nothing in the change has a say in the build.
      - name: Install git-redteam
        env:
          URL: ${{ vars.GIT_REDTEAM_URL }}
          REV: ${{ vars.GIT_REDTEAM_REV }}
        run: cargo install --locked --git "$URL" --rev "$REV" git-redteam
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - name: Verify
        env:
          BASE: ${{ github.event.merge_group.base_sha || format('origin/{0}', github.base_ref) }}
        run: git redteam verify HEAD --base "$BASE" --from origin

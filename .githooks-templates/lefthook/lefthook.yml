# Has lefthook call git-redteam's gate. A script, since lefthook skips a command when it sees no changed files.
# For a team: merge this into lefthook.yml, and copy githooks/pre-push to .lefthook/pre-push/redteam/pre-push.
pre-push:
  scripts:
    redteam/pre-push:
      runner: sh
      use_stdin: true

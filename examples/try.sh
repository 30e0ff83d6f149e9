#!/bin/sh
# Shows a refused push, a finding, a fix and the push going through. It needs no model and no account, and works in a
# scratch repository that it removes. It uses the git-redteam on PATH, or else builds the one in this checkout.
set -eu

if ! command -v git-redteam >/dev/null; then
    checkout=$(cd "$(dirname "$0")/.." && pwd)
    (cd "$checkout" && cargo build --locked)
    PATH=${CARGO_TARGET_DIR:-$checkout/target}/debug:$PATH
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# None of your own config is read or changed.
export XDG_CONFIG_HOME="$scratch/config" TMPDIR="$scratch"
export GIT_CONFIG_GLOBAL="$scratch/gitconfig" GIT_CONFIG_NOSYSTEM=1 GIT_PAGER=cat
git config --global user.name Dev
git config --global user.email dev@example.invalid

# step STATUS COMMAND: prints the command, runs it, and stops unless it exits with that status.
step() {
    printf '\n$ %s\n' "$2"
    status=0
    sh -c "$2" </dev/null || status=$?
    if [ "$status" != "$1" ]; then
        echo "That should have exited with $1. If the tests could not run, see docs/sandbox.md." >&2
        exit 1
    fi
}

page_count() {
    printf 'def page_count(items, size):\n    """Return how many pages it takes to show every item."""\n' >paging.py
    printf '    return %s\n' "$1" >>paging.py
}

git init -q --bare -b main "$scratch/remote.git"
git init -q -b main "$scratch/shop"
cd "$scratch/shop"
page_count 'len(range(0, len(items), size))'
cat >test_paging.py <<'END'
from paging import page_count

assert page_count([1, 2, 3], 2) == 2, "the last item is on no page"
END
cat >.redteam.toml <<'END'
[review]
tests = true

[test]
command = "python3 -B test_paging.py"
END
git add .
git commit -qm 'Count pages'
git remote add origin ../remote.git
git push -q -u origin main

echo '# A small project with one test. With no model, the reviewers are its tests and the built-in checks.'
step 0 'git redteam init --reviewer builtin'

printf '\n# Someone simplifies page_count, and it now rounds down.\n'
page_count 'len(items) // size'
step 0 'git commit -qam "Simplify page_count"'
step 1 'git push'
step 1 'git redteam review'

printf '\n# We fix it by hand. With a model, "git redteam loop" would write the fix and prove it.\n'
page_count '(len(items) + size - 1) // size'
step 0 'git commit -qam "Round up"'
step 0 'git redteam review'
step 0 'git push'

#!/usr/bin/env bash
# Starts the sandbox and opens a shell in which the guides' commands reach it.
# Leaving that shell stops the sandbox. The arguments are passed on to the sandbox.
set -euo pipefail

checkout=$(cd "$(dirname "$0")/../.." && pwd)
echo 'Building the programs. The first build takes a few minutes.'
(cd "$checkout" && go build -o bin/ ./cmd/sandbox ./cmd/kindsync ./docs/guides/shop)
export PATH=$checkout/bin:$PATH

folder=$(mktemp -d)
log=$folder/sandbox.log
touch "$log"
# Job control gives the sandbox a process group of its own, so that Ctrl-C in the shell does not reach it.
set -m
sandbox -port 0 "$@" </dev/null >>"$log" 2>&1 &
sandbox=$!
set +m

stop() {
  kill "$sandbox" 2>/dev/null || true
  wait "$sandbox" 2>/dev/null || true
  rm -rf "$folder"
}
trap stop EXIT

until grep -q 'BIGQUERY_EMULATOR_HOST=' "$log"; do
  if ! kill -0 "$sandbox" 2>/dev/null; then
    cat "$log" >&2
    exit 1
  fi
  sleep 0.1
done
KINDSYNC_URL=$(grep -o -m 1 'http://127.0.0.1:[0-9]*' "$log")
DATASTORE_EMULATOR_HOST=$(sed -n 's/^ *DATASTORE_EMULATOR_HOST=//p' "$log")
BIGQUERY_EMULATOR_HOST=$(sed -n 's/^ *BIGQUERY_EMULATOR_HOST=//p' "$log")
export KINDSYNC_URL DATASTORE_EMULATOR_HOST BIGQUERY_EMULATOR_HOST

# Someone who loads their own data does not want the example shop mixed into it.
[[ " $* " =~ \ --?load ]] || shop fill

cat <<END
Admin pages: $KINDSYNC_URL/admin
SQL page:    $KINDSYNC_URL/admin/sql
This shell is in a temporary folder. Type exit to stop the sandbox and delete the folder.
END
cd "$folder"
# The shell reads no start-up file, because one could point KINDSYNC_URL at a real deployment.
PS1='sandbox$ ' bash --norc || true

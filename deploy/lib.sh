# shellcheck shell=bash
# How deploy.sh runs commands. With DRY_RUN=1 nothing is run: the commands for
# an empty project are printed, in a form that a shell can read back.

readonly RETRIES=12 RETRY_SECONDS=10 PROPAGATION_LIMIT=600 PROPAGATION_PAUSE=30
# The exit status of a command that is not worth retrying. gcloud uses it for a usage error.
readonly HOPELESS=2

dry() { [[ $DRY_RUN == 1 ]]; }

step() { printf '\n# %s\n' "$*"; }

quoted() {
  local word line='' quote="'\\''"
  for word; do
    [[ $word =~ ^[A-Za-z0-9_./:=@,%+-]+$ ]] || word="'${word//\'/$quote}'"
    line+=" $word"
  done
  printf '%s\n' "${line# }"
}

# run prints and runs a command that changes something. It shows progress and errors, but hides the standard output.
run() {
  quoted "$@"
  dry || "$@" >/dev/null
}

cloud() { run gcloud "$@" "--project=$PROJECT" --quiet; }

# may_be_propagation reads an error, and succeeds if a new account, grant or API would explain it.
may_be_propagation() {
  grep -Eiq -e 'permission|denied|forbidden|not have .* access|service account .*does not exist' \
    -e 'has not been used in project|SERVICE_DISABLED|--role=roles/|GRANT .roles/'
}

# persist TRIES COMMAND... retries the command until it succeeds. A failure that IAM's propagation could explain is
# retried for ten minutes. After any other failure, the command gets TRIES attempts in all.
# shellcheck disable=SC2154 # deploy.sh sets work
persist() {
  if dry; then
    "${@:2}"
    return
  fi
  local status tries=$1 deadline=$(($(date +%s) + PROPAGATION_LIMIT))
  while true; do
    { "${@:2}" 2>&1 >&3 3>&- | tee "$work/error" >&2; } 3>&1 && return
    status=$?
    if ((status == HOPELESS)); then
      return 1
    elif ! may_be_propagation <"$work/error"; then
      ((--tries > 0)) || return 1
      echo "Trying again in $RETRY_SECONDS seconds." >&2
      sleep $RETRY_SECONDS
    elif (($(date +%s) < deadline)); then
      echo "A new account, grant or API can take up to ten minutes to reach all of Google Cloud. Trying again in $PROPAGATION_PAUSE seconds." >&2
      sleep $PROPAGATION_PAUSE
    else
      echo 'This is still refused after ten minutes, so a role is probably missing, or a policy forbids it.' >&2
      return 1
    fi
  done
}

retry() { persist $RETRIES "$@"; }

# patiently is cloud with retries, for a change that names an account or API which Google Cloud may not know everywhere yet.
patiently() { retry cloud "$@"; }

# when_allowed is cloud with retries only while permission is refused, for a change whose other failures would recur.
when_allowed() { persist 1 cloud "$@"; }

exists() { ! dry && gcloud "$@" "--project=$PROJECT" --quiet >/dev/null 2>&1; }

# ask PLACEHOLDER FIELD COMMAND... prints one field of a resource, or in a dry run the placeholder.
ask() {
  if dry; then
    echo "$1"
  else
    gcloud "${@:3}" "--format=value($2)" "--project=$PROJECT" --quiet
  fi
}

# render TEMPLATE FILE replaces each ${NAME} with that variable.
render() {
  local text name placeholder='\$\{([A-Z_]+)\}'
  text=$(<"$1")
  while [[ $text =~ $placeholder ]]; do
    name=${BASH_REMATCH[1]}
    if [[ ${!name} =~ [\"\\\$\&[:cntrl:]] ]]; then
      echo "$name has a character that cannot be deployed." >&2
      exit 2
    fi
    text=${text//"\${$name}"/${!name}}
  done
  if dry; then
    printf "cat >%s <<'END'\n%s\nEND\n" "$(quoted "$2")" "$text"
  else
    printf '%s\n' "$text" >"$2"
  fi
}

urlencode() {
  if [[ $1 =~ ^[A-Za-z0-9_.-]+$ ]]; then
    echo "$1"
  else
    printf %s "$1" | od -An -v -tx1 | tr -d '\n' | tr -s ' ' % | sed 's/%$//'
  fi
}

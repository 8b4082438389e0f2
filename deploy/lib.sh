# shellcheck shell=bash
# How deploy.sh runs commands. With DRY_RUN=1 nothing is run: the commands for
# an empty project are printed, in a form that a shell can read back.

readonly RETRIES=12 RETRY_SECONDS=10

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

# run changes something. Progress and errors show; the resource's dump does not.
run() {
  quoted "$@"
  dry || "$@" >/dev/null
}

cloud() { run gcloud "$@" "--project=$PROJECT" --quiet; }

# retry COMMAND... runs it until it succeeds, at most RETRIES times.
retry() {
  local try
  for ((try = 1; try < RETRIES; try++)); do
    "$@" && return
    echo "Trying again in $RETRY_SECONDS seconds." >&2
    sleep "$RETRY_SECONDS"
  done
  "$@"
}

# patiently is cloud for a change that names an account or API which may be too
# new for the rest of Google Cloud to know.
patiently() { retry cloud "$@"; }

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

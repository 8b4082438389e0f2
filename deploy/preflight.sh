# shellcheck shell=bash disable=SC2153,SC2154 # deploy.sh sets the variables
# The last step of deploy.sh: it calls /preflight as the operator account, and shows each check.

# How many times to call /preflight after a temporary failure. A missing permission is waited for instead: see persist.
readonly PREFLIGHT_TRIES=3

# preflight_destination prints where the file or the schedules write or, if there are none, an allowed destination.
preflight_destination() {
  local project=$DESTINATION_PROJECT dataset=$DATASET first='^,(([^:,]*\.[^:,]*:)?[^:,]+)(:([^,]+))?'
  if [[ -z $KIND ]] && ! allows_destination "$project" "$dataset" && [[ ,$ALLOWED_DESTINATIONS =~ $first ]]; then
    project=${BASH_REMATCH[1]} dataset=${BASH_REMATCH[4]:-$DATASET}
  fi
  echo "project=$project&dataset=$dataset"
}

# show_checks REPLY [failed] prints each check, or only those that failed.
show_checks() {
  local check start='{"name":"' newline=$'\n'
  # A quote inside a string is escaped, so no text can look like the start of a check.
  tail -n +2 <<<"${1//"$start"/$newline$start}" | while IFS= read -r check; do
    if [[ $check != *'"ok":true'* ]]; then
      printf 'FAILED  %s\n        %s\n        Remedy: %s\n' "$(json_text name "$check")" "$(json_text problem "$check")" "$(json_text remedy "$check")"
    elif [[ -z ${2:-} ]]; then
      printf 'ok      %s\n' "$(json_text name "$check")"
    fi
  done
}

# try_preflight prints any failure to the standard error, where persist reads it to decide whether to retry.
try_preflight() {
  local status reply failures
  status=$(call_as_operator "$preflight_url") || return 1
  reply=$(<"$work/reply")
  case "$status $reply" in
    '200 {"ok":true'*) return 0 ;;
    '503 {"ok":false'*)
      failures=$(show_checks "$reply" failed)
      echo "$failures" >&2
      may_be_propagation <<<"$failures" || grep -qi 'try again' <<<"$failures" || return "$HOPELESS"
      return 1
      ;;
  esac
  explain_reply "$status" "$reply"
}

run_preflight() {
  step 'Preflight: a tiny sync through the whole path, which takes a few minutes'
  local passed=1 preflight_url by_hand
  preflight_url="$SERVICE_URL/preflight?deep=true&$(preflight_destination)$(notify_parameter)"
  by_hand=$(operator_curl "$preflight_url")
  if [[ $PREFLIGHT == 0 ]]; then
    printf '# Deployed, but not checked. To check it:\n%s\n' "$by_hand"
  elif dry; then
    echo "$by_hand"
  elif ! can_call_as_operator; then
    printf '# Deployed, but not checked: %s is not in OPERATORS. An operator can run:\n%s\n' "${DEPLOYER:-this account}" "$by_hand"
  else
    persist $PREFLIGHT_TRIES try_preflight || passed=0
    echo
    show_checks "$(<"$work/reply")"
    if [[ $passed == 0 ]]; then
      printf '\nDeployed, but the preflight check did not pass. Fix what it names, and check again:\n%s\n' "$by_hand" >&2
      exit 1
    fi
    step 'Deployed, and every check passed.'
  fi
}

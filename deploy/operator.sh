# shellcheck shell=bash disable=SC2153,SC2154 # deploy.sh sets the variables
# How deploy.sh calls the deployed service: as the operator account.

operator_token() { "${token_command[@]}" --no-log-http "--project=$PROJECT" --quiet; }

deployer_is_operator() { [[ -n $DEPLOYER ]] && { listed "$DEPLOYER" "$OPERATORS" || listed "domain:${DEPLOYER#*@}" "$OPERATORS"; }; }

# can_call_as_operator does not wait for a token: a deployer who is not in OPERATORS is never granted one.
can_call_as_operator() { deployer_is_operator || operator_token >/dev/null 2>&1; }

# call_as_operator URL CURL_ARGUMENT... writes the reply to a file, and prints its status.
call_as_operator() (
  # The token stays out of bash's trace, curl's arguments and whatever log a .curlrc asks for.
  set +x
  local token
  : >"$work/reply"
  token=$(operator_token) || return 1
  echo "Authorization: Bearer $token" |
    curl --disable --silent --show-error --max-time 600 --header @- --output "$work/reply" --write-out '%{http_code}' "${@:2}" "$1"
)

# operator_curl URL CURL_ARGUMENT... prints the same call for a person to run.
operator_curl() { echo "curl -H \"Authorization: Bearer \$(${token_command[*]})\" $(quoted "${@:2}" "$1")"; }

# json_text NAME JSON prints the first string of that name, on one line. Control characters stay escaped.
json_text() {
  local pattern="\"$1\":"'"(([^"\\]|\\.)*)"'
  [[ $2 =~ $pattern ]] || return 0
  sed 's/\\\\/\\u005c/g; s/\\"/"/g; s/\\u0026/\&/g; s/\\u003c/</g; s/\\u003e/>/g; s/\\[nrt]/ /g; s/\\u005c/\\/g' <<<"${BASH_REMATCH[1]}"
}

# explain_reply STATUS REPLY prints the failure to the standard error, where persist reads it to decide whether to retry.
explain_reply() {
  local status=$1 reply=$2
  case "$status $reply" in
    *' {"error":'*)
      printf '%s\n' "The service answered $status: $(json_text message "$reply")" "Remedy: $(json_text remedy "$reply")" >&2
      [[ $status == 5* ]] || return "$HOPELESS"
      ;;
    *)
      echo "Cloud Run answered $status: $(tr -d '[:cntrl:]' <<<"$reply" | sed 's/<[^>]*>/ /g' | tr -s ' ' | cut -c-300)" >&2
      [[ $status != 200 ]] || return "$HOPELESS"
      ;;
  esac
  return 1
}

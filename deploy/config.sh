# shellcheck shell=bash disable=SC2034,SC2153,SC2154 # deploy.sh sets and reads the variables
# The steps of deploy.sh for the settings file in CONFIG. They read only its project and dataset. The service validates the rest.

# How many times to send the file after a temporary failure. A missing permission is waited for instead: see persist.
readonly APPLY_TRIES=5

# config_value KEY prints each value that the key has at the top of the file, which is YAML or JSON.
config_value() {
  local text found pair="[\"']?$1[\"']?[ 	]*:[ 	]*([&!][^ 	]+[ 	]+)*[\"']?([A-Za-z0-9_.:-]+)"
  # Without byte-order marks and zero bytes, the names read alike in UTF-8 and UTF-16.
  text=$(LC_ALL=C tr -d '\0\357\273\277\376\377' <"$CONFIG" | LC_ALL=C tr '\r' '\n' | LC_ALL=C sed -E 's/(^|[[:space:]])#.*//')
  found=$(LC_ALL=C grep -aoE "^$pair" <<<"$text" || LC_ALL=C grep -aoE "(^|[{,])[ 	]*$pair" <<<"$text" || true)
  sed -E "s/^[{, 	]*$pair/\\2/" <<<"$found"
}

# allows_destination PROJECT DATASET applies ALLOWED_DESTINATIONS as the service does.
allows_destination() {
  local allowed=",${ALLOWED_DESTINATIONS:-$PROJECT},"
  [[ $allowed == *,\*,* || $allowed == *",$1,"* || $allowed == *",$1:$2,"* ]]
}

# read_config points the schedules at the file's dataset, so that the file's restrictions apply to them.
read_config() {
  DESTINATION_PROJECT=$PROJECT
  [[ -n $CONFIG ]] || return 0
  [[ $CONFIG == /* ]] || CONFIG=$caller_directory/$CONFIG
  if [[ ! -f $CONFIG || ! -r $CONFIG ]]; then
    complain "CONFIG has '$CONFIG': want a file that can be read"
    return
  fi
  local project dataset
  project=$(config_value project) dataset=$(config_value dataset)
  if [[ ! $project =~ ^[a-z0-9.:-]+$ || ! $dataset =~ ^[A-Za-z0-9_]+$ ]]; then
    complain "CONFIG does not plainly name one project and one dataset: want lines such as 'project: shop' and 'dataset: datastore'"
    return
  elif ! allows_destination "$project" "$dataset"; then
    complain "CONFIG is for $project:$dataset, which the service may not write to: add that to ALLOWED_DESTINATIONS"
  elif [[ ${given_dataset:-$dataset} != "$dataset" ]]; then
    complain "DATASET has '$DATASET', but CONFIG is for the dataset $dataset: leave DATASET out"
  fi
  [[ -z $SYNC_PARAMS ]] || complain "SYNC_PARAMS cannot go with CONFIG, since the service refuses a schedule that would change a file's settings: move them into the file"
  expect FORCE '0|1' '0 or 1'
  DESTINATION_PROJECT=$project DATASET=$dataset
}

# json_list NAME JSON prints each string of the first array of that name, indented.
json_list() {
  local string='"([^"\\]|\\.)*"' rest=${2#*\""$1"\":\[}
  [[ $rest != "$2" ]] || return 0
  while [[ $rest =~ ^,?($string) ]]; do
    rest=${rest:${#BASH_REMATCH[0]}}
    echo "  $(json_text item "\"item\":${BASH_REMATCH[1]}")"
  done
}

try_apply() {
  local status reply
  status=$(call_as_operator "$apply_url" --request PUT --data-binary "@$CONFIG") || return 1
  reply=$(<"$work/reply")
  case "$status $reply" in
    '200 {'*'"changes":'*) return 0 ;;
    '409 {'*'"needsForce":["'*)
      printf '%s\n' 'These changes publish more or destroy rows:' "$(json_list needsForce "$reply")" 'If that is what you want, deploy again with FORCE=1.' >&2
      return "$HOPELESS"
      ;;
    '403 {"error":'*) # the service's own grants may be as new as the operator's
      explain_reply "$status" "$reply" || true
      return 1
      ;;
  esac
  explain_reply "$status" "$reply"
}

apply_config() {
  step "Settings file, for $DESTINATION_PROJECT:$DATASET"
  local by_hand apply_url=$SERVICE_URL/config
  [[ $FORCE == 0 ]] || apply_url+='?force=true'
  by_hand=$(operator_curl "$apply_url" --request PUT --data-binary "@$CONFIG")
  if dry; then
    echo "$by_hand"
  elif ! can_call_as_operator; then
    printf 'Deployed, but the file is not applied: %s is not in OPERATORS. An operator can run:\n%s\n' "${DEPLOYER:-this account}" "$by_hand" >&2
    exit 1
  elif persist $APPLY_TRIES try_apply; then
    echo "# Applied. Each table that has 'every' is synced from the next sweep on. To sync now:"
    echo "#   $(quoted kindsync sync -f "$CONFIG" --url "$SERVICE_URL" --operator "$OPERATOR_SERVICE_ACCOUNT")"
  else
    printf '\nDeployed, but the file is not applied. Fix what is named above, and deploy again.\n' >&2
    exit 1
  fi
}

# warn_of_old_schedules names the jobs of earlier deploys that still sync the file's dataset.
warn_of_old_schedules() {
  local jobs name uri old=''
  jobs=$(retry ask '' 'name.basename(),httpTarget.uri' scheduler jobs list "--location=$TASKS_LOCATION")
  while read -r name uri; do
    if [[ $name == "$SERVICE"-sync-* && $uri == *"?project=$DESTINATION_PROJECT&dataset=$DATASET&"* ]] && ! listed "$name" "$sync_jobs"; then
      old+=$'\n'$(quoted gcloud scheduler jobs delete "$name" "--location=$TASKS_LOCATION" "--project=$PROJECT")
    fi
  done <<<"$jobs"
  [[ -z $old ]] || printf '\n%s\n%s%s\n' "Schedules from an earlier deploy still sync $DESTINATION_PROJECT:$DATASET. Beside the file's 'every' they double the bill, and one" \
    "whose parameters differ from the file fails with a 409. To delete them:" "$old" >&2
}

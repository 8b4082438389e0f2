# shellcheck shell=bash
# The settings of deploy.sh: their defaults, the names that follow from them, and their checks.
# docs/deploying.md describes them.

: "${DRY_RUN:=0}" "${PROJECT:=}" "${REGION:=}" "${SERVICE:=kindsync}"
: "${OPERATORS:=}" "${ALERT_EMAIL:=}" "${ADMIN:=1}" "${LIVE:=0}" "${PREFLIGHT:=1}"
: "${APP_CALLERS:=}" "${POLICY_TAGS:=}" "${NOTIFY:=}" "${TASKS_LOCATION:=$REGION}"
: "${IMAGE:=}" "${VERSION:=$(git describe --tags --always --dirty 2>/dev/null || echo dev)}"
: "${KIND:=}" "${DATASET:=datastore}" "${SCHEDULE:=0 3 * * *}" "${SYNC_PARAMS:=}" "${SOURCE_DATABASE:=(default)}"
: "${CONFIG:=}" "${FORCE:=0}"
: "${STATE_DATABASE:=$SERVICE}" "${KV_DATABASE:=$STATE_DATABASE}" "${TASKS_QUEUE:=$SERVICE}"
: "${ALLOWED_DESTINATIONS:=}" "${BIGQUERY_LOCATION:=$REGION}" "${MAX_INSTANCES:=10}"
: "${BATCH_SIZE:=}" "${PARALLELISM:=}" "${STALL_AFTER:=}" "${HASH_KEY_VERSION:=}"

# account ROLE prints a service account's email. An old project's ID may be DOMAIN:NAME.
account() {
  local domain=$PROJECT
  [[ $PROJECT != *:* ]] || domain=${PROJECT#*:}.${PROJECT%:*}
  echo "$SERVICE-$1@$domain.iam.gserviceaccount.com"
}

# address SERVICE PROJECT_NUMBER prints where Cloud Run serves it.
address() { echo "https://$1-$2.$REGION.run.app"; }

# listed ENTRY LIST succeeds if the list, which has commas between, holds the entry in any letter case.
listed() { grep -qiF ",$1," <<<",$2,"; }

complaints=''

complain() { complaints+=$'\n'"  $1"; }

# stop_if_complaints HEADING
stop_if_complaints() {
  [[ -n $complaints ]] || return 0
  echo "$1$complaints" >&2
  exit 2
}

# expect NAME PATTERN MEANING
expect() {
  local pattern="^($2)\$"
  [[ ${!1} =~ $pattern ]] || complain "$1 has '${!1}': want $3"
}

# check_settings stops before anything is changed, and lists all that is wrong.
check_settings() {
  local name email='[A-Za-z0-9._+-]+@[A-Za-z0-9.-]+' project='([a-z0-9.-]+:)?[a-z][a-z0-9-]+'
  local operator="($email|domain:[A-Za-z0-9.-]+)" destination="(\\*|$project(:[A-Za-z0-9_]+)?)"
  local kind='[^,[:space:]]([^,[:cntrl:]]*[^,[:space:]])?'
  local region='[a-z]+-[a-z]+[0-9]+' application="$email\\.gserviceaccount\\.com"
  local tag='projects/[a-z0-9.:-]+/locations/[a-z0-9-]+/taxonomies/[0-9]+/policyTags/[0-9]+'
  local topic="(projects/$project/topics/)?[A-Za-z][A-Za-z0-9_.~+%-]{2,254}"
  expect PROJECT "$project" 'a project ID'
  expect REGION "$region" 'a region such as us-central1'
  [[ $TASKS_LOCATION == "$REGION" ]] || expect TASKS_LOCATION "$region" 'a region such as us-central1'
  expect SERVICE '[a-z][a-z0-9-]{2,18}[a-z0-9]' '4 to 20 lower-case letters, digits and hyphens'
  expect OPERATORS "($operator(,$operator)*)?" 'emails or domain:example.com, with commas between'
  expect APP_CALLERS "($application(,$application)*)?" "service accounts' emails, with commas between"
  expect POLICY_TAGS "($tag(,$tag)*)?" 'projects/ID/locations/LOCATION/taxonomies/NUMBER/policyTags/NUMBER, with commas between'
  expect NOTIFY "($topic(,$topic)*)?" "Pub/Sub topics, as ID or projects/PROJECT/topics/ID, with commas between"
  [[ ! ,$NOTIFY =~ (,|/topics/)goog ]] || complain "NOTIFY has '$NOTIFY': want no ID that starts with goog"
  expect ALERT_EMAIL "($email)?" 'an email'
  expect IMAGE '[A-Za-z0-9_./:@-]*' 'an image reference'
  expect VERSION '[A-Za-z0-9][A-Za-z0-9_.-]*' 'letters, digits, dots, hyphens and underscores'
  expect KIND "($kind(,$kind)*)?" 'kinds or *, with commas and no spaces between'
  expect DATASET '[A-Za-z0-9_]+' 'a dataset ID'
  expect SYNC_PARAMS '[^[:space:]#]*' 'a URL-encoded query such as mode=incremental&exclude=secret'
  expect TASKS_QUEUE '[A-Za-z0-9-]+' 'a queue ID'
  expect ALLOWED_DESTINATIONS "($destination(,$destination)*)?" 'project, project:dataset or *, with commas between'
  expect BIGQUERY_LOCATION '[A-Za-z0-9-]*' 'a location such as EU'
  expect STALL_AFTER '([0-9]+[wdhms])*' 'a duration such as 10m'
  for name in MAX_INSTANCES BATCH_SIZE PARALLELISM HASH_KEY_VERSION; do
    expect $name '([1-9][0-9]*)?' 'a positive number'
  done
  for name in SOURCE_DATABASE STATE_DATABASE KV_DATABASE; do
    expect $name '\(default\)|[a-z][a-z0-9-]{3,62}' 'a database ID or (default)'
  done
  for name in DRY_RUN ADMIN LIVE PREFLIGHT; do
    expect $name '0|1' '0 or 1'
  done
  if [[ $LIVE == 1 && $SOURCE_DATABASE == "$STATE_DATABASE" ]]; then
    complain 'STATE_DATABASE is the source database, so with LIVE=1 the service would get change events for its own writes'
  fi
  # make takes $x in an argument for a variable of its own, so exclude=secret$&a=b would arrive as exclude=secreta=b.
  if [[ ${MAKEFLAGS:-} == *\$* ]]; then
    complain "make has rewritten an argument that holds a \$: put that setting first, as in KIND='A\$B' make deploy"
  fi
  stop_if_complaints 'Usage: make deploy PROJECT=ID REGION=REGION (see docs/deploying.md)'
}

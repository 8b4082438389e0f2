#!/usr/bin/env bash
# Sets up Kindsync in a Google Cloud project, or brings it up to date. Safe to
# run again: it creates what is missing, updates the rest and deletes nothing.
#
#   PROJECT=shop REGION=europe-west1 [DRY_RUN=1] deploy/deploy.sh
set -euo pipefail
caller_directory=$PWD given_dataset=${DATASET:-}
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source deploy/lib.sh
source deploy/settings.sh
source deploy/prerequisites.sh
source deploy/hash-key.sh
source deploy/topics.sh
source deploy/operator.sh
source deploy/config.sh
source deploy/preflight.sh

# member prints an entry of OPERATORS as IAM writes it.
member() {
  case $1 in
    domain:*) echo "$1" ;;
    *.gserviceaccount.com) echo "serviceAccount:$1" ;;
    *) echo "user:$1" ;;
  esac
}

ensure_account() {
  exists iam service-accounts describe "$(account "$1")" ||
    patiently iam service-accounts create "$SERVICE-$1" "--display-name=Kindsync: $2"
}

# grant EMAIL ROLE COMMAND... where the command names the resource.
grant() { patiently "${@:3}" "--member=$(member "$1")" "--role=roles/$2"; }

grant_on_project() { grant "$1" "$2" projects add-iam-policy-binding "$PROJECT" "--condition=${3:-None}"; }

grant_on_database() {
  grant_on_project "$SERVICE_ACCOUNT" "$1" "expression=resource.name==\"projects/$PROJECT/databases/$2\",title=one-database"
}

grant_on_account() { grant "$1" "$2" iam service-accounts add-iam-policy-binding "$3"; }

grant_invoker() { grant "$1" run.invoker run services add-iam-policy-binding "$2" "--region=$REGION"; }

resolve_names() {
  PROJECT_NUMBER=$(ask 000000000000 projectNumber projects describe "$PROJECT")
  DEPLOYER=$(ask you@example.com core.account config list)
  OPERATORS=${OPERATORS:-$DEPLOYER}
  : "${OPERATORS:?gcloud is not signed in, so say who operates the service}"
  IFS=, read -ra operators <<<"$OPERATORS"
  SERVICE_URL=$(address "$SERVICE" "$PROJECT_NUMBER")
  SERVICE_ACCOUNT=$(account service)
  OPERATOR_SERVICE_ACCOUNT=$(account operator)
  TASKS_SERVICE_ACCOUNT=$(account tasks)
  SCHEDULER_SERVICE_ACCOUNT=$(account scheduler)
  EVENTARC_SERVICE_ACCOUNT=$(account events)
  ALLOWED_TOPICS=''
  HASH_KEY_SECRET=$SERVICE-hash-key
  token_command=(gcloud auth print-identity-token "--impersonate-service-account=$OPERATOR_SERVICE_ACCOUNT" --include-email "--audiences=$SERVICE_URL")
}

# An account in APP_CALLERS may reach only /kv and /chats, so it must have no other role.
check_applications() {
  local application others=$OPERATORS,$OPERATOR_SERVICE_ACCOUNT,$TASKS_SERVICE_ACCOUNT,$SCHEDULER_SERVICE_ACCOUNT,$EVENTARC_SERVICE_ACCOUNT
  for application in ${APP_CALLERS//,/ }; do
    ! listed "$application" "$others" || complain "APP_CALLERS has '$application': want an account that is neither an operator nor one of the service's own"
  done
  stop_if_complaints 'Nothing was changed, because:'
}

enable_apis() {
  step 'APIs'
  local api apis=()
  for api in run datastore bigquery bigquerystorage iam iamcredentials logging monitoring secretmanager; do
    apis+=("$api.googleapis.com")
  done
  [[ -n $IMAGE ]] || apis+=(artifactregistry.googleapis.com cloudbuild.googleapis.com)
  [[ $ADMIN == 0 ]] || apis+=(iap.googleapis.com)
  [[ $LIVE == 0 ]] || apis+=(eventarc.googleapis.com eventarcpublishing.googleapis.com)
  [[ $LIVE == 0 && -z $NOTIFY ]] || apis+=(pubsub.googleapis.com)
  [[ -z $POLICY_TAGS ]] || apis+=(datacatalog.googleapis.com)
  cloud services enable "${apis[@]}"
}

set_up_accounts() {
  step 'Accounts'
  ensure_account service 'the service itself'
  ensure_account tasks 'calls from Cloud Tasks'
  ensure_account scheduler 'calls from Cloud Scheduler'
  ensure_account events 'calls from Eventarc'
  ensure_account operator 'calls from people'
  local operator
  for operator in "${operators[@]}"; do
    grant_on_account "$operator" iam.serviceAccountTokenCreator "$OPERATOR_SERVICE_ACCOUNT"
  done
}

# Eventarc creates its service agent on first use, and then refuses the trigger for minutes. So create the agent early.
set_up_event_agents() {
  step 'Agents for change events: made early, so that their roles apply by the time of the trigger'
  patiently beta services identity create --service=eventarc.googleapis.com
  grant_on_project "service-$PROJECT_NUMBER@gcp-sa-eventarc.iam.gserviceaccount.com" eventarc.serviceAgent
  grant_on_project "$EVENTARC_SERVICE_ACCOUNT" eventarc.eventReceiver
  # Pub/Sub signs the deliveries. In a project from before April 2021 it lacks that permission by default.
  patiently beta services identity create --service=pubsub.googleapis.com
  grant_on_account "service-$PROJECT_NUMBER@gcp-sa-pubsub.iam.gserviceaccount.com" iam.serviceAccountTokenCreator "$EVENTARC_SERVICE_ACCOUNT"
}

set_up_databases() {
  step 'Databases: the service reads the source, and writes only its own'
  exists firestore databases describe "--database=$STATE_DATABASE" ||
    patiently firestore databases create "--database=$STATE_DATABASE" "--location=$REGION" --type=datastore-mode --delete-protection
  grant_on_database datastore.viewer "$SOURCE_DATABASE"
  grant_on_database datastore.user "$STATE_DATABASE"
  [[ $KV_DATABASE == "$STATE_DATABASE" ]] || grant_on_database datastore.user "$KV_DATABASE"
}

set_up_bigquery() {
  step 'BigQuery: the service runs jobs, and owns the datasets that it creates'
  grant_on_project "$SERVICE_ACCOUNT" bigquery.user
  if [[ -n $KIND$CONFIG && $DESTINATION_PROJECT == "$PROJECT" ]] && ! dry && bq "--project_id=$PROJECT" show --dataset "$PROJECT:$DATASET" >/dev/null 2>&1; then
    retry run bq "--project_id=$PROJECT" query --nouse_legacy_sql \
      "GRANT \`roles/bigquery.dataOwner\` ON SCHEMA \`$PROJECT\`.\`$DATASET\` TO \"serviceAccount:$SERVICE_ACCOUNT\""
  fi
  # The service reads tagged columns, and setting their tags on its own tables needs datacatalog.taxonomies.get.
  local tag
  for tag in ${POLICY_TAGS//,/ }; do
    grant "$SERVICE_ACCOUNT" datacatalog.categoryFineGrainedReader data-catalog taxonomies policy-tags add-iam-policy-binding "$tag"
    grant "$SERVICE_ACCOUNT" datacatalog.viewer data-catalog taxonomies add-iam-policy-binding "${tag%/policyTags/*}"
  done
}

set_up_queue() {
  step 'Queue'
  local role queue=("$TASKS_QUEUE" "--location=$TASKS_LOCATION")
  exists tasks queues describe "${queue[@]}" ||
    patiently tasks queues create "${queue[@]}" --max-attempts=100 --min-backoff=1s --max-backoff=60s
  for role in cloudtasks.enqueuer cloudtasks.viewer; do
    grant "$SERVICE_ACCOUNT" $role tasks queues add-iam-policy-binding "${queue[@]}"
  done
  grant_on_account "$SERVICE_ACCOUNT" iam.serviceAccountUser "$TASKS_SERVICE_ACCOUNT"
}

build_image() {
  step 'Image'
  local builder bucket=gs://$SERVICE-source-$PROJECT_NUMBER repository=("$SERVICE" "--location=$REGION")
  builder=$(account builder)
  ensure_account builder 'builds the image'
  exists artifacts repositories describe "${repository[@]}" ||
    patiently artifacts repositories create "${repository[@]}" --repository-format=docker
  exists storage buckets describe "$bucket" ||
    when_allowed storage buckets create "$bucket" "--location=$REGION" --uniform-bucket-level-access --public-access-prevention
  grant "$builder" artifactregistry.writer artifacts repositories add-iam-policy-binding "${repository[@]}"
  grant "$builder" storage.objectViewer storage buckets add-iam-policy-binding "$bucket"
  grant_on_project "$builder" logging.logWriter

  # Cloud Run makes no new revision for a tag that it has already deployed.
  IMAGE=$REGION-docker.pkg.dev/${PROJECT/://}/$SERVICE/server:$VERSION-$(date -u +%Y%m%d%H%M%S)
  render deploy/cloudbuild.yaml "$work/cloudbuild.yaml"
  when_allowed builds submit . "--config=$work/cloudbuild.yaml" "--gcs-source-staging-dir=$bucket/source" \
    "--service-account=projects/$PROJECT/serviceAccounts/$builder"
}

# replace_service NAME OPERATORS IAP_AUDIENCE
# shellcheck disable=SC2034 # render reads these
replace_service() {
  local NAME=$1 ALLOWED_CALLERS=$2 IAP_AUDIENCE=$3 IAP_ENABLED=false APP_CALLERS=$APP_CALLERS
  [[ -z $IAP_AUDIENCE ]] || IAP_ENABLED=true APP_CALLERS=''
  render service.yaml "$work/$NAME.yaml"
  # Cloud Run refuses a revision whose account cannot read the secret yet.
  local how=when_allowed
  [[ $key_is_new == 0 ]] || how=patiently
  $how run services replace "$work/$NAME.yaml" "--region=$REGION"
}

other_address() { ask "https://$SERVICE-hash.a.run.app" status.url run services describe "$SERVICE" "--region=$REGION"; }

deploy_service() {
  step 'Service'
  SERVICE_URL_ALIASES=''
  if exists run services describe "$SERVICE" "--region=$REGION"; then
    SERVICE_URL_ALIASES=$(other_address)
  fi
  replace_service "$SERVICE" "$OPERATOR_SERVICE_ACCOUNT" ''
  if [[ $LIVE == 1 && -z $SERVICE_URL_ALIASES ]]; then
    # Eventarc may call the service's other address, which exists only now.
    SERVICE_URL_ALIASES=$(other_address)
    replace_service "$SERVICE" "$OPERATOR_SERVICE_ACCOUNT" ''
  fi
  local caller
  for caller in tasks scheduler operator; do
    grant_invoker "$(account $caller)" "$SERVICE"
  done
  for caller in ${APP_CALLERS//,/ }; do
    grant_invoker "$caller" "$SERVICE"
  done
}

# schedule NAME CRON ROUTE
schedule() {
  local verb=create job=("$SERVICE-$1" "--location=$TASKS_LOCATION")
  if exists scheduler jobs describe "${job[@]}"; then
    verb=update
  fi
  when_allowed scheduler jobs $verb http "${job[@]}" "--schedule=$2" "--uri=$SERVICE_URL$3" --http-method=post \
    "--oidc-service-account-email=$SCHEDULER_SERVICE_ACCOUNT" "--oidc-token-audience=$SERVICE_URL" \
    --attempt-deadline=300s --max-retry-attempts=3
}

set_up_schedules() {
  step 'Schedules'
  schedule sweep '*/5 * * * *' /sweep
  schedule gc '17 * * * *' /kv/gc
}

schedule_syncs() {
  sync_jobs=''
  [[ -n $KIND ]] || return 0
  local kind kinds name sum query="project=$DESTINATION_PROJECT&dataset=$DATASET${SYNC_PARAMS:+&$SYNC_PARAMS}"
  if [[ -n $CONFIG ]]; then
    step "Schedules of KIND, with the file's settings. A kind that also has 'every' is synced, and billed, for both"
  else
    [[ $SOURCE_DATABASE == '(default)' ]] || query+="&database=$SOURCE_DATABASE"
    [[ $query == *'&notify='* ]] || query+=$(notify_parameter)
  fi
  IFS=, read -ra kinds <<<"$KIND"
  for kind in "${kinds[@]}"; do
    # The checksum distinguishes kinds whose names differ only in characters that a job's name cannot hold.
    sum=$(printf '%s/%s' "$DATASET" "$kind" | cksum)
    name=sync-$(printf %s "${kind:0:40}" | LC_ALL=C tr -c 'A-Za-z0-9' _)-${sum%% *}
    schedule "$name" "$SCHEDULE" "/bq/sync/kind?$query&kind=$(urlencode "$kind")"
    sync_jobs+=,$SERVICE-$name
  done
}

set_up_alert() {
  step 'Alert on failed runs'
  local operator channel='' policy
  for operator in "${operators[@]}"; do
    [[ $(member "$operator") != user:* ]] || : "${ALERT_EMAIL:=$operator}"
  done
  if [[ -z $ALERT_EMAIL ]]; then
    echo 'The alert will notify nobody. Set ALERT_EMAIL.' >&2
  else
    local find=(name beta monitoring channels list "--filter=type=\"email\" AND labels.email_address=\"$ALERT_EMAIL\"" --limit=1)
    channel=$(ask '' "${find[@]}")
    if [[ -z $channel ]]; then
      when_allowed beta monitoring channels create --type=email "--display-name=$ALERT_EMAIL" "--channel-labels=email_address=$ALERT_EMAIL"
      channel=$(ask CHANNEL "${find[@]}")
    fi
  fi
  policy=$(ask '' name monitoring policies list "--filter=displayName=\"$SERVICE: a run failed\"" --limit=1)
  if [[ -z $policy ]]; then
    render deploy/alert.yaml "$work/alert.yaml"
    when_allowed monitoring policies create "--policy-from-file=$work/alert.yaml" ${channel:+"--notification-channels=$channel"}
  elif [[ -n $channel ]]; then
    cloud monitoring policies update "$policy" "--set-notification-channels=$channel"
  fi
}

set_up_trigger() {
  step 'Change events'
  local location subscription
  location=$(ask "$REGION" locationId firestore databases describe "--database=$SOURCE_DATABASE")
  local trigger=("$SERVICE-${SOURCE_DATABASE//[()]/}" "--location=$location")
  grant_invoker "$EVENTARC_SERVICE_ACCOUNT" "$SERVICE"
  # No filter on the entity's path: Kind/* would miss every entity that has a parent.
  exists eventarc triggers describe "${trigger[@]}" ||
    patiently eventarc triggers create "${trigger[@]}" "--service-account=$EVENTARC_SERVICE_ACCOUNT" \
      "--destination-run-service=$SERVICE" "--destination-run-region=$REGION" --destination-run-path=/events/datastore \
      --event-filters=type=google.cloud.datastore.entity.v1.written "--event-filters=database=$SOURCE_DATABASE" \
      --event-data-content-type=application/protobuf
  # The default of 10 seconds is too short for a cold start.
  subscription=$(ask SUBSCRIPTION transport.pubsub.subscription eventarc triggers describe "${trigger[@]}")
  cloud pubsub subscriptions update "$subscription" --ack-deadline=120
}

# IAP takes over every request to a service, so tasks and schedules could not share one with it.
deploy_admin() {
  step 'Admin page'
  local operator name=$SERVICE-admin
  when_allowed beta services identity create --service=iap.googleapis.com
  replace_service "$name" "$OPERATORS" "/projects/$PROJECT_NUMBER/locations/$REGION/services/$name"
  grant_invoker "service-$PROJECT_NUMBER@gcp-sa-iap.iam.gserviceaccount.com" "$name"
  for operator in "${operators[@]}"; do
    grant "$operator" iap.httpsResourceAccessor iap web add-iam-policy-binding \
      --resource-type=cloud-run "--service=$name" "--region=$REGION" --condition=None
  done
}

print_addresses() {
  step "API: $SERVICE_URL"
  [[ -n $KIND$CONFIG ]] || echo "# No sync is scheduled: deploy with CONFIG=kindsync.yaml, or KIND=Order,Customer for some kinds, or KIND='*' for all."
  [[ $ADMIN == 0 ]] || echo "# Admin page: $(address "$SERVICE-admin" "$PROJECT_NUMBER")/admin"
}

read_config
check_settings
check_no_hash_key
check_programs
work=${TMPDIR:-/tmp}
if ! dry; then
  work=$(mktemp -d)
  trap 'rm -r "$work"' EXIT
fi
resolve_names
check_applications
check_project
enable_apis
set_up_accounts
[[ $LIVE == 0 ]] || set_up_event_agents
set_up_hash_key
set_up_databases
set_up_bigquery
set_up_queue
[[ -z $NOTIFY ]] || set_up_topics
[[ -n $IMAGE ]] || build_image
deploy_service
set_up_schedules
[[ -n $CONFIG ]] || schedule_syncs
set_up_alert
[[ $LIVE == 0 ]] || set_up_trigger
[[ $ADMIN == 0 ]] || deploy_admin
print_addresses
if [[ -n $CONFIG ]]; then
  # The file comes first, so that no schedule can sync without its restrictions.
  apply_config
  schedule_syncs
  warn_of_old_schedules
fi
run_preflight

# shellcheck shell=bash
# The step of deploy.sh that checks the tools, the databases and the region before anything is created.

# These releases brought `monitoring policies` and `iap web --resource-type=cloud-run`.
readonly GCLOUD_FOR_ALERT=549 GCLOUD_FOR_ADMIN=558

check_programs() {
  local program version needed=$GCLOUD_FOR_ADMIN programs=(gcloud)
  [[ $ADMIN == 1 ]] || needed=$GCLOUD_FOR_ALERT
  [[ $PREFLIGHT == 0 && -z $CONFIG ]] || programs+=(curl)
  for program in "${programs[@]}"; do
    dry || command -v "$program" >/dev/null || complain "$program is not installed"
  done
  stop_if_complaints 'Nothing was changed, because:'
  version=$(ask $needed '"Google Cloud SDK"' version)
  [[ $version =~ ^[0-9]+ && ${BASH_REMATCH[0]} -ge $needed ]] ||
    complain "gcloud's version is '$version': want $needed or later. Run: gcloud components update"
  stop_if_complaints 'Nothing was changed, because:'
}

check_databases() {
  local databases name type
  databases=$(retry ask '' 'name.basename(),type' firestore databases list)
  for name in SOURCE_DATABASE STATE_DATABASE KV_DATABASE; do
    type=$(awk -v id="${!name}" '$1 == id { print $2 }' <<<"$databases")
    if [[ -n $type && $type != DATASTORE_MODE ]]; then
      complain "$name is ${!name}, whose type is $type: want a database in Datastore mode"
    elif [[ -z $type && $name == SOURCE_DATABASE && $SOURCE_DATABASE != "$STATE_DATABASE" ]]; then
      complain "$name is ${!name}, which does not exist. The databases of $PROJECT are: $(cut -f1 <<<"${databases:-none}" | paste -sd' ' -)"
    fi
  done
}

check_tasks_location() {
  local tasks scheduler both
  tasks=$(retry ask '' locationId tasks locations list)
  scheduler=$(retry ask '' locationId scheduler locations list)
  both=$(comm -12 <(sort <<<"$tasks") <(sort <<<"$scheduler") | paste -sd' ' -)
  [[ " $both " == *" $TASKS_LOCATION "* ]] ||
    complain "Cloud Tasks and Cloud Scheduler do not both serve $TASKS_LOCATION. Set TASKS_LOCATION to one of: $both"
}

check_project() {
  step 'Prerequisites: the databases are in Datastore mode, and Cloud Tasks and Cloud Scheduler serve the region'
  # The checks below call these APIs.
  cloud services enable firestore.googleapis.com cloudtasks.googleapis.com cloudscheduler.googleapis.com
  ! dry || return 0
  check_databases
  check_tasks_location
  stop_if_complaints 'Nothing was created, because:'
}

# shellcheck shell=bash disable=SC2034,SC2153 # deploy.sh sets and reads the variables
# The Pub/Sub topics in NOTIFY.

# set_up_topics creates this project's topics, and lets the service publish to them. A topic in another project is only
# added to ALLOWED_TOPICS, and its owner has to grant the role.
set_up_topics() {
  step 'Pub/Sub topics for ended runs'
  local topic
  for topic in ${NOTIFY//,/ }; do
    topic=${topic#"projects/$PROJECT/topics/"}
    if [[ $topic == */* ]]; then
      ALLOWED_TOPICS+=${ALLOWED_TOPICS:+,}$topic
      echo "# The owner of that project has to run:"
      echo "#   $(quoted gcloud pubsub topics add-iam-policy-binding "$topic" "--member=$(member "$SERVICE_ACCOUNT")" --role=roles/pubsub.publisher)"
    else
      exists pubsub topics describe "$topic" || when_allowed pubsub topics create "$topic"
      grant "$SERVICE_ACCOUNT" pubsub.publisher pubsub topics add-iam-policy-binding "$topic"
    fi
  done
}

# notify_parameter prints the first topic as the end of a query, or nothing.
notify_parameter() { [[ -z $NOTIFY ]] || echo "&notify=$(urlencode "${NOTIFY%%,*}")"; }

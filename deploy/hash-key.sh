# shellcheck shell=bash
# The step of deploy.sh that keeps HASH_KEY in Secret Manager. If the key changes, every table with hashed values
# refuses to sync. So this step creates a key only if the secret has no versions, and never guesses which version to
# use.

refuse() {
  printf '%s\n' "$@" 'See "The hash key" in docs/deploying.md.' >&2
  exit 1
}

# Ignoring the variable would leave its owner believing that it is the deployed key.
check_no_hash_key() {
  [[ -z ${HASH_KEY:+set} ]] ||
    refuse 'HASH_KEY is set, but a deploy takes the key only from Secret Manager. Unset it.'
}

# A failed describe may hide a secret that exists. Creating it then fails, and the next try finds it.
ensure_secret() {
  exists secrets describe "$HASH_KEY_SECRET" ||
    cloud secrets create "$HASH_KEY_SECRET" --replication-policy=user-managed "--locations=$REGION"
}

# A deleted secret looks like a first deploy, except that the service already has a key.
check_service_has_no_key() {
  local variables service=(run services describe "$SERVICE" "--region=$REGION")
  exists "${service[@]}" || return 0
  variables=$(ask '' 'spec.template.spec.containers[0].env' "${service[@]}")
  [[ $variables != *HASH_KEY* ]] ||
    refuse "The service $SERVICE has a hash key, but the secret $HASH_KEY_SECRET no longer holds one." \
      'Add the old key to the secret, or add a new one and rebuild each hashed table.'
}

# add_first_key is not retried, because a call whose reply was lost has still added a version.
add_first_key() (
  # Neither bash's trace nor gcloud's log of requests may show the key.
  set +x
  local key add=(secrets versions add "$HASH_KEY_SECRET" --data-file=- --no-log-http)
  if dry; then
    printf %s "od -An -v -N32 -tx1 /dev/urandom | tr -d ' \\n' | "
    cloud "${add[@]}"
    return
  fi
  # The key is checked before gcloud starts, since a short one would be kept for good.
  key=$(od -An -v -N32 -tx1 /dev/urandom | tr -d ' \n')
  [[ $key =~ ^[0-9a-f]{64}$ ]] || refuse 'Could not read 32 random bytes for the hash key.'
  printf %s "$key" | cloud "${add[@]}"
)

# check_key_version VERSIONS, which has one number on each line.
check_key_version() {
  local state version="version $HASH_KEY_VERSION of the secret $HASH_KEY_SECRET"
  grep -qx "$HASH_KEY_VERSION" <<<"$1" || refuse "There is no $version."
  state=$(retry ask ENABLED state secrets versions describe "$HASH_KEY_VERSION" "--secret=$HASH_KEY_SECRET")
  [[ $state == ENABLED ]] ||
    refuse "The hash key, $version, is $state, and a deploy never replaces it." \
      'Enable it if it is only disabled. Otherwise add a version and name it in HASH_KEY_VERSION.'
}

# shellcheck disable=SC2034 # deploy.sh reads key_is_new
set_up_hash_key() {
  step 'Hash key: made once, and never replaced'
  local versions
  key_is_new=0
  retry ensure_secret
  grant "$SERVICE_ACCOUNT" secretmanager.secretAccessor secrets add-iam-policy-binding "$HASH_KEY_SECRET"
  # The list has disabled and destroyed versions too, and a failure to get it stops the script.
  versions=$(retry ask '' 'name.basename()' secrets versions list "$HASH_KEY_SECRET")
  # With several versions, any default could differ from the version that is deployed, and so change the key.
  [[ -n $HASH_KEY_VERSION || $versions != *$'\n'* ]] ||
    refuse "The secret $HASH_KEY_SECRET has several versions, so name one in HASH_KEY_VERSION." \
      "To keep the key, give the one that this shows: gcloud run services describe $SERVICE --region=$REGION --project=$PROJECT"
  : "${HASH_KEY_VERSION:=1}"
  if [[ -z $versions && $HASH_KEY_VERSION == 1 ]]; then
    check_service_has_no_key
    add_first_key
    key_is_new=1
  elif ! dry; then
    check_key_version "$versions"
  fi
}

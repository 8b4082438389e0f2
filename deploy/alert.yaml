# The alert on failed runs. deploy.sh fills in the variables.
displayName: "${SERVICE}: a run failed"
combiner: OR
conditions:
  - displayName: A run failed, or a schedule could not start one
    conditionMatchedLog:
      filter: >-
        (resource.type="cloud_run_revision"
        resource.labels.service_name=("${SERVICE}" OR "${SERVICE}-admin")
        jsonPayload.message="run failed")
        OR (resource.type="cloud_scheduler_job"
        resource.labels.job_id:("${SERVICE}-sync-" OR "${SERVICE}-sweep") severity>=ERROR)
alertStrategy:
  notificationRateLimit:
    period: 1800s
  autoClose: 86400s
documentation:
  mimeType: text/markdown
  content: >-
    The table still holds its last good run. The log entry names the run; its
    page on the admin site, or GET /runs/ID, gives the cause and the remedy.
    If the entry is that of a Cloud Scheduler sync job, the request for a run
    failed: call the job's address with dryRun=true added, and the reply says
    why. If it is that of the sweep job, scheduled runs may not be starting:
    call /preflight.

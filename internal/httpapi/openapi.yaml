openapi: 3.0.3
info:
  title: Kindsync
  version: '1'
  description: |
    Kindsync keeps BigQuery tables equal to Cloud Datastore kinds.

    **Parameters** go in the query or, on a POST, in a form body. The query and the body may each be 64 KiB long. An
    unknown parameter is a 400 that names the nearest known one. An empty parameter counts as omitted, except that a
    boolean that is not a setting, such as `dryRun`, needs `true` or `false`.
    A duration is written like `90s`, `24h`, `7d` or `2w`.

    A **run** is the work that one request does on one table. A **whole sync** is a full run, an incremental run or a deep
    repair. A **flush** is a run that applies the changes which events have reported. The **sweep** is the call to
    `/sweep` that Cloud Scheduler makes every few minutes.

    A parameter that is marked as a **setting** is stored with the table or, with `kind=*`, with the dataset. It applies
    to later runs until `reset` clears it. A setting or a reset is stored only when its run succeeds. A **restriction** is
    a setting that protects data. It is stored as soon as its request is accepted, and a dataset's restrictions apply to
    every table in it. Once a dataset has a settings **file** (`PUT /config`), a request may still add a restriction, but
    any other change to a setting is a 409.

    A **pattern** is a list of alternatives, separated by `|` or commas. It is added to the stored patterns. A plain word
    matches any name that contains it, in any letter case. Anything else is an unanchored regular expression in RE2
    syntax. A bare `+` is refused, so write `%2B`.

    **Callers** must be in ALLOWED_CALLERS. Cloud Scheduler's account may call only `/bq/sync/kind`, `/bq/sync/entity`,
    `/bq/verify`, `/bq/compare`, `/kv/gc` and `/sweep`. Accounts in APP_CALLERS may call only `/kv` and `/chats`. A
    request that a browser makes on behalf of another site's page is refused.
security:
  - googleIDToken: []
  - iap: []

paths:
  /bq/sync/kind:
    description: >-
      Makes the table equal to the kind as of one read time, which includes deleting rows. A table's runs go one at a
      time, in order. If an identical request's run has not started yet, this request gets that run.
    parameters:
      - $ref: '#/components/parameters/kindOrAll'
      - $ref: '#/components/parameters/excludeKinds'
      - $ref: '#/components/parameters/rebuild'
      - $ref: '#/components/parameters/project'
      - $ref: '#/components/parameters/dataset'
      - $ref: '#/components/parameters/table'
      - $ref: '#/components/parameters/source'
      - $ref: '#/components/parameters/namespace'
      - $ref: '#/components/parameters/database'
      - $ref: '#/components/parameters/exclude'
      - $ref: '#/components/parameters/include'
      - $ref: '#/components/parameters/hash'
      - $ref: '#/components/parameters/raw'
      - $ref: '#/components/parameters/json'
      - $ref: '#/components/parameters/queue'
      - $ref: '#/components/parameters/mode'
      - $ref: '#/components/parameters/updatedField'
      - $ref: '#/components/parameters/every'
      - $ref: '#/components/parameters/repairEvery'
      - $ref: '#/components/parameters/freshness'
      - $ref: '#/components/parameters/live'
      - $ref: '#/components/parameters/lag'
      - $ref: '#/components/parameters/history'
      - $ref: '#/components/parameters/exportViews'
      - $ref: '#/components/parameters/exportLike'
      - $ref: '#/components/parameters/notify'
      - $ref: '#/components/parameters/partitionBy'
      - $ref: '#/components/parameters/clusterBy'
      - $ref: '#/components/parameters/deletes'
      - $ref: '#/components/parameters/maxLiveDeletes'
      - $ref: '#/components/parameters/reset'
      - $ref: '#/components/parameters/discardKept'
      - $ref: '#/components/parameters/parallelism'
      - $ref: '#/components/parameters/maxReads'
      - $ref: '#/components/parameters/maxDeletes'
      - $ref: '#/components/parameters/wait'
      - $ref: '#/components/parameters/dryRun'
      - $ref: '#/components/parameters/Idempotency-Key'
    get:
      operationId: syncKind
      tags: [sync]
      summary: Sync a kind, or every kind
      responses: &syncKind
        '200': {$ref: '#/components/responses/RunEndedOrEstimate'}
        '202': {$ref: '#/components/responses/RunAccepted'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NoSource'}
        '409': {$ref: '#/components/responses/ConflictOrRunNotDone'}
        default: {$ref: '#/components/responses/Failure'}
    post:
      operationId: syncKindByPost
      tags: [sync]
      summary: Sync a kind, or every kind
      requestBody: {$ref: '#/components/requestBodies/Form'}
      responses: *syncKind

  /bq/sync/entity:
    description: >-
      Syncs the keys from startKey up to but not including endKey, in Datastore's key order, and leaves other rows alone.
      If a change of settings means that every row has to be written again, this run does that too.
    parameters:
      - $ref: '#/components/parameters/startKey'
      - $ref: '#/components/parameters/endKey'
      - $ref: '#/components/parameters/rebuild'
      - $ref: '#/components/parameters/project'
      - $ref: '#/components/parameters/dataset'
      - $ref: '#/components/parameters/table'
      - $ref: '#/components/parameters/source'
      - $ref: '#/components/parameters/namespace'
      - $ref: '#/components/parameters/database'
      - $ref: '#/components/parameters/exclude'
      - $ref: '#/components/parameters/include'
      - $ref: '#/components/parameters/hash'
      - $ref: '#/components/parameters/raw'
      - $ref: '#/components/parameters/json'
      - $ref: '#/components/parameters/queue'
      - $ref: '#/components/parameters/mode'
      - $ref: '#/components/parameters/updatedField'
      - $ref: '#/components/parameters/every'
      - $ref: '#/components/parameters/repairEvery'
      - $ref: '#/components/parameters/freshness'
      - $ref: '#/components/parameters/live'
      - $ref: '#/components/parameters/lag'
      - $ref: '#/components/parameters/history'
      - $ref: '#/components/parameters/exportViews'
      - $ref: '#/components/parameters/exportLike'
      - $ref: '#/components/parameters/notify'
      - $ref: '#/components/parameters/partitionBy'
      - $ref: '#/components/parameters/clusterBy'
      - $ref: '#/components/parameters/deletes'
      - $ref: '#/components/parameters/maxLiveDeletes'
      - $ref: '#/components/parameters/reset'
      - $ref: '#/components/parameters/discardKept'
      - $ref: '#/components/parameters/parallelism'
      - $ref: '#/components/parameters/maxReads'
      - $ref: '#/components/parameters/maxDeletes'
      - $ref: '#/components/parameters/wait'
      - $ref: '#/components/parameters/dryRun'
      - $ref: '#/components/parameters/Idempotency-Key'
    get:
      operationId: syncEntity
      tags: [sync]
      summary: Sync one entity, or a range of keys
      responses: &syncEntity
        '200': {$ref: '#/components/responses/RunEndedOrEstimate'}
        '202': {$ref: '#/components/responses/RunAccepted'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NoSource'}
        '409': {$ref: '#/components/responses/ConflictOrRunNotDone'}
        default: {$ref: '#/components/responses/Failure'}
    post:
      operationId: syncEntityByPost
      tags: [sync]
      summary: Sync one entity, or a range of keys
      requestBody: {$ref: '#/components/requestBodies/Form'}
      responses: *syncEntity

  /bq/verify:
    description: >-
      Starts a run that counts the missing, extra and stale rows of a synced table. Without repair it changes no row
      and no setting.
      A run that finds differences still ends as done.
    parameters:
      - $ref: '#/components/parameters/kindOrAll'
      - $ref: '#/components/parameters/excludeKinds'
      - $ref: '#/components/parameters/deep'
      - $ref: '#/components/parameters/repair'
      - $ref: '#/components/parameters/project'
      - $ref: '#/components/parameters/dataset'
      - $ref: '#/components/parameters/table'
      - $ref: '#/components/parameters/source'
      - $ref: '#/components/parameters/namespace'
      - $ref: '#/components/parameters/database'
      - $ref: '#/components/parameters/exclude'
      - $ref: '#/components/parameters/include'
      - $ref: '#/components/parameters/hash'
      - $ref: '#/components/parameters/raw'
      - $ref: '#/components/parameters/json'
      - $ref: '#/components/parameters/queue'
      - $ref: '#/components/parameters/mode'
      - $ref: '#/components/parameters/updatedField'
      - $ref: '#/components/parameters/every'
      - $ref: '#/components/parameters/repairEvery'
      - $ref: '#/components/parameters/freshness'
      - $ref: '#/components/parameters/live'
      - $ref: '#/components/parameters/lag'
      - $ref: '#/components/parameters/history'
      - $ref: '#/components/parameters/exportViews'
      - $ref: '#/components/parameters/exportLike'
      - $ref: '#/components/parameters/notify'
      - $ref: '#/components/parameters/partitionBy'
      - $ref: '#/components/parameters/clusterBy'
      - $ref: '#/components/parameters/deletes'
      - $ref: '#/components/parameters/maxLiveDeletes'
      - $ref: '#/components/parameters/reset'
      - $ref: '#/components/parameters/discardKept'
      - $ref: '#/components/parameters/parallelism'
      - $ref: '#/components/parameters/maxReads'
      - $ref: '#/components/parameters/maxDeletes'
      - $ref: '#/components/parameters/wait'
      - $ref: '#/components/parameters/dryRun'
      - $ref: '#/components/parameters/Idempotency-Key'
    get:
      operationId: verify
      tags: [sync]
      summary: Compare a table with its kind
      responses: &verify
        '200': {$ref: '#/components/responses/RunEndedOrEstimate'}
        '202': {$ref: '#/components/responses/RunAccepted'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NoSource'}
        '409': {$ref: '#/components/responses/ConflictOrRunNotDone'}
        default: {$ref: '#/components/responses/Failure'}
    post:
      operationId: verifyByPost
      tags: [sync]
      summary: Compare a table with its kind
      requestBody: {$ref: '#/components/requestBodies/Form'}
      responses: *verify

  /bq/compare:
    description: >-
      Starts a run that compares a synced table with one that was loaded from an export. It works in BigQuery, reads no
      entity and changes nothing. A run that finds differences still ends as done.
    parameters:
      - $ref: '#/components/parameters/kindOrAll'
      - $ref: '#/components/parameters/with'
      - $ref: '#/components/parameters/asOf'
      - $ref: '#/components/parameters/excludeKinds'
      - $ref: '#/components/parameters/project'
      - $ref: '#/components/parameters/dataset'
      - $ref: '#/components/parameters/table'
      - $ref: '#/components/parameters/namespace'
      - $ref: '#/components/parameters/database'
      - $ref: '#/components/parameters/queue'
      - $ref: '#/components/parameters/notify'
      - $ref: '#/components/parameters/wait'
      - $ref: '#/components/parameters/dryRun'
      - $ref: '#/components/parameters/Idempotency-Key'
    get:
      operationId: compare
      tags: [sync]
      summary: Compare a table with a loaded export
      responses: *verify
    post:
      operationId: compareByPost
      tags: [sync]
      summary: Compare a table with a loaded export
      requestBody: {$ref: '#/components/requestBodies/Form'}
      responses: *verify

  /bq/table/new:
    description: >-
      Creates the table with no rows, and stores the settings. An existing table is left as it is. If that table has rows,
      then lifting a restriction, dropping a namespace or changing `json` or `raw` needs a sync, and is a 409 here.
    parameters:
      - $ref: '#/components/parameters/kind'
      - $ref: '#/components/parameters/project'
      - $ref: '#/components/parameters/dataset'
      - $ref: '#/components/parameters/table'
      - $ref: '#/components/parameters/source'
      - $ref: '#/components/parameters/namespace'
      - $ref: '#/components/parameters/database'
      - $ref: '#/components/parameters/exclude'
      - $ref: '#/components/parameters/include'
      - $ref: '#/components/parameters/hash'
      - $ref: '#/components/parameters/raw'
      - $ref: '#/components/parameters/json'
      - $ref: '#/components/parameters/queue'
      - $ref: '#/components/parameters/mode'
      - $ref: '#/components/parameters/updatedField'
      - $ref: '#/components/parameters/every'
      - $ref: '#/components/parameters/repairEvery'
      - $ref: '#/components/parameters/freshness'
      - $ref: '#/components/parameters/live'
      - $ref: '#/components/parameters/lag'
      - $ref: '#/components/parameters/history'
      - $ref: '#/components/parameters/exportViews'
      - $ref: '#/components/parameters/exportLike'
      - $ref: '#/components/parameters/notify'
      - $ref: '#/components/parameters/partitionBy'
      - $ref: '#/components/parameters/clusterBy'
      - $ref: '#/components/parameters/deletes'
      - $ref: '#/components/parameters/maxLiveDeletes'
      - $ref: '#/components/parameters/reset'
      - $ref: '#/components/parameters/discardKept'
    get:
      operationId: createTable
      tags: [tables]
      summary: Create a kind's table
      responses: &createTable
        '200':
          description: The table exists.
          content: {application/json: {schema: {$ref: '#/components/schemas/TableID'}}}
        '400': {$ref: '#/components/responses/BadRequest'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NoSource'}
        '409': {$ref: '#/components/responses/Conflict'}
        default: {$ref: '#/components/responses/Failure'}
    post:
      operationId: createTableByPost
      tags: [tables]
      summary: Create a kind's table
      requestBody: {$ref: '#/components/requestBodies/Form'}
      responses: *createTable

  /bq/table/forget:
    post:
      operationId: forgetTable
      tags: [tables]
      summary: Stop following a table
      description: >-
        The service cancels the table's runs, drops it from /status and ignores its events. The rows stay in BigQuery. The
        service remembers the table's restrictions, namespaces, `json` setting, partitioning, clustering and column names,
        and uses them if the table is synced again.
      parameters:
        - {name: table, in: query, required: true, description: 'The table, as `project:dataset.table`.', schema: {type: string}}
      requestBody: {$ref: '#/components/requestBodies/Form'}
      responses:
        '200':
          description: The table is forgotten.
          content: {application/json: {schema: {$ref: '#/components/schemas/TableID'}}}
        '404':
          description: The table is not synced.
          content: {application/json: {schema: {$ref: '#/components/schemas/Error'}}}
        '400': {$ref: '#/components/responses/BadRequest'}
        default: {$ref: '#/components/responses/Failure'}

  /bq/erase:
    post:
      operationId: erase
      tags: [sync]
      summary: Erase entities from every table
      description: >-
        Starts a run that removes the entities' rows, any rows that `deletes=keep` has kept, and their entries in the live
        and history views. It covers every dataset, and forgotten tables too. An entity that still exists in Datastore is
        reported, and its current row stays. If nothing is found for a key, the run still ends as done, with a warning and
        with the key under `erasure.notFound`.
      parameters:
        - name: key
          in: query
          description: >-
            A key in any form that `startKey` takes. It is required, and may be repeated up to 1,000 times, or 100 with
            `descendants`. In a form body it stays out of the request logs.
          schema: {type: array, items: {type: string}}
        - {name: namespace, in: query, description: 'The namespace of all the keys. The default is the namespace that an encoded key names, or else the default namespace.', schema: {type: string}}
        - {name: database, in: query, description: 'The database of all the keys. The default is the database that an encoded key names, or else the default database.', schema: {type: string}}
        - {name: descendants, in: query, description: 'Also erase every entity below the keys, of any kind, up to 10,000 in each table.', schema: {type: boolean, default: false}}
        - {name: dryRun, in: query, description: Answer with what would be removed now. Nothing is stored or changed., schema: {type: boolean, default: false}}
        - $ref: '#/components/parameters/wait'
        - $ref: '#/components/parameters/Idempotency-Key'
      requestBody: {$ref: '#/components/requestBodies/Form'}
      responses:
        '200':
          description: With `wait`, the run, which has succeeded. With `dryRun`, what it would remove.
          content: {application/json: {schema: {oneOf: [{$ref: '#/components/schemas/Run'}, {$ref: '#/components/schemas/ErasePreview'}]}}}
        '202': {$ref: '#/components/responses/RunAccepted'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '409': {$ref: '#/components/responses/ConflictOrRunNotDone'}
        default: {$ref: '#/components/responses/Failure'}

  /schema:
    parameters:
      - $ref: '#/components/parameters/kind'
      - $ref: '#/components/parameters/source'
      - $ref: '#/components/parameters/namespace'
      - $ref: '#/components/parameters/database'
      - $ref: '#/components/parameters/exclude'
      - $ref: '#/components/parameters/include'
      - $ref: '#/components/parameters/hash'
      - $ref: '#/components/parameters/raw'
      - $ref: '#/components/parameters/json'
    get:
      operationId: getSchema
      tags: [tables]
      summary: Preview a kind's columns
      description: >-
        Returns the columns that a first sync would create, judging by Datastore's statistics and a sample. It neither
        uses nor stores any table's settings.
      responses:
        '200':
          description: The columns.
          content: {application/json: {schema: {$ref: '#/components/schemas/Schema'}}}
        '400': {$ref: '#/components/responses/BadRequest'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NoSource'}
        default: {$ref: '#/components/responses/Failure'}

  /runs:
    get:
      operationId: listRuns
      tags: [runs]
      summary: List runs, newest first
      description: >-
        The list leaves out each run's ranges, and its counts leave out work that is still under way. /runs/{id} gives
        both. /kv/gc removes runs after 30 days.
      parameters:
        - {name: table, in: query, description: 'Only the runs of this table, as `project:dataset.table`.', schema: {type: string}}
        - {name: state, in: query, description: Only the runs in this state., schema: {$ref: '#/components/schemas/State'}}
        - {name: limit, in: query, description: The most runs on a page., schema: {type: integer, minimum: 1, maximum: 500, default: 50}}
        - {name: after, in: query, description: The value of `next` from the previous page., schema: {type: string}}
      responses:
        '200':
          description: A page.
          content: {application/json: {schema: {$ref: '#/components/schemas/RunPage'}}}
        '400': {$ref: '#/components/responses/BadRequest'}
        default: {$ref: '#/components/responses/Failure'}

  /runs/{id}:
    parameters:
      - $ref: '#/components/parameters/runID'
    get:
      operationId: getRun
      tags: [runs]
      summary: Get a run and its progress
      responses:
        '200':
          description: The run, whether or not it succeeded.
          content: {application/json: {schema: {$ref: '#/components/schemas/Run'}}}
        '404':
          description: There is no such run.
          content: {application/json: {schema: {$ref: '#/components/schemas/Error'}}}
        default: {$ref: '#/components/responses/Failure'}

  /runs/{id}/cancel:
    parameters:
      - $ref: '#/components/parameters/runID'
    post:
      operationId: cancelRun
      tags: [runs]
      summary: Cancel a run
      description: >-
        The table's rows stay as they were. Cancelling twice is no error. In a run over several tables, those that are done
        keep their new rows, and the run stays `running` until those that are publishing have finished.
      responses:
        '200':
          description: The run.
          content: {application/json: {schema: {$ref: '#/components/schemas/Run'}}}
        '404':
          description: There is no such run.
          content: {application/json: {schema: {$ref: '#/components/schemas/Error'}}}
        '409':
          description: The run is publishing, or has already succeeded or failed.
          content: {application/json: {schema: {$ref: '#/components/schemas/Error'}}}
        default: {$ref: '#/components/responses/Failure'}

  /kv:
    parameters:
      - {name: key, in: query, required: true, description: 'The entry''s key, of 1 to 1,500 bytes.', schema: {type: string}}
      - {name: If-Match, in: header, description: 'Act only if the entry exists and has one of these ETags; `*` matches any.', schema: {type: string}}
      - {name: If-None-Match, in: header, description: 'Act only if the entry has none of these ETags; with `*`, only if there is no entry.', schema: {type: string}}
    get:
      operationId: getValue
      tags: [kv]
      summary: Read a value
      responses:
        '200':
          description: The value, as it was stored.
          headers: {ETag: {$ref: '#/components/headers/ETag'}}
          content: {application/octet-stream: {schema: {type: string, format: binary}}}
        '304':
          description: If-None-Match names the value.
          headers: {ETag: {$ref: '#/components/headers/ETag'}}
        '404':
          description: There is no such entry, or it has expired.
          content: {application/json: {schema: {$ref: '#/components/schemas/Error'}}}
        '409': {$ref: '#/components/responses/MalformedEntry'}
        '412': {$ref: '#/components/responses/PreconditionFailed'}
        '400': {$ref: '#/components/responses/BadRequest'}
        default: {$ref: '#/components/responses/Failure'}
    put:
      operationId: putValue
      tags: [kv]
      summary: Store a value
      parameters:
        - {name: ttl, in: query, description: 'How long until the entry expires, at least `1ms`. Omitted, it never does.', schema: {$ref: '#/components/schemas/Duration'}}
      requestBody:
        description: The value, of up to 1,000,000 bytes. Its content type is not kept.
        content: {'*/*': {schema: {type: string, format: binary}}}
      responses:
        '204':
          description: The value is stored.
          headers: {ETag: {$ref: '#/components/headers/ETag'}}
        '409': {$ref: '#/components/responses/MalformedEntry'}
        '412': {$ref: '#/components/responses/PreconditionFailed'}
        '413':
          description: The value is too large.
          content: {application/json: {schema: {$ref: '#/components/schemas/Error'}}}
        '400': {$ref: '#/components/responses/BadRequest'}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      operationId: deleteValue
      tags: [kv]
      summary: Delete a value
      responses:
        '204': {description: 'The entry is gone, or there was none.'}
        '409': {$ref: '#/components/responses/MalformedEntry'}
        '412': {$ref: '#/components/responses/PreconditionFailed'}
        '400': {$ref: '#/components/responses/BadRequest'}
        default: {$ref: '#/components/responses/Failure'}

  /kv/gc:
    description: >-
      Cloud Scheduler calls this route. Besides expired entries, it removes the service's own expired records, and ended
      runs that are over 30 days old.
    parameters:
      - {name: ttl, in: query, description: 'How long to work: `50s` by default, and never more than `570s`.', schema: {$ref: '#/components/schemas/Duration'}}
      - {name: leeway, in: query, description: 'How long an entry is kept after it expires: `24h` by default. `0s` is allowed.', schema: {$ref: '#/components/schemas/Duration'}}
    get:
      operationId: collectGarbage
      tags: [kv]
      summary: Remove expired entries
      responses: &collectGarbage
        '200':
          description: What was removed.
          content: {application/json: {schema: {$ref: '#/components/schemas/Collection'}}}
        '400': {$ref: '#/components/responses/BadRequest'}
        default: {$ref: '#/components/responses/Failure'}
    post:
      operationId: collectGarbageByPost
      tags: [kv]
      summary: Remove expired entries
      requestBody: {$ref: '#/components/requestBodies/Form'}
      responses: *collectGarbage

  /status:
    get:
      operationId: getStatus
      tags: [operations]
      summary: Check every table
      description: Answers 200 only if every table is current, so an uptime check can call it.
      parameters:
        - {name: maxAge, in: query, description: 'A table counts as stale if its last whole sync is older than this, even if events have been applied since. A table is also stale if a run for its own `every` or `repairEvery` is overdue.', schema: {$ref: '#/components/schemas/Duration'}}
        - {name: project, in: query, description: Only the tables of this project. It is a 404 if there is none., schema: {type: string}}
        - {name: dataset, in: query, description: Only the tables of this dataset. It is a 404 if there is none., schema: {type: string}}
      responses:
        '200':
          description: All is well. Every table is listed.
          content: {application/json: {schema: {$ref: '#/components/schemas/Status'}}}
        '503':
          description: The tables that are not current; or only an error, if they could not be read.
          content: {application/json: {schema: {oneOf: [{$ref: '#/components/schemas/Status'}, {$ref: '#/components/schemas/Error'}]}}}
        '400': {$ref: '#/components/responses/BadRequest'}
        default: {$ref: '#/components/responses/Failure'}

  /tables:
    get:
      operationId: listTables
      tags: [tables]
      summary: List the tables, with their states and settings
      parameters:
        - {name: maxAge, in: query, description: As for /status., schema: {$ref: '#/components/schemas/Duration'}}
        - {name: project, in: query, description: Only the tables of this project. It is a 404 if there is none., schema: {type: string}}
        - {name: dataset, in: query, description: Only the tables of this dataset. It is a 404 if there is none., schema: {type: string}}
      responses:
        '200':
          description: Every table that the service syncs.
          content: {application/json: {schema: {$ref: '#/components/schemas/TableList'}}}
        '400': {$ref: '#/components/responses/BadRequest'}
        default: {$ref: '#/components/responses/Failure'}

  /config:
    get:
      operationId: getConfig
      tags: [tables]
      summary: Read a dataset's settings as a file
      description: >-
        This also works for a dataset that has no file and was set up by requests. Applying the result changes nothing.
        The result includes drift, which is any restriction that requests have added since the file was applied. The YAML
        form lists the drift in comments.
      parameters:
        - $ref: '#/components/parameters/project'
        - $ref: '#/components/parameters/dataset'
        - {name: format, in: query, description: 'The default is YAML, unless Accept asks for JSON.', schema: {type: string, enum: [yaml, json]}}
      responses:
        '200':
          description: The file. /config/schema.json describes it.
          content: {application/yaml: {schema: {type: object}}, application/json: {schema: {type: object}}}
        '400': {$ref: '#/components/responses/BadRequest'}
        '403': {$ref: '#/components/responses/Forbidden'}
        default: {$ref: '#/components/responses/Failure'}
    put:
      operationId: putConfig
      tags: [tables]
      summary: Apply a file of settings to its dataset
      description: >-
        Either the whole file is applied or none of it is. This starts no run. The sweep starts the runs of the tables
        that have `every`. An error in the file is reported with its line number.
      parameters:
        - {name: dryRun, in: query, description: 'Answer in the same way, and store nothing.', schema: {type: boolean, default: false}}
        - {name: force, in: query, description: Allow the changes that are listed under `needsForce`., schema: {type: boolean, default: false}}
      requestBody:
        required: true
        description: YAML or JSON of up to 512 KiB, whatever its Content-Type. /config/schema.json describes it.
        content: {application/yaml: {schema: {type: object}}, application/json: {schema: {type: object}}}
      responses:
        '200':
          description: What the file changes, and what that costs.
          content: {application/json: {schema: {$ref: '#/components/schemas/FileReport'}}}
        '400': {$ref: '#/components/responses/BadRequest'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NoSource'}
        '409':
          description: >-
            If the file needs `force`, the body is the report with `error` set. If the file conflicts with an existing
            table, the body is only an error.
          content: {application/json: {schema: {oneOf: [{$ref: '#/components/schemas/FileReport'}, {$ref: '#/components/schemas/Error'}]}}}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      operationId: deleteConfig
      tags: [tables]
      summary: Release a dataset from its file
      description: The dataset's settings and schedules stay as they are, and requests can change them again.
      parameters:
        - $ref: '#/components/parameters/project'
        - $ref: '#/components/parameters/dataset'
      responses:
        '200':
          description: The dataset is released.
          content: {application/json: {schema: {type: object, additionalProperties: false, required: [dataset], properties: {dataset: {type: string}}}}}
        '400': {$ref: '#/components/responses/BadRequest'}
        '404':
          description: The dataset has no file.
          content: {application/json: {schema: {$ref: '#/components/schemas/Error'}}}
        '409':
          description: The file has a change that removes data from a table, and no sync has carried that out yet.
          content: {application/json: {schema: {$ref: '#/components/schemas/Error'}}}
        default: {$ref: '#/components/responses/Failure'}

  /config/schema.json:
    get:
      operationId: getConfigSchema
      tags: [tables]
      summary: Read the JSON Schema of the file, for editors
      responses:
        '200':
          description: The schema.
          content: {application/json: {schema: {type: object}}}
        default: {$ref: '#/components/responses/Failure'}

  /preflight:
    get:
      operationId: preflight
      tags: [operations]
      summary: Try each permission and setting that a sync needs
      description: >-
        Each failure comes with the command that fixes it. If neither project nor dataset is given, no destination is
        checked.
      parameters:
        - {name: project, in: query, description: The destination's project. The default is the service's own., schema: {type: string}}
        - {name: dataset, in: query, description: The destination's dataset., schema: {type: string}}
        - {name: queue, in: query, description: The Cloud Tasks queue to try. The default is TASKS_QUEUE., schema: {type: string}}
        - {name: notify, in: query, description: A Pub/Sub topic to check besides those that tables have stored. Nothing is published., schema: {type: string}}
        - name: deep
          in: query
          description: >-
            Also create a few test entities, sync them into the dataset, compare the tables with them, and remove both.
            This needs `dataset`, and takes up to four minutes.
          schema: {type: boolean, default: false}
      responses:
        '200':
          description: Every check passed.
          content: {application/json: {schema: {$ref: '#/components/schemas/Preflight'}}}
        '503':
          description: Some check failed; or only an error, if the caller could not be verified.
          content: {application/json: {schema: {oneOf: [{$ref: '#/components/schemas/Preflight'}, {$ref: '#/components/schemas/Error'}]}}}
        '400': {$ref: '#/components/responses/BadRequest'}
        default: {$ref: '#/components/responses/Failure'}

  /sweep:
    description: >-
      Cloud Scheduler calls this route. It starts the runs that are due under `every` and `repairEvery`. It enqueues again
      the work of any run that has made no progress for STALL_AFTER, and any flush that is overdue. It also publishes
      overdue messages for `notify`.
    get:
      operationId: sweep
      tags: [operations]
      summary: Start scheduled runs, and restart stalled work
      responses: &sweep
        '200':
          description: What was enqueued.
          content: {application/json: {schema: {$ref: '#/components/schemas/Swept'}}}
        default: {$ref: '#/components/responses/Failure'}
    post:
      operationId: sweepByPost
      tags: [operations]
      summary: Start scheduled runs, and restart stalled work
      requestBody: {$ref: '#/components/requestBodies/Form'}
      responses: *sweep

  /health:
    get:
      operationId: getHealth
      tags: [operations]
      summary: See that the process is serving
      description: It needs no sign-in, and calls no backend.
      security: []
      responses:
        '200':
          description: The process is serving.
          content: {application/json: {schema: {$ref: '#/components/schemas/Health'}}}

  /metrics:
    get:
      operationId: getMetrics
      tags: [operations]
      summary: Read this instance's Prometheus metrics
      responses:
        '200':
          description: The metrics.
          content: {text/plain: {schema: {type: string}}}
        default: {$ref: '#/components/responses/Failure'}

  /openapi.yaml:
    get:
      operationId: getOpenAPI
      tags: [operations]
      summary: Read this document
      responses:
        '200':
          description: The document. It has the routes under /chats too, if MESSAGING_TABLE_PREFIX is set.
          content: {application/yaml: {schema: {type: object}}}
        default: {$ref: '#/components/responses/Failure'}

  /:
    get:
      operationId: getRoot
      tags: [operations]
      summary: Go to the admin pages
      responses:
        '302': {description: A redirect to /admin.}
        default: {$ref: '#/components/responses/Failure'}

  /admin:
    get:
      operationId: getAdmin
      tags: [operations]
      summary: Open the admin pages
      description: The pages and forms under this path are for people, and are no part of the API.
      responses:
        '200':
          description: The first page.
          content: {text/html: {}}
        default: {$ref: '#/components/responses/Failure'}

  /events/datastore:
    post:
      operationId: recordEvent
      tags: [machines]
      summary: Take a change from Eventarc
      description: >-
        Only Eventarc's account may call this route. The service stores the changed key, and the table's next flush reads
        the entity from Datastore. An event for a kind or namespace that is not synced is acknowledged and ignored.
      parameters:
        - {name: Ce-Type, in: header, required: true, description: Any type that starts with `google.cloud.datastore.entity.v1.`, schema: {type: string}}
        - {name: Ce-Database, in: header, description: 'The entity''s database, if its key does not say.', schema: {type: string}}
      requestBody:
        required: true
        description: An EntityEventData message of up to 3 MiB.
        content: {application/protobuf: {schema: {type: string, format: binary}}}
      responses:
        '204': {description: 'The change is stored, or no table needs it.'}
        '415':
          description: The trigger does not send protobuf.
          content: {application/json: {schema: {$ref: '#/components/schemas/Error'}}}
        '400': {$ref: '#/components/responses/BadRequest'}
        default: {$ref: '#/components/responses/Failure'}

  /tasks/work:
    post:
      operationId: work
      tags: [machines]
      summary: Do one task of a run
      description: Only the service calls it, through Cloud Tasks.
      requestBody:
        required: true
        description: A task, in a format that is the service's own.
        content: {application/json: {schema: {type: object}}}
      responses:
        '204': {description: 'The task is done, or no longer needed.'}
        '400': {$ref: '#/components/responses/BadRequest'}
        default: {$ref: '#/components/responses/Failure'}

  /tasks/ping:
    post:
      operationId: ping
      tags: [machines]
      summary: Prove that tasks arrive
      description: Only /preflight calls it, through Cloud Tasks.
      responses:
        '204': {description: The task arrived.}
        default: {$ref: '#/components/responses/Failure'}

components:
  securitySchemes:
    googleIDToken:
      type: http
      scheme: bearer
      description: A Google-signed ID token that has the caller's email, with the service's URL as its audience.
    iap:
      type: apiKey
      in: header
      name: X-Goog-IAP-JWT-Assertion
      description: What Identity-Aware Proxy adds for a person who has signed in.

  parameters:
    project:
      name: project
      in: query
      required: true
      description: The ID of the destination's project. The source is always the service's own project.
      schema: {type: string}
    dataset:
      name: dataset
      in: query
      required: true
      description: >-
        The destination's dataset, which ALLOWED_DESTINATIONS must cover. A missing one is created in BIGQUERY_LOCATION,
        if that is set.
      schema: {type: string}
    table:
      name: table
      in: query
      description: >-
        The table's name. The default is the kind's name. If that has to be altered to be a valid table name, it gets a
        suffix.
      schema: {type: string}
    kind:
      name: kind
      in: query
      required: true
      description: The Datastore kind or, with `source=dynamodb`, the DynamoDB table.
      schema: {type: string}
    kindOrAll:
      name: kind
      in: query
      required: true
      description: >-
        The Datastore kind or, with `source=dynamodb`, the DynamoDB table. `*` is every kind, each with its own table
        and run; it cannot go with `table`, `source=dynamodb`, `partitionBy` or `clusterBy`.
      schema: {type: string}
    excludeKinds:
      name: excludeKinds
      in: query
      description: >-
        With `kind=*`, a pattern for the kinds to leave out. Here a plain name matches only the kind of exactly that name.
        May be repeated. A restriction of the dataset.
      schema: {type: array, items: {type: string}}
    startKey:
      name: startKey
      in: query
      required: true
      description: >-
        The first key of the range, which also gives the kind. Write it as Go's `Key.Encode` or App Engine's `urlsafe()`
        does, or as a path such as `["Customer",42,"Order","a-1"]`.
      schema: {type: string}
    endKey:
      name: endKey
      in: query
      description: >-
        The key to stop before, which must be of the same kind. If it equals `startKey`, only that entity is synced. If it
        is omitted, the range goes to the end of the kind. If it cannot be read, the range also goes to the end of the
        kind, and the run has a warning.
      schema: {type: string}
    source:
      name: source
      in: query
      description: >-
        Whether `kind` names a Datastore kind or a DynamoDB table. A DynamoDB table must be in DYNAMODB_SOURCE_TABLES,
        which defaults to the chat tables. It is always synced in full, and cannot be verified with `deep`.
      schema: {type: string, enum: [datastore, dynamodb], default: datastore}
    namespace:
      name: namespace
      in: query
      description: >-
        The namespaces to read, repeated or separated by commas. Each is a name, `(default)`, or `*` for all. They share
        one table, and once the run has succeeded, later runs cover them too. If this is omitted, a request with keys uses
        the keys' namespace, and any other covers all of the table's namespaces. A new table gets its dataset's
        namespaces, or else the default one. A setting.
      schema: {type: array, items: {type: string}}
    database:
      name: database
      in: query
      description: >-
        The source database's ID, or `(default)`. The default is the database that the table is already synced from, or
        else the default database.
      schema: {type: string}
    exclude:
      name: exclude
      in: query
      description: >-
        A pattern for properties to leave out. It is tested against each name at any depth, each dotted path, and each
        prefix of a path. After a change, the next run writes every row of the table again. May be repeated. A
        restriction.
      schema: {type: array, items: {type: string}}
    include:
      name: include
      in: query
      description: >-
        The only properties to publish, as exact names or dotted paths separated by commas. A list that differs from the
        stored one needs `reset=include`. May be repeated. A restriction.
      schema: {type: array, items: {type: string}}
    hash:
      name: hash
      in: query
      description: >-
        A pattern, like `exclude`, for properties whose values are replaced with their HMAC-SHA256 under `HASH_KEY`. It
        adds to the stored patterns. May be repeated. A restriction.
      schema: {type: array, items: {type: string}}
    raw:
      name: raw
      in: query
      description: >-
        Exact names of properties that hold pickles or Java-serialized objects and are to be published anyway, although
        `exclude` and `hash` cannot look inside them. The names add to the stored ones. May be repeated. A setting.
      schema: {type: array, items: {type: string}}
    json:
      name: json
      in: query
      description: >-
        A pattern, like `exclude`, for properties to store as JSON columns. JSON text and serialized entities in them are
        parsed. After a change, the next run writes every row of the table again. May be repeated. A setting.
      schema: {type: array, items: {type: string}}
    queue:
      name: queue
      in: query
      description: >-
        The ID of the Cloud Tasks queue, in TASKS_LOCATION, for all of a run's work. The default is TASKS_QUEUE.
        A setting.
      schema: {type: string}
    mode:
      name: mode
      in: query
      description: >-
        With `incremental`, the first run is full, and later runs read only the entities whose `updatedField` differs from
        the value in the table. That is a setting, which `reset=mode` clears. `full` reads every entity in this run only,
        and is not stored.
      schema: {type: string, enum: [full, incremental]}
    updatedField:
      name: updatedField
      in: query
      description: >-
        For incremental runs, an indexed property that changes with every write. It may be a time, a number or a string.
        Entities that lack it are read in every run. If several are given, repeated or separated by commas, each table
        uses the first one that its kind has. `auto`, given alone or last, lets the service choose a timestamp that
        matches Datastore's own update time. `auto` implies `mode=incremental` and `repairEvery=30d`. If no property is
        usable, the table is synced in full, and its runs say why. A setting.
      schema: {type: string}
    every:
      name: every
      in: query
      description: >-
        How often the sweep starts a sync, from `1s` to `366d`, or `never`. /status reports the table as stale if a sync
        is overdue. A setting.
      schema: {type: string, example: 1d}
    repairEvery:
      name: repairEvery
      in: query
      description: The sweep starts a deep repair once no run has read every entity for this long. It takes the same values as `every`. A setting.
      schema: {type: string, example: 30d}
    freshness:
      name: freshness
      in: query
      description: >-
        The time between a table's flushes, from `100ms` to `7d`. The default is one minute, or longer for a large table,
        so that its flushes cost about $1 a day. A setting.
      schema: {$ref: '#/components/schemas/Duration'}
    live:
      name: live
      in: query
      description: With `false`, the table ignores events. The default is `true`. A setting.
      schema: {type: boolean}
    lag:
      name: lag
      in: query
      description: >-
        Keeps a view `TABLE_live` that has the table's columns and is at most about this far behind Datastore. It may be
        from `100ms` to `1d`. A setting.
      schema: {$ref: '#/components/schemas/Duration'}
    history:
      name: history
      in: query
      description: >-
        Keeps a view `TABLE_history` with every version of each row. The value is how long a version is kept after it was
        replaced, from `1s` to `36500d`, or `forever`. Shortening or resetting it needs `discardKept`. A setting.
      schema: {type: string}
    notify:
      name: notify
      in: query
      description: >-
        A Pub/Sub topic, by its ID or as `projects/PROJECT/topics/ID`. Each run is published there when it ends, at least
        once, with the attributes `table`, `state` and `mode`. A message that cannot be delivered is a warning on the run.
        A topic in another project has to be allowed by ALLOWED_TOPICS or ALLOWED_DESTINATIONS. A setting.
      schema: {type: string}
    exportViews:
      name: exportViews
      in: query
      description: >-
        The dataset in which to keep an export view. That is an authorized view with the table's name, and with the
        columns that `bq load` gives a Datastore export. The dataset is created if it is missing. A setting.
      schema: {type: string}
    exportLike:
      name: exportLike
      in: query
      description: >-
        A dataset of tables that were loaded from an export, as `DATASET` or `PROJECT:DATASET`. If one of them is named
        after the kind, the export view gets that table's columns, and the service remembers them. A setting.
      schema: {type: string}
    with:
      name: with
      in: query
      description: >-
        The table that `bq load` has made, as `PROJECT:DATASET.TABLE`. If only a dataset is given, the table is the one
        named after the kind. The default dataset is the one in `exportLike`.
      schema: {type: string}
    asOf:
      name: asOf
      in: query
      description: >-
        When the export began: a time with its zone, or the name of the export's folder. The default is when the loaded
        table was last written.
      schema: {type: string}
    partitionBy:
      name: partitionBy
      in: query
      description: >-
        A top-level TIMESTAMP column or its property, with `:day`, `:month` (the default) or `:year` after it. It cannot
        change once the table exists. A setting.
      schema: {type: string}
    clusterBy:
      name: clusterBy
      in: query
      description: >-
        Up to four top-level STRING, INTEGER, BOOLEAN or TIMESTAMP columns or their properties, repeated or separated by
        commas. A new table's default is `__key__`. A setting.
      schema: {type: array, items: {type: string}}
    deletes:
      name: deletes
      in: query
      description: >-
        `keep` leaves a deleted entity's row in the table, with the time in `__deleted__`. That is a restriction.
        `remove`, the default, deletes the row, and is the same as `reset=deletes`.
      schema: {type: string, enum: [remove, keep]}
    maxLiveDeletes:
      name: maxLiveDeletes
      in: query
      description: >-
        How many rows flushes may delete between two whole syncs. Beyond that, flushes stop and the table's state says
        why. The default is the last `maxDeletes` that a whole sync was given. A setting.
      schema: {type: integer, format: int64, minimum: 0}
    reset:
      name: reset
      in: query
      description: >-
        The settings to clear before this request's own values are applied, repeated or separated by commas. A reset
        removes only what was stored when the request was accepted, and only if the run succeeds. Clearing `updatedField`
        clears `mode` too. With `kind=*` it clears the dataset's settings, and leaves each table's own settings alone.
      schema:
        type: array
        items: {type: string, enum: [namespace, exclude, include, hash, raw, json, queue, mode, updatedField, every, repairEvery, freshness, live, lag, history, notify, exportViews, exportLike, maxLiveDeletes, partitionBy, clusterBy, deletes, excludeKinds]}
    discardKept:
      name: discardKept
      in: query
      description: >-
        Rows that `deletes=keep` holds, and past versions in history, cannot be read from Datastore again. This is how
        many of them the request may remove or clear values in. If it is too low, the reply is a 409 that gives the number
        needed. It is never stored.
      schema: {type: integer, format: int64, minimum: 0}
    rebuild:
      name: rebuild
      in: query
      description: >-
        Choose the columns and their types afresh, and write every row again. This can break queries. It removes the rows
        that `deletes=keep` holds, so it needs `discardKept` if there are any.
      schema: {type: boolean, default: false}
    deep:
      name: deep
      in: query
      description: >-
        Compare versions and update times as well as keys. That finds stale rows, and bills one read for each entity.
      schema: {type: boolean, default: false}
    repair:
      name: repair
      in: query
      description: After the verification, sync the keys that differ.
      schema: {type: boolean, default: false}
    parallelism:
      name: parallelism
      in: query
      description: >-
        How many ranges this run reads at once, which bounds its load on Datastore. The default is PARALLELISM.
      schema: {type: integer, minimum: 1, maximum: 1000}
    maxReads:
      name: maxReads
      in: query
      description: Fail the run, with the table unchanged, if it needs more billed Datastore reads than this.
      schema: {type: integer, format: int64, minimum: 0}
    maxDeletes:
      name: maxDeletes
      in: query
      description: >-
        Fail the run, with the table unchanged, if it would delete more rows than this. Rows that `deletes=keep` would
        mark count too.
      schema: {type: integer, format: int64, minimum: 0}
    wait:
      name: wait
      in: query
      description: >-
        Hold the reply until the run succeeds (200), fails or is cancelled (409), or for at most 570 s (202). The body is
        the run in each case.
      schema: {type: boolean, default: false}
    dryRun:
      name: dryRun
      in: query
      description: Check the request and answer with an estimate of its cost. Nothing is stored or started.
      schema: {type: boolean, default: false}
    Idempotency-Key:
      name: Idempotency-Key
      in: header
      description: >-
        Identical requests with the same key get the same run, for 48 hours. Cloud Scheduler needs no key, because its own
        headers identify each firing. A job that is run by hand carries a future time. It never counts as a repeat, and
        does not take the place of the next firing.
      schema: {type: string}
    runID:
      name: id
      in: path
      required: true
      description: The run's ID.
      schema: {type: string}

  headers:
    ETag: {required: true, description: A digest of the value., schema: {type: string}}

  requestBodies:
    Form:
      description: Any of the query parameters, the required ones included, may be sent here instead.
      content: {application/x-www-form-urlencoded: {schema: {type: object, additionalProperties: true}}}

  responses:
    RunAccepted:
      description: The run has been accepted, and continues in the background.
      headers:
        Location: {required: true, description: 'Where to follow it: `/runs/ID`.', schema: {type: string}}
      content: {application/json: {schema: {$ref: '#/components/schemas/Run'}}}
    RunEndedOrEstimate:
      description: With `wait`, the run, which succeeded. With `dryRun`, the estimate.
      content: {application/json: {schema: {oneOf: [{$ref: '#/components/schemas/Run'}, {$ref: '#/components/schemas/Estimate'}]}}}
    BadRequest:
      description: >-
        The request is malformed, or a parameter is missing, unknown or wrong. The message names it. Nothing was
        started.
      content: {application/json: {schema: {$ref: '#/components/schemas/Error'}}}
    Forbidden:
      description: >-
        The caller, the destination or the DynamoDB table is not allowed, or the service's account lacks a permission.
      content: {application/json: {schema: {$ref: '#/components/schemas/Error'}}}
    NoSource:
      description: >-
        Something that the request names does not exist, such as the dataset, a namespace or the table to verify. A kind
        that has no entities and was never synced is also a 404. For a kind or a namespace, the message suggests similar
        names.
      content: {application/json: {schema: {$ref: '#/components/schemas/Error'}}}
    Conflict:
      description: >-
        The table has rows that Kindsync did not write, is synced from another source, or is partitioned differently. Or a
        key is outside the table's namespaces, the request would remove or clear kept rows, or it conflicts with the
        stored settings or the dataset's file.
      content: {application/json: {schema: {$ref: '#/components/schemas/Error'}}}
    ConflictOrRunNotDone:
      description: With `wait`, the run, which failed or was cancelled. Otherwise a conflict, as for /bq/table/new.
      content: {application/json: {schema: {oneOf: [{$ref: '#/components/schemas/Run'}, {$ref: '#/components/schemas/Error'}]}}}
    PreconditionFailed:
      description: >-
        If-Match or If-None-Match does not hold. Nothing was changed.
      content: {application/json: {schema: {$ref: '#/components/schemas/Error'}}}
    MalformedEntry:
      description: >-
        The stored entity is not a valid key-value entry. A PUT or DELETE without a condition replaces or removes it.
      content: {application/json: {schema: {$ref: '#/components/schemas/Error'}}}
    Failure:
      description: >-
        No valid token (401), a caller who is not allowed (403), an unknown parameter (400), a body that takes over 10 s
        (408), a body or query that is too long (413, 414), a body that is not a form (415), a BigQuery quota (429), or a backend that failed (503), which
        is worth a retry.
      content: {application/json: {schema: {$ref: '#/components/schemas/Error'}}}

  schemas:
    Duration: {type: string, example: 90s}
    State: {type: string, enum: [queued, running, done, failed, cancelled]}
    Phase:
      type: string
      description: >-
        A run is `waiting` while an earlier run on its table is under way. It cannot be cancelled from `publish` on.
      enum: [waiting, plan, list, compare, copy, extend, publish, cleanup, kinds, over]
    Mode:
      type: string
      description: How the run chooses the keys to read. It becomes `full` if every row has to be written again.
      enum: [full, range, entity, incremental, live, verify, repair, kinds, erase, compare]
    Error:
      type: object
      additionalProperties: false
      required: [error]
      properties:
        error: {$ref: '#/components/schemas/Problem'}
    Problem:
      type: object
      additionalProperties: false
      required: [message, remedy]
      properties:
        message: {type: string, description: What is wrong. It never holds a property's value.}
        remedy: {type: string, description: What to do about it.}
    Run:
      type: object
      description: >-
        The fields from `missing` to `notChecked` appear only after a verification or a comparison has compared the rows.
      additionalProperties: false
      required: [id, state, phase, mode, table, kind, queue, created, started, ended, readTime, snapshot, progress,
        expected, entitiesRead, keysListed, unstamped, billedReads, bigQueryBytes, dollars, inserted, updated, deleted,
        addedColumns, widenedColumns, excluded, hashed, withheld, overflow, holdsJson, warnings, error, phases]
      properties:
        id: {type: string}
        state: {$ref: '#/components/schemas/State'}
        phase: {$ref: '#/components/schemas/Phase'}
        mode: {$ref: '#/components/schemas/Mode'}
        table: {type: string, description: '`project:dataset.table`, with `*` as the table of a run over every kind. It is `*` alone for an erase.'}
        kind: {type: string}
        queue: {type: string}
        parent: {type: string, description: The ID of the `kind=*` run or the erase that started this run.}
        scheduled: {type: boolean, description: The sweep started it for `every` or `repairEvery`.}
        updatedField: {type: string, description: 'The property that the table''s incremental runs compare, or empty. Once the run is done, this is the property that the next run will use.'}
        incremental: {$ref: '#/components/schemas/Advice'}
        notFound: {type: boolean, description: 'The run was for one entity, and the source does not have it.'}
        namespaces: {type: array, items: {type: string}, description: 'The namespaces that the run covers, written as in a request.'}
        created: {type: string, format: date-time}
        started: {type: string, format: date-time, nullable: true}
        ended: {type: string, format: date-time, nullable: true}
        readTime: {type: string, format: date-time, nullable: true, description: The time as of which the run read Datastore.}
        snapshot: {type: boolean, description: 'Whether everything was read as of readTime. It is false for DynamoDB, for `kind=*`, and for a run that lasted longer than Datastore keeps a read time.'}
        progress: {type: number, description: 'The progress of the current phase, from 0 to 1.'}
        expected: {type: integer, format: int64, description: About how many entities or keys there are to read; 0 if that is unknown or has proved too low.}
        entitiesRead: {type: integer, format: int64}
        keysListed: {type: integer, format: int64, description: Keys listed for a comparison with the table.}
        unstamped: {type: integer, format: int64, description: Entities that lack updatedField or hold it unindexed.}
        billedReads: {type: integer, format: int64, description: Datastore reads billed for the source.}
        bigQueryBytes: {type: integer, format: int64, description: Bytes billed for the run's queries.}
        dollars: {type: number, description: 'The cost of its reads, staged rows and queries, at US list prices.'}
        inserted: {type: integer, format: int64}
        updated: {type: integer, format: int64}
        deleted: {type: integer, format: int64, description: 'Rows deleted, or marked by `deletes=keep`.'}
        addedColumns: {type: array, items: {type: string}, description: 'Dotted paths; at most 1,000.'}
        widenedColumns: {type: array, items: {type: string}, description: 'Columns that went from INTEGER to FLOAT; at most 1,000.'}
        excluded: {type: array, items: {type: string}, description: Up to 100 of the paths that `exclude` or `include` dropped.}
        hashed: {type: array, items: {type: string}, description: Up to 100 of the paths that `hash` matched.}
        withheld: {type: array, items: {$ref: '#/components/schemas/Overflow'}, description: 'Values that no pattern names, but that were left out because the service could not look inside them or protect them.'}
        overflow: {type: array, items: {$ref: '#/components/schemas/Overflow'}}
        holdsJson: {type: array, items: {type: string}, description: Up to 100 string and blob properties that hold JSON or serialized entities.}
        jsonPattern: {type: string, description: The value of the `json` parameter that would turn the properties in holdsJson into JSON columns.}
        warnings: {type: array, items: {type: string}}
        error: {nullable: true, allOf: [{$ref: '#/components/schemas/Problem'}], description: Why the run failed.}
        retrying: {type: string, description: A temporary failure that is being retried.}
        missing: {type: integer, format: int64, description: Entities with no row.}
        extra: {type: integer, format: int64, description: Rows with no entity.}
        stale: {type: integer, format: int64, description: Rows that are behind their entity.}
        changedSinceLastRun: {type: integer, format: int64, description: Differences that a later write explains.}
        damaged: {type: integer, format: int64, description: Differences that no later write explains. The table should already have been right.}
        undetermined: {type: integer, format: int64, description: 'Differences whose cause was not looked for, or could not be found.'}
        causes: {$ref: '#/components/schemas/Causes'}
        columns: {type: array, items: {$ref: '#/components/schemas/ColumnFindings'}, description: 'In a comparison with an export, up to 300 columns that differ, with the most serious first.'}
        unfilledColumns: {type: array, items: {type: string}, description: Up to 200 columns of the export view that are always NULL.}
        samples: {type: array, items: {$ref: '#/components/schemas/Finding'}, description: Up to 20 keys of each type of difference.}
        notChecked: {type: array, items: {type: string}, description: What this verification cannot see.}
        kinds: {type: array, items: {$ref: '#/components/schemas/ChildRun'}, description: 'With `kind=*`, each kind''s run.'}
        excludedKinds: {type: array, items: {type: string}, description: 'With `kind=*`, the kinds left out.'}
        erasure: {$ref: '#/components/schemas/Erasure'}
        phases: {type: array, items: {$ref: '#/components/schemas/PhaseTime'}}
        ranges: {type: array, items: {$ref: '#/components/schemas/Range'}, description: The key ranges into which the last list or copy phase was divided. Only /runs/ID gives them.}
    Overflow:
      type: object
      description: The rows in which one property went to `__overflow__`, or was withheld, for one reason.
      additionalProperties: false
      required: [property, reason, count, sampleKey]
      properties: &overflow
        property: {type: string, description: 'A top-level name, or empty for all those past the first 50.'}
        reason: {type: string}
        count: {type: integer, format: int64}
        sampleKey: {type: string}
        sampleNamespace: {type: string}
    Tally:
      type: object
      description: >-
        The number of rows in which a property overflowed or was withheld. It comes from the table's last full run, or
        from a later run that counted more. sampleKey is empty if that key has been erased.
      additionalProperties: false
      required: [property, reason, count, sampleKey, counted]
      properties:
        <<: *overflow
        counted: {type: string, format: date-time, description: The read time of that run.}
    Finding:
      type: object
      additionalProperties: false
      required: [namespace, key, difference, cause]
      properties:
        namespace: {type: string}
        key: {type: string, description: In `__key__` form.}
        difference: {type: string, enum: [missing, extra, stale]}
        cause: {type: string, enum: [changedSinceLastRun, damaged, undetermined, cutAt64KB, excluded, hashed, changedSinceExport, namespaceNotFollowed, unexplained]}
    Causes:
      type: object
      description: >-
        In a comparison with an export, the rows that differ, by `cutAt64KB`, `excluded`, `hashed`, `changedSinceExport`,
        `undetermined`, `namespaceNotFollowed` and `unexplained`. The run's `changedSinceLastRun` repeats `changedSinceExport`,
        and its `damaged` repeats `unexplained`.
      additionalProperties: {type: integer, format: int64}
    ColumnFindings:
      type: object
      additionalProperties: false
      required: [column, rows, causes, samples]
      properties:
        column: {type: string, description: Its name in the loaded table.}
        rows: {type: integer, format: int64}
        causes: {$ref: '#/components/schemas/Causes'}
        samples: {type: array, items: {$ref: '#/components/schemas/Finding'}}
    ChildRun:
      type: object
      additionalProperties: false
      required: [kind, table, state]
      properties:
        kind: {type: string}
        table: {type: string, description: Its name in the dataset.}
        run: {type: string, description: 'Its run''s ID, once that has one.'}
        state: {$ref: '#/components/schemas/State'}
        error: {$ref: '#/components/schemas/Problem'}
        warnings: {type: integer, description: The number of warnings that the kind's run has.}
    Erasure:
      type: object
      description: What an erase has removed, and what it cannot.
      additionalProperties: false
      required: [tables, stillExist, notFound, remains]
      properties:
        tables: {type: array, items: {$ref: '#/components/schemas/ErasedTable'}, description: Each table that could hold the keys.}
        stillExist: {type: array, items: {type: string}, description: 'Up to 1,000 keys whose entities are in Datastore, so that their current rows stay.'}
        moreExist: {type: boolean, description: Whether more keys still exist than stillExist lists.}
        notFound: {type: array, items: {type: string}, description: The keys that were found in no table. It is empty unless every table was searched.}
        remains: {type: array, items: {$ref: '#/components/schemas/Remainder'}}
    ErasedTable:
      type: object
      additionalProperties: false
      required: [table, kind, rows, keptRows, recentChanges, pastVersions]
      properties:
        table: {type: string, description: '`project:dataset.table`.'}
        kind: {type: string}
        run: {type: string, description: 'Its run''s ID, once that has one.'}
        state: {$ref: '#/components/schemas/State'}
        rows: {type: integer, format: int64, description: 'Rows of the table, apart from kept ones.'}
        keptRows: {type: integer, format: int64, description: Rows that `deletes=keep` held.}
        recentChanges: {type: integer, format: int64, description: Recent changes that the live view held.}
        pastVersions: {type: integer, format: int64, description: Past versions that the history view held.}
        error: {$ref: '#/components/schemas/Problem'}
    Remainder:
      type: object
      additionalProperties: false
      required: [what, until]
      properties:
        what: {type: string}
        until: {type: string, format: date-time, nullable: true, description: Null if the service cannot tell.}
    ErasePreview:
      type: object
      additionalProperties: false
      required: [dryRun, mode, erasure, billedReads, bigQueryBytes, warnings]
      properties:
        dryRun: {type: boolean}
        mode: {$ref: '#/components/schemas/Mode'}
        erasure: {$ref: '#/components/schemas/Erasure'}
        billedReads: {type: integer, format: int64, description: Datastore reads billed for the dry run itself.}
        bigQueryBytes: {type: integer, format: int64, description: Bytes billed for the dry run itself.}
        warnings: {type: array, items: {type: string}}
    PhaseTime:
      type: object
      additionalProperties: false
      required: [name, seconds]
      properties:
        name: {$ref: '#/components/schemas/Phase'}
        seconds: {type: number}
    Range:
      type: object
      additionalProperties: false
      required: [namespace, state, read, tasks]
      properties:
        namespace: {type: string}
        start: {type: string, description: In `__key__` form.}
        end: {type: string}
        state: {$ref: '#/components/schemas/State'}
        read: {type: integer, format: int64, description: Entities read or keys listed.}
        tasks: {type: integer, description: How many times it has checkpointed.}
    RunPage:
      type: object
      additionalProperties: false
      required: [runs]
      properties:
        runs: {type: array, items: {$ref: '#/components/schemas/Run'}}
        next: {type: string, description: 'The `after` of the next page, if there is one.'}
    Estimate:
      type: object
      description: What a run is expected to use.
      additionalProperties: false
      required: [dryRun, table, mode, entities, billedReads, bigQueryBytes, dollars, assumptions, warnings]
      properties:
        dryRun: {type: boolean}
        table: {type: string}
        mode: {$ref: '#/components/schemas/Mode'}
        entities: {type: integer, format: int64, description: How many the run covers.}
        billedReads: {type: integer, format: int64, description: 'On the high side, so that it can serve as `maxReads`.'}
        bigQueryBytes: {type: integer, format: int64}
        dollars: {type: number, description: For this run.}
        updatedField: {type: string, description: The property that incremental runs are expected to compare.}
        monthlyDollars: {type: number, description: 'For 30 days of syncs and repairs, once the table is there. It is 0 unless the run is a whole sync of Datastore.'}
        exportDollars: {type: number, description: For one export and load of the same entities.}
        exportMonthlyDollars: {type: number, description: 'For an export and load every night, or as often as the syncs if they are less frequent.'}
        assumptions: {type: array, items: {type: string}}
        warnings: {type: array, items: {type: string}}
        excludedKinds: {type: array, items: {type: string}, description: 'With `kind=*`, the kinds left out.'}
        kinds: {type: array, items: {$ref: '#/components/schemas/Estimate'}, description: 'With `kind=*`, each kind''s estimate.'}
    Advice:
      type: object
      description: What a table that is synced in full would save by `updatedField=auto`, if 1% of its entities change each day.
      additionalProperties: false
      properties:
        updatedField: {type: string, description: The property that has changed with every write.}
        billedReads: {type: integer, format: int64, description: For one incremental run.}
        monthlyDollars: {type: number}
        fullBilledReads: {type: integer, format: int64, description: For one full run.}
        fullMonthlyDollars: {type: number}
    FileReport:
      type: object
      additionalProperties: false
      required: [dryRun, dataset, changes, needsForce, drift, rewrites, tables, dollars, monthlyDollars, exportMonthlyDollars, assumptions, warnings]
      properties:
        dryRun: {type: boolean}
        dataset: {type: string, description: '`project:dataset`.'}
        changes: {type: array, items: {$ref: '#/components/schemas/FileChange'}}
        needsForce: {type: array, items: {type: string}, description: A sentence for each change that publishes more or destroys rows.}
        drift: {type: array, items: {$ref: '#/components/schemas/Drift'}}
        rewrites: {type: array, items: {type: string}, description: The tables whose next sync writes every row again.}
        tables: {type: array, items: {$ref: '#/components/schemas/TablePlan'}}
        dollars: {type: number, description: The cost of the runs that the changes make necessary.}
        monthlyDollars: {type: number}
        exportMonthlyDollars: {type: number}
        assumptions: {type: array, items: {type: string}}
        warnings: {type: array, items: {type: string}}
        error: {$ref: '#/components/schemas/Problem'}
    FileChange:
      type: object
      additionalProperties: false
      required: [table, setting, from, to]
      properties:
        table: {type: string, description: '`project:dataset.table`, with `*` as the table for the dataset''s own settings.'}
        setting: {type: string, description: 'A setting, `allKinds`, `database`, or `kind` for a table that the file adds or leaves out.'}
        from: {type: array, items: {type: string}}
        to: {type: array, items: {type: string}}
    Drift:
      type: object
      description: A restriction that a request has added, and that both the file in force and this one lack.
      additionalProperties: false
      required: [table, setting, value]
      properties:
        table: {type: string}
        setting: {type: string}
        value: {type: string}
    TablePlan:
      type: object
      additionalProperties: false
      required: [table, kind, action, entities, billedReads, dollars, monthlyDollars, exportDollars, exportMonthlyDollars, assumptions, warnings]
      properties:
        table: {type: string}
        kind: {type: string}
        action: {type: string, enum: [create, rewrite, sync, none, retire], description: What applying the file means for the table. A retired table keeps its rows and is no longer synced.}
        reason: {type: string}
        every: {type: string, description: It is absent if nothing schedules the table.}
        mode: {$ref: '#/components/schemas/Mode'}
        entities: {type: integer, format: int64}
        billedReads: {type: integer, format: int64, description: For the table's next sync.}
        dollars: {type: number, description: For the table's next sync.}
        updatedField: {type: string, description: The property that incremental runs are expected to compare.}
        monthlyDollars: {type: number, description: 'For 30 days of syncs and repairs, once the table is there. It is 0 unless the run is a whole sync of Datastore.'}
        exportDollars: {type: number, description: For one export and load of the same entities.}
        exportMonthlyDollars: {type: number, description: 'For an export and load every night, or as often as the syncs if they are less frequent.'}
        assumptions: {type: array, items: {type: string}}
        warnings: {type: array, items: {type: string}}
    TableID:
      type: object
      additionalProperties: false
      required: [tableId]
      properties:
        tableId: {type: string, description: '`project:dataset.table`.'}
    Schema:
      type: object
      description: A table's schema, as BigQuery's API writes it.
      additionalProperties: false
      required: [fields]
      properties:
        fields: {type: array, items: {$ref: '#/components/schemas/Field'}}
    Field:
      type: object
      additionalProperties: false
      required: [name, type]
      properties:
        name: {type: string}
        type: {type: string, enum: [STRING, BYTES, INTEGER, FLOAT, BOOLEAN, TIMESTAMP, JSON, RECORD]}
        mode: {type: string, enum: [NULLABLE, REPEATED]}
        description: {type: string, description: 'For a property''s column, the original name.'}
        fields: {type: array, items: {$ref: '#/components/schemas/Field'}}
    Collection:
      type: object
      additionalProperties: false
      required: [removed, runsRemoved, timedOut, at]
      properties:
        removed: {type: integer, description: Entries of the key-value store.}
        runsRemoved: {type: integer}
        timedOut: {type: boolean, description: Whether the time ran out. The next collection removes the rest.}
        at: {type: string, format: date-time}
    Swept:
      type: object
      additionalProperties: false
      required: [requeued, flushes]
      properties:
        requeued: {type: integer, format: int64, description: Tasks enqueued again.}
        scheduled: {type: integer, description: Tables whose scheduled runs have started or are lined up.}
        flushes: {type: integer, format: int64, description: Tables that were due for a flush.}
        notifications: {type: integer, format: int64, description: Overdue messages for `notify` that were tried. It is left out if there were none.}
    Status:
      type: object
      additionalProperties: false
      required: [ok, tables]
      properties:
        ok: {type: boolean}
        tables: {type: array, items: {$ref: '#/components/schemas/TableStatus'}}
        error: {$ref: '#/components/schemas/Problem'}
    TableStatus:
      type: object
      additionalProperties: false
      required: [table, state]
      properties: &tableStatus
        table: {type: string}
        state:
          type: string
          enum: [ok, failed, damaged, stale, incomplete]
          description: >-
            A table is `failed` after a failed run, and `damaged` after a verification that found damage, until later runs
            have covered the same keys. It is `incomplete` if one of its namespaces has never had a whole sync, if its
            rows have to be written again, or if a change to the dataset's file has not reached it. It is `stale` if a
            scheduled run is overdue, or if its last whole sync is older than `maxAge`.
        syncedAt: {type: string, format: date-time, description: 'The time of the last whole sync. If the namespaces were synced at different times, it is the earliest.'}
        dataTime: {type: string, format: date-time, description: 'The same as syncedAt, or the read time of a later flush.'}
        every: {type: string, description: 'How often the sweep syncs the table, if it does.'}
        nextSync: {type: string, format: date-time, description: The first sweep after this time starts the next sync.}
        run: {type: string, description: 'The run that failed, or found damage.'}
        error: {$ref: '#/components/schemas/Problem'}
    TableList:
      type: object
      additionalProperties: false
      required: [tables]
      properties:
        tables:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [table, state, kind, settings]
            properties:
              <<: *tableStatus
              kind: {type: string}
              updatedField: {type: string, description: The property that the table's incremental runs compare.}
              whyFull: {type: string, description: Why a table with `mode=incremental` is synced in full.}
              settings: {type: array, items: {$ref: '#/components/schemas/Setting'}}
              overflow: {type: array, items: {$ref: '#/components/schemas/Tally'}, description: Up to 20 of the properties that are in `__overflow__`.}
              withheld: {type: array, items: {$ref: '#/components/schemas/Tally'}, description: Up to 20 of the properties that have values withheld.}
              month: {$ref: '#/components/schemas/Spending'}
    Spending:
      type: object
      description: What a table's runs have cost in this calendar month, in UTC and at US list prices.
      additionalProperties: false
      required: [since, dollars, exportDollars]
      properties:
        since: {type: string, format: date-time, description: The end of the first run that is counted.}
        dollars: {type: number}
        exportDollars: {type: number, description: The cost of one export and load on each day on which a run brought the table up to date.}
        exported: {type: string, format: date-time, description: The time of the first run that brought the table up to date on the latest of those days.}
    Setting:
      type: object
      description: One value that is in force. A setting with several values has one of these for each.
      additionalProperties: false
      required: [name, value, from]
      properties:
        name: {type: string}
        value: {type: string}
        from: {type: string, enum: [table, dataset, maxDeletes, auto]}
        drift: {type: boolean, description: 'A request has added this restriction, and the dataset''s file lacks it.'}
    Preflight:
      type: object
      additionalProperties: false
      required: [ok, checks]
      properties:
        ok: {type: boolean}
        checks: {type: array, items: {$ref: '#/components/schemas/Check'}}
    Check:
      type: object
      additionalProperties: false
      required: [name, ok]
      properties:
        name: {type: string}
        ok: {type: boolean}
        problem: {type: string, description: It starts with "not checked" if another check has to pass first.}
        remedy: {type: string}
    Health:
      type: object
      additionalProperties: false
      required: [ok]
      properties:
        ok: {type: boolean}

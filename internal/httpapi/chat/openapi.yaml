openapi: 3.0.3
info:
  title: Kindsync chat
  version: '1'
  description: >-
    Chat history, receipts and reactions. The routes exist only when MESSAGING_TABLE_PREFIX is set. Operators and the
    accounts in APP_CALLERS may call them.
paths:
  /chats:
    delete:
      operationId: deleteChat
      tags: [chat]
      summary: Remove everything that is stored for a chat
      description: >-
        Repeat it until it answers 200. From the first call until then, sends, edits, deletes, pointers, new reactions, boosts
        and deltas are refused, and other reads show what is left. Afterwards the name is free, and its numbers start again from 1.
      parameters:
        - $ref: '#/components/parameters/ChatID'
      responses:
        '200':
          description: Nothing is left of the chat.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatDeleted'}
        '503':
          description: The chat is too large to remove in 25 seconds, or DynamoDB failed. A repeat goes on from where this call stopped.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatError'}
        default: {$ref: '#/components/responses/ChatFailure'}
  /chats/messages:
    post:
      operationId: sendChatMessage
      tags: [chat]
      summary: Send a message
      description: A clientId that the same sender has used for the same content in the last 30 days writes nothing and returns that message as it now stands.
      parameters:
        - $ref: '#/components/parameters/ChatID'
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/ChatDraft'}
      responses:
        '201':
          description: The message was sent.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatSent'}
        '200':
          description: It had been sent before.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatSent'}
        '409':
          description: The clientId has been used by another sender or for other content, or the chat is being deleted. Nothing was written.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatError'}
        default: {$ref: '#/components/responses/ChatFailure'}
    get:
      operationId: listChatMessages
      tags: [chat]
      summary: Page through messages by ID
      description: The read is strongly consistent. Tombstones are included, and an unknown chat is empty.
      parameters:
        - $ref: '#/components/parameters/ChatID'
        - $ref: '#/components/parameters/ChatLimit'
        - $ref: '#/components/parameters/ChatDirection'
        - $ref: '#/components/parameters/ChatCursor'
      responses:
        '200':
          description: A page.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatMessagePage'}
        '409':
          description: An ascending cursor is past the latest message, so the client has to resync. Or the chat is being deleted.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatError'}
        default: {$ref: '#/components/responses/ChatFailure'}
  /chats/messages/batch:
    post:
      operationId: sendChatMessages
      tags: [chat]
      summary: Send up to 49 messages, all or none
      description: They get adjacent IDs and events. Their contents may total 3.5 MiB.
      parameters:
        - $ref: '#/components/parameters/ChatID'
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/ChatBatch'}
      responses:
        '201':
          description: The messages were sent.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatBatchSent'}
        '200':
          description: All had been sent before.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatBatchSent'}
        '409':
          description: Only some had been sent before, a clientId has been used by another sender or for other content, or the chat is being deleted. Nothing was written.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatError'}
        default: {$ref: '#/components/responses/ChatFailure'}
  /chats/messages/lookup:
    post:
      operationId: lookUpChatMessages
      tags: [chat]
      summary: Get messages from any chats
      description: The read is eventually consistent, so it can miss a recent write.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/ChatRefs'}
      responses:
        '200':
          description: Those that exist, by chat and then ID.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatMessages'}
        default: {$ref: '#/components/responses/ChatFailure'}
  /chats/messages/{id}:
    get:
      operationId: getChatMessage
      tags: [chat]
      summary: Get a message or its tombstone
      parameters:
        - $ref: '#/components/parameters/ChatMessageID'
        - $ref: '#/components/parameters/ChatID'
      responses:
        '200':
          description: The message.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatMessage'}
        '404':
          description: There is no such message.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatError'}
        default: {$ref: '#/components/responses/ChatFailure'}
    head:
      operationId: chatMessageExists
      tags: [chat]
      summary: Check that a message or its tombstone exists
      parameters:
        - $ref: '#/components/parameters/ChatMessageID'
        - $ref: '#/components/parameters/ChatID'
      responses:
        '200':
          description: It exists.
        '404':
          description: It does not.
        default: {$ref: '#/components/responses/ChatFailure'}
    patch:
      operationId: editChatMessage
      tags: [chat]
      summary: Replace a message's content
      parameters:
        - $ref: '#/components/parameters/ChatMessageID'
        - $ref: '#/components/parameters/ChatID'
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/ChatEdit'}
      responses:
        '200':
          description: The edited message.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatMessage'}
        '404':
          description: There is no such message.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatError'}
        '409':
          description: The message's eventSeq is not the expected one, or the message is a tombstone. The reply has the message in `current`, unless the chat is being deleted.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatConflict'}
        default: {$ref: '#/components/responses/ChatFailure'}
    delete:
      operationId: deleteChatMessage
      tags: [chat]
      summary: Replace a message with a tombstone
      description: Deleting a tombstone at its own eventSeq changes nothing.
      parameters:
        - $ref: '#/components/parameters/ChatMessageID'
        - $ref: '#/components/parameters/ChatID'
        - {name: expectedEventSeq, in: query, required: true, description: "The message's eventSeq as last seen.", schema: {$ref: '#/components/schemas/ChatUint64'}}
        - {name: by, in: query, description: "Who deleted it.", schema: {$ref: '#/components/schemas/ChatName'}}
        - $ref: '#/components/parameters/ChatTime'
      responses:
        '200':
          description: The tombstone.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatMessage'}
        '404':
          description: There is no such message.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatError'}
        '409':
          description: The message's eventSeq is not the expected one. The reply has the message in `current`, unless the chat is being deleted.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatConflict'}
        default: {$ref: '#/components/responses/ChatFailure'}
  /chats/head:
    get:
      operationId: getChatHead
      tags: [chat]
      summary: Get a chat's latest event number
      parameters:
        - $ref: '#/components/parameters/ChatID'
      responses:
        '200':
          description: The head, which is 0 for a chat without messages.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatHead'}
        default: {$ref: '#/components/responses/ChatFailure'}
  /chats/head/lookup:
    post:
      operationId: lookUpChatHeads
      tags: [chat]
      summary: Get the heads of many chats
      description: The read is eventually consistent, so it can miss a recent write.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/ChatNames'}
      responses:
        '200':
          description: Heads by chat. Chats at 0 are left out.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatHeads'}
        default: {$ref: '#/components/responses/ChatFailure'}
  /chats/delta:
    get:
      operationId: getChatDelta
      tags: [chat]
      summary: Get what changed after an event
      description: Walks at most limit events and returns each message whose latest event is among them. An empty page can still advance the cursor.
      parameters:
        - $ref: '#/components/parameters/ChatID'
        - {name: after, in: query, description: "The cursor of the previous reply. The default is 0.", schema: {$ref: '#/components/schemas/ChatUint64'}}
        - {name: epoch, in: query, description: "The epoch of the previous reply. With it, a cursor from a deleted chat of the same name is refused.", schema: {$ref: '#/components/schemas/ChatUint64'}}
        - {name: head, in: query, description: "The last event to walk. The default is the latest.", schema: {$ref: '#/components/schemas/ChatUint64'}}
        - $ref: '#/components/parameters/ChatLimit'
      responses:
        '200':
          description: A page of changes.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatDelta'}
        '409':
          description: The cursor is past the latest event or from a deleted chat, so the client has to resync.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatError'}
        default: {$ref: '#/components/responses/ChatFailure'}
  /chats/pointers:
    post:
      operationId: advanceChatPointer
      tags: [chat]
      summary: Move a delivered or read pointer forward
      description: An equal or lower ID changes nothing, unless the stored ID is past the chat's latest message.
      parameters:
        - $ref: '#/components/parameters/ChatID'
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/ChatAdvance'}
      responses:
        '200':
          description: The pointer, if it moved.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatAdvanced'}
        '404':
          description: There is no such message.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatError'}
        '409':
          description: The chat is being deleted.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatError'}
        default: {$ref: '#/components/responses/ChatFailure'}
    get:
      operationId: listChatPointers
      tags: [chat]
      summary: Get every member's pointers
      description: The read is eventually consistent, so it can miss a recent write.
      parameters:
        - $ref: '#/components/parameters/ChatID'
      responses:
        '200':
          description: The pointers.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatPointers'}
        default: {$ref: '#/components/responses/ChatFailure'}
  /chats/pointers/lookup:
    post:
      operationId: lookUpChatPointers
      tags: [chat]
      summary: Get the pointers of up to 1,000 members in any chats
      description: The read is eventually consistent, so it can miss a recent write.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/ChatMembers'}
      responses:
        '200':
          description: Pointers by chat. Chats with none are left out.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatPointersByChat'}
        default: {$ref: '#/components/responses/ChatFailure'}
  /chats/messages/{id}/reactions:
    put:
      operationId: addChatReaction
      tags: [chat]
      summary: Add a user's reaction
      parameters:
        - $ref: '#/components/parameters/ChatMessageID'
        - $ref: '#/components/parameters/ChatID'
        - $ref: '#/components/parameters/ChatUser'
        - $ref: '#/components/parameters/ChatEmoji'
        - $ref: '#/components/parameters/ChatTime'
      responses:
        '201':
          description: The reaction was added.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatReacted'}
        '200':
          description: The user already had it.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatReacted'}
        '409':
          description: The message already has 20 or more other emoji, or the chat is being deleted.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatError'}
        '404':
          description: There is no such message, or it is deleted.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatError'}
        default: {$ref: '#/components/responses/ChatFailure'}
    delete:
      operationId: removeChatReaction
      tags: [chat]
      summary: Remove a user's reaction
      parameters:
        - $ref: '#/components/parameters/ChatMessageID'
        - $ref: '#/components/parameters/ChatID'
        - $ref: '#/components/parameters/ChatUser'
        - $ref: '#/components/parameters/ChatEmoji'
      responses:
        '200':
          description: The reaction as it stands, absent if the emoji was never used.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatUnreacted'}
        '409':
          description: The user has boosted it.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatError'}
        default: {$ref: '#/components/responses/ChatFailure'}
    get:
      operationId: getChatReactions
      tags: [chat]
      summary: Get a message's reactions
      parameters:
        - $ref: '#/components/parameters/ChatMessageID'
        - $ref: '#/components/parameters/ChatID'
      responses:
        '200':
          description: The active emoji in display order.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatSummary'}
        default: {$ref: '#/components/responses/ChatFailure'}
  /chats/messages/{id}/reactors:
    get:
      operationId: listChatReactors
      tags: [chat]
      summary: Page through who reacted with an emoji
      description: The larger boost total comes first, then the later reaction. Past 16 boosters a fresh boost can be missed briefly.
      parameters:
        - $ref: '#/components/parameters/ChatMessageID'
        - $ref: '#/components/parameters/ChatID'
        - $ref: '#/components/parameters/ChatEmoji'
        - {name: limit, in: query, description: "The page size. Omitted or 0, it is 100.", schema: {type: integer, minimum: 0, maximum: 1000}}
        - {name: cursor, in: query, description: "The cursor of the previous page.", schema: {type: string}}
      responses:
        '200':
          description: A page.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatReactorPage'}
        default: {$ref: '#/components/responses/ChatFailure'}
  /chats/messages/{id}/boosts:
    post:
      operationId: addChatBoost
      tags: [chat]
      summary: Boost a reaction, which adds a permanent amount to it
      description: Adds the user's reaction if it is missing, whatever the number of emoji.
      parameters:
        - $ref: '#/components/parameters/ChatMessageID'
        - $ref: '#/components/parameters/ChatID'
        - $ref: '#/components/parameters/ChatUser'
        - $ref: '#/components/parameters/ChatEmoji'
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/ChatBoost'}
      responses:
        '201':
          description: The boost was credited.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatBoosted'}
        '200':
          description: The same boost has been credited before.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatBoosted'}
        '409':
          description: The id has been used with another user, emoji, amount or detail, the total would overflow 64 bits, or the chat is being deleted.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatError'}
        '404':
          description: There is no such message, or it is deleted.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatError'}
        default: {$ref: '#/components/responses/ChatFailure'}
  /chats/reactions:
    get:
      operationId: listChatReactions
      tags: [chat]
      summary: Get the reactions for a page of messages
      parameters:
        - $ref: '#/components/parameters/ChatID'
        - $ref: '#/components/parameters/ChatLimit'
        - $ref: '#/components/parameters/ChatDirection'
        - $ref: '#/components/parameters/ChatCursor'
      responses:
        '200':
          description: A summary for each message on the page, in its order.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatSummaryPage'}
        '409':
          description: An ascending cursor is past the latest message, so the client has to resync.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatError'}
        default: {$ref: '#/components/responses/ChatFailure'}
  /chats/reactions/lookup:
    get:
      operationId: lookUpChatReactions
      tags: [chat]
      summary: Get the reactions for chosen messages
      parameters:
        - $ref: '#/components/parameters/ChatID'
        - $ref: '#/components/parameters/ChatMessageIDs'
      responses:
        '200':
          description: A summary for each distinct ID, ascending.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatSummaries'}
        default: {$ref: '#/components/responses/ChatFailure'}
  /chats/reactions/self:
    get:
      operationId: getChatSelfReactions
      tags: [chat]
      summary: Get one user's reactions to chosen messages
      parameters:
        - $ref: '#/components/parameters/ChatID'
        - $ref: '#/components/parameters/ChatUser'
        - $ref: '#/components/parameters/ChatMessageIDs'
      responses:
        '200':
          description: The reactions, in no set order.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ChatSelfReactions'}
        default: {$ref: '#/components/responses/ChatFailure'}
components:
  parameters:
    ChatID: {name: chat, in: query, required: true, description: "The chat.", schema: {$ref: '#/components/schemas/ChatName'}}
    ChatMessageID: {name: id, in: path, required: true, description: The message., schema: {$ref: '#/components/schemas/ChatUint64'}}
    ChatMessageIDs: {name: id, in: query, description: "A message. Repeat it for each.", schema: {type: array, maxItems: 200, items: {$ref: '#/components/schemas/ChatUint64'}}}
    ChatUser: {name: user, in: query, required: true, description: "The user.", schema: {$ref: '#/components/schemas/ChatName'}}
    ChatEmoji: {name: emoji, in: query, required: true, description: "Any text of up to 128 bytes.", schema: {type: string, minLength: 1}}
    ChatTime: {name: time, in: query, description: "When it happened.", schema: {$ref: '#/components/schemas/ChatTimeInput'}}
    ChatLimit: {name: limit, in: query, description: "The page size. Omitted or 0, it is 100.", schema: {type: integer, minimum: 0, maximum: 200}}
    ChatDirection: {name: direction, in: query, description: "The order of IDs.", schema: {type: string, enum: [ascending, descending], default: ascending}}
    ChatCursor: {name: cursor, in: query, description: "Start just past this message ID. Omitted or 0, start at the oldest or the newest.", schema: {$ref: '#/components/schemas/ChatUint64'}}
  responses:
    ChatFailure:
      description: >-
        Bad input (400, 413, 415), no valid token (401), a caller who is neither in APP_CALLERS nor an operator (403), or
        a failure of the store (5xx). Any request is safe to repeat.
      content:
        application/json:
          schema: {$ref: '#/components/schemas/ChatError'}
  schemas:
    ChatUint64: {type: string, pattern: '^[0-9]{1,20}$', description: An unsigned 64-bit number in decimal.}
    ChatUint64Input:
      description: An unsigned 64-bit number, as a string or a number.
      oneOf:
        - {$ref: '#/components/schemas/ChatUint64'}
        - {type: integer, minimum: 0}
    ChatName: {type: string, minLength: 1, description: Any text of up to 256 bytes.}
    ChatJSON: {nullable: true, description: Any JSON value of up to 384 KiB.}
    ChatTimeInput: {type: string, format: date-time, description: Kept to the microsecond. The default is now.}
    ChatProblem:
      type: object
      additionalProperties: false
      required: [message, remedy]
      properties:
        message: {type: string}
        remedy: {type: string}
    ChatError:
      type: object
      additionalProperties: false
      required: [error]
      properties:
        error: {$ref: '#/components/schemas/ChatProblem'}
    ChatConflict:
      type: object
      additionalProperties: false
      required: [error]
      properties:
        error: {$ref: '#/components/schemas/ChatProblem'}
        current: {$ref: '#/components/schemas/ChatMessage'}
    ChatDraft:
      type: object
      description: A message to send. One without a sender is a system message.
      additionalProperties: false
      required: [clientId, content]
      properties:
        clientId: {$ref: '#/components/schemas/ChatName'}
        sender: {type: string, description: Any text of up to 256 bytes.}
        content: {$ref: '#/components/schemas/ChatJSON'}
        time: {$ref: '#/components/schemas/ChatTimeInput'}
        countsAsUnread: {type: boolean, default: true}
    ChatBatch:
      type: object
      additionalProperties: false
      required: [messages]
      properties:
        messages: {type: array, minItems: 1, maxItems: 49, items: {$ref: '#/components/schemas/ChatDraft'}}
    ChatEdit:
      type: object
      additionalProperties: false
      required: [content, expectedEventSeq]
      properties:
        content: {$ref: '#/components/schemas/ChatJSON'}
        expectedEventSeq: {$ref: '#/components/schemas/ChatUint64Input'}
        time: {$ref: '#/components/schemas/ChatTimeInput'}
    ChatMessage:
      type: object
      description: unreadSeq is how many messages up to this one count as unread. eventSeq is the event of its latest send, edit or delete. A tombstone has no content.
      additionalProperties: false
      required: [chat, id, time, unreadSeq, eventSeq]
      properties:
        chat: {$ref: '#/components/schemas/ChatName'}
        id: {$ref: '#/components/schemas/ChatUint64'}
        sender: {$ref: '#/components/schemas/ChatName'}
        content: {$ref: '#/components/schemas/ChatJSON'}
        time: {type: string, format: date-time}
        unreadSeq: {$ref: '#/components/schemas/ChatUint64'}
        eventSeq: {$ref: '#/components/schemas/ChatUint64'}
        editedAt: {type: string, format: date-time}
        tombstone: {$ref: '#/components/schemas/ChatTombstone'}
    ChatTombstone:
      type: object
      additionalProperties: false
      required: [time]
      properties:
        time: {type: string, format: date-time}
        by: {$ref: '#/components/schemas/ChatName'}
    ChatSent:
      type: object
      additionalProperties: false
      required: [message, created]
      properties:
        message: {$ref: '#/components/schemas/ChatMessage'}
        created: {type: boolean}
    ChatBatchSent:
      type: object
      additionalProperties: false
      required: [messages, created]
      properties:
        messages: {type: array, items: {$ref: '#/components/schemas/ChatMessage'}}
        created: {type: boolean}
    ChatMessages:
      type: object
      additionalProperties: false
      required: [messages]
      properties:
        messages: {type: array, items: {$ref: '#/components/schemas/ChatMessage'}}
    ChatMessagePage:
      type: object
      additionalProperties: false
      required: [messages, cursor, hasMore]
      properties:
        messages: {type: array, items: {$ref: '#/components/schemas/ChatMessage'}}
        cursor: {$ref: '#/components/schemas/ChatUint64'}
        hasMore: {type: boolean}
    ChatRef:
      type: object
      additionalProperties: false
      required: [chat, id]
      properties:
        chat: {$ref: '#/components/schemas/ChatName'}
        id: {$ref: '#/components/schemas/ChatUint64Input'}
    ChatRefs:
      type: object
      additionalProperties: false
      required: [refs]
      properties:
        refs: {type: array, maxItems: 200, items: {$ref: '#/components/schemas/ChatRef'}}
    ChatHead:
      type: object
      additionalProperties: false
      required: [head]
      properties:
        head: {$ref: '#/components/schemas/ChatUint64'}
    ChatNames:
      type: object
      additionalProperties: false
      required: [chats]
      properties:
        chats: {type: array, maxItems: 1000, items: {$ref: '#/components/schemas/ChatName'}}
    ChatHeads:
      type: object
      additionalProperties: false
      required: [heads]
      properties:
        heads: {type: object, additionalProperties: {$ref: '#/components/schemas/ChatUint64'}}
    ChatDelta:
      type: object
      additionalProperties: false
      required: [messages, cursor, head, hasMore, epoch]
      properties:
        messages: {type: array, items: {$ref: '#/components/schemas/ChatMessage'}}
        cursor: {$ref: '#/components/schemas/ChatUint64'}
        head: {$ref: '#/components/schemas/ChatUint64'}
        hasMore: {type: boolean}
        epoch: {$ref: '#/components/schemas/ChatUint64'}
    ChatDeleted:
      type: object
      additionalProperties: false
      required: [deleted]
      properties:
        deleted: {type: boolean, description: False if nothing was stored under the name.}
    ChatPointer:
      type: object
      additionalProperties: false
      required: [user, kind, messageId, time]
      properties:
        user: {$ref: '#/components/schemas/ChatName'}
        kind: {type: string, enum: [delivered, read]}
        messageId: {$ref: '#/components/schemas/ChatUint64'}
        time: {type: string, format: date-time}
    ChatAdvance:
      type: object
      additionalProperties: false
      required: [user, kind, messageId]
      properties:
        user: {$ref: '#/components/schemas/ChatName'}
        kind: {type: string, enum: [delivered, read]}
        messageId: {$ref: '#/components/schemas/ChatUint64Input'}
    ChatAdvanced:
      type: object
      additionalProperties: false
      required: [moved]
      properties:
        pointer: {$ref: '#/components/schemas/ChatPointer'}
        moved: {type: boolean}
    ChatPointers:
      type: object
      additionalProperties: false
      required: [pointers]
      properties:
        pointers: {type: array, items: {$ref: '#/components/schemas/ChatPointer'}}
    ChatMemberList:
      type: object
      additionalProperties: false
      required: [chat, members]
      properties:
        chat: {$ref: '#/components/schemas/ChatName'}
        members: {type: array, items: {$ref: '#/components/schemas/ChatName'}}
    ChatMembers:
      type: object
      additionalProperties: false
      required: [chats]
      properties:
        chats: {type: array, items: {$ref: '#/components/schemas/ChatMemberList'}}
    ChatPointersByChat:
      type: object
      additionalProperties: false
      required: [pointers]
      properties:
        pointers: {type: object, additionalProperties: {type: array, items: {$ref: '#/components/schemas/ChatPointer'}}}
    ChatReactor:
      type: object
      description: version is the reaction's version when this user reacted.
      additionalProperties: false
      required: [user, time, version, boostTotal]
      properties:
        user: {$ref: '#/components/schemas/ChatName'}
        time: {type: string, format: date-time}
        version: {$ref: '#/components/schemas/ChatUint64'}
        boostTotal: {$ref: '#/components/schemas/ChatUint64'}
    ChatReaction:
      type: object
      description: One emoji on one message. Of two states, the one with the higher version is newer.
      additionalProperties: false
      required: [emoji, count, version, boostTotal, sample]
      properties:
        emoji: {type: string}
        count: {$ref: '#/components/schemas/ChatUint64'}
        version: {$ref: '#/components/schemas/ChatUint64'}
        boostTotal: {$ref: '#/components/schemas/ChatUint64'}
        sample: {type: array, maxItems: 8, items: {$ref: '#/components/schemas/ChatReactor'}}
        self: {$ref: '#/components/schemas/ChatReactor'}
    ChatReacted:
      type: object
      additionalProperties: false
      required: [reaction, created]
      properties:
        reaction: {$ref: '#/components/schemas/ChatReaction'}
        created: {type: boolean}
    ChatUnreacted:
      type: object
      additionalProperties: false
      required: [removed]
      properties:
        reaction: {$ref: '#/components/schemas/ChatReaction'}
        removed: {type: boolean}
    ChatBoost:
      type: object
      description: The id is unique on its message, and the amount is at least 1.
      additionalProperties: false
      required: [id, amount]
      properties:
        id: {$ref: '#/components/schemas/ChatName'}
        amount: {$ref: '#/components/schemas/ChatUint64Input'}
        time: {$ref: '#/components/schemas/ChatTimeInput'}
        detail: {$ref: '#/components/schemas/ChatJSON'}
    ChatBoosted:
      type: object
      additionalProperties: false
      required: [credited, created]
      properties:
        reaction: {$ref: '#/components/schemas/ChatReaction'}
        credited: {type: boolean}
        created: {type: boolean}
    ChatSummary:
      type: object
      description: Reactions are ordered by boost total, then count, then the emoji's bytes.
      additionalProperties: false
      required: [messageId, reactions]
      properties:
        messageId: {$ref: '#/components/schemas/ChatUint64'}
        reactions: {type: array, items: {$ref: '#/components/schemas/ChatReaction'}}
    ChatSummaries:
      type: object
      additionalProperties: false
      required: [summaries]
      properties:
        summaries: {type: array, items: {$ref: '#/components/schemas/ChatSummary'}}
    ChatSummaryPage:
      type: object
      additionalProperties: false
      required: [summaries, cursor, hasMore]
      properties:
        summaries: {type: array, items: {$ref: '#/components/schemas/ChatSummary'}}
        cursor: {$ref: '#/components/schemas/ChatUint64'}
        hasMore: {type: boolean}
    ChatSelfReaction:
      type: object
      additionalProperties: false
      required: [messageId, emoji, version, time, boostTotal]
      properties:
        messageId: {$ref: '#/components/schemas/ChatUint64'}
        emoji: {type: string}
        version: {$ref: '#/components/schemas/ChatUint64'}
        time: {type: string, format: date-time}
        boostTotal: {$ref: '#/components/schemas/ChatUint64'}
    ChatSelfReactions:
      type: object
      additionalProperties: false
      required: [reactions]
      properties:
        reactions: {type: array, items: {$ref: '#/components/schemas/ChatSelfReaction'}}
    ChatReactorPage:
      type: object
      additionalProperties: false
      required: [reactors, version, hasMore]
      properties:
        reactors: {type: array, items: {$ref: '#/components/schemas/ChatReactor'}}
        version: {$ref: '#/components/schemas/ChatUint64'}
        hasMore: {type: boolean}
        cursor: {type: string}

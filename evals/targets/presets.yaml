# Defaults for the `target` keys, by product. Each reads whole and streamed replies, so the body alone chooses.
# `example` is what the admin's form starts with. `path` completes an address that stops short of it.
openai:
  label: OpenAI-compatible
  path: /v1/chat/completions
  example: {url: "https://assistant.example/v1/chat/completions", body: {model: YOUR-MODEL}}
  settings:
    body: {messages: "{{messages}}", stream: false}
    answer: choices[0].message.content
    sources: null
    error: error.message || error
    stream: {delta: "choices[0].delta.content"}

dify:
  label: Dify
  path: /v1/chat-messages
  example: {url: "https://api.dify.ai/v1/chat-messages"}
  settings:
    # Agent apps only stream.
    body:
      query: "{{query}}"
      inputs: {}
      user: planara-eval
      response_mode: streaming
      conversation_id: "{{session_id}}"
    answer: answer
    sources: metadata.retriever_resources
    error: event == 'error' && (message || @)
    stream: {delta: answer, until: event == 'message_end', replace: event == 'message_replace'}
    session: {id: conversation_id}

ragflow:
  label: RAGFlow
  example: {url: "https://ragflow.example/api/v1/chats/CHAT-ID/completions"}
  settings:
    body: {question: "{{query}}", session_id: "{{session_id}}", stream: false}
    answer: data.answer
    sources: data.reference.chunks
    error: (code && code != `0` && (message || @)) || (starts_with(data.answer || '', '**ERROR**') && data.answer)
    stream:
      delta: data.answer
      until: data == `true`
      # Older versions repeat the answer so far in each event. Newer ones send pieces, marked `final: false`.
      replace: data.answer && data.final != `false`
    # Without a session it only greets.
    session: {id: data.id, start: {url: sessions, body: {name: planara-eval}}}

open-webui:
  label: Open WebUI
  path: /api/chat/completions
  example:
    url: https://webui.example/api/chat/completions
    body: {model: YOUR-MODEL, files: [{type: collection, id: COLLECTION-ID}]}
  settings:
    # Some versions give sources only in a stream.
    body: {messages: "{{messages}}", stream: true}
    answer: choices[0].message.content
    # `page` counts from 0 there.
    sources: >-
      sources[].zip(document, metadata)[].{text: @[0], title: @[1].name || @[1].source,
      document_id: @[1].file_id, page: @[1].page_label}
    error: error.message || error
    stream: {delta: "choices[0].delta.content"}

anythingllm:
  label: AnythingLLM
  example: {url: "https://anythingllm.example/api/v1/workspace/SLUG/chat"}
  settings:
    # Without a session of its own, a query is answered with earlier ones in its prompt.
    body: {message: "{{query}}", mode: query, sessionId: "{{session_id}}"}
    answer: textResponse
    sources: sources
    error: error
    stream:
      delta: textResponse
      # The last piece has `close` too, but the sources come after it.
      until: type == 'finalizeResponseStream' || (type == 'textResponse' && close)

onyx:
  label: Onyx
  path: /api/chat/send-chat-message
  example: {url: "https://onyx.example/api/chat/send-chat-message"}
  settings:
    body: {message: "{{query}}", chat_session_id: "{{session_id}}", stream: false}
    answer: answer_citationless
    sources: >-
      (top_documents || obj.final_documents)[].{document_id: document_id, title: semantic_identifier, snippet: blurb}
    error: error_msg || error || obj.type == 'error'
    stream: {delta: obj.type == 'message_delta' && obj.content, until: obj.type == 'stop'}
    session: {id: chat_session_id}

flowise:
  label: Flowise
  example: {url: "https://flowise.example/api/v1/prediction/FLOW-ID"}
  settings:
    body: {question: "{{query}}", streaming: false, overrideConfig: {sessionId: "{{session_id}}"}}
    answer: text
    sources: sourceDocuments || (event == 'sourceDocuments' && data)
    error: (event == 'error' && (data || @)) || event == 'abort'
    stream: {delta: event == 'token' && data, until: event == 'end'}

azure:
  label: Azure OpenAI
  key_header: api-key
  example:
    url: https://RESOURCE.openai.azure.com/openai/deployments/DEPLOYMENT/chat/completions?api-version=2024-02-01
    body:
      data_sources:
        - type: azure_search
          parameters:
            endpoint: https://SEARCH.search.windows.net
            index_name: INDEX
            authentication: {type: api_key, key: SEARCH-KEY}
  settings:
    body: {messages: "{{messages}}", stream: false}
    answer: choices[0].message.content
    sources: >-
      (choices[0].message || choices[0].delta).context.citations[].{chunk_id: chunk_id, document_id: filepath,
      title: title || filepath, text: content}
    error: error.message || error
    stream: {delta: "choices[0].delta.content"}

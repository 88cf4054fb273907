# Defaults for the `target` keys, by product. Each reads whole and streamed replies, so the body alone chooses.
# A preset that sets no `usage` or `model` has them at those keys, as OpenAI does, or gives none.
# `example` is what the admin's form starts with. `path` completes an address that stops short of it.
openai:
  label: OpenAI-compatible
  path: /v1/chat/completions
  # A stream gives no token counts unless it is asked to.
  when_streaming: {body: {stream_options: {include_usage: true}}}
  example: {url: "https://assistant.example/v1/chat/completions", body: {model: YOUR-MODEL}}
  settings:
    body: {messages: "{{messages}}", stream: false}
    answer: choices[0].message.content
    sources: null
    error: error.message || error
    stream: {delta: "choices[0].delta.content"}

responses:
  label: Responses API
  path: /v1/responses
  example:
    url: https://api.openai.com/v1/responses
    body: {model: YOUR-MODEL, tools: [{type: file_search, vector_store_ids: [VECTOR-STORE-ID]}]}
  settings:
    # Without `include`, a reply lacks the passages that the search found.
    body: {input: "{{messages}}", include: [file_search_call.results], store: false, stream: false}
    answer: join('', output[?type == 'message'].content[].not_null(text, refusal))
    sources: (response || @).output[?type == 'file_search_call'].results[]
    model: (response || @).model
    usage: (response || @).usage
    finish_reason: (response || @).incomplete_details.reason
    error: >-
      (response || @).error.message || (type == 'error' && (message || @))
      || ((response || @).output[?type == 'file_search_call' && status == 'failed'] && 'The file search failed.')
    stream:
      delta: (type == 'response.output_text.delta' || type == 'response.refusal.delta') && delta
      until: type == 'response.completed' || type == 'response.incomplete'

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
    usage: metadata.usage
    error: event == 'error' && (message || @)
    stream: {delta: answer, until: event == 'message_end', replace: event == 'message_replace'}
    session: {id: conversation_id}

ragflow:
  label: RAGFlow
  path: /api/v1/chat/completions
  example: {url: "https://ragflow.example/api/v1/chat/completions", body: {chat_id: CHAT-ID}}
  settings:
    body: {messages: "{{messages}}", pass_all_history_messages: true, session_id: "{{session_id}}", stream: false}
    answer: data.answer
    sources: data.reference.chunks
    # It reports a cut-off answer, and its model's errors, inside the answer's text.
    finish_reason: >-
      (contains(data.answer || '', 'The answer is truncated by your chosen LLM')
      || contains(data.answer || '', '回答已经被大模型截断')) && 'length'
    error: >-
      (code && code != `0` && (message || @))
      || ((starts_with(data.answer || '', '**ERROR**') || contains(data.answer || '', '**ERROR**: ')) && data.answer)
      || (data.session_id && !(data.id) && 'It only greeted. RAGFlow before 0.25.1 needs `session.start`.')
    stream:
      # The tags make the grader skip the reasoning between them.
      delta: (data.start_to_think && '<think>') || (data.end_to_think && '</think>') || data.answer
      until: data == `true`
      # Older versions repeat the answer so far in each event. Newer ones send pieces, marked `final: false`.
      replace: data.answer && data.final != `false`
    session: {id: data.session_id}
  # At /api/v1/chats/CHAT-ID/completions, versions before 0.25.1 only greet until a session has been started.
  older_route:
    lacks: chat_id
    settings:
      body: {question: "{{query}}", messages: null, pass_all_history_messages: null}
      session: {id: data.id, start: {url: sessions, body: {name: planara-eval}}}

open-webui:
  label: Open WebUI
  path: /api/chat/completions
  example:
    url: https://webui.example/api/chat/completions
    body: {model: YOUR-MODEL, files: [{type: collection, id: COLLECTION-ID}]}
  settings:
    # Some versions give sources only in a stream. Without `legacy`, it doesn't search a model's attached knowledge.
    body: {messages: "{{messages}}", stream: true, params: {function_calling: legacy}}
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
    model: metrics.model
    usage: metrics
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
    # Onyx Cloud allows only 160 calls a week that don't stream.
    body: {message: "{{query}}", chat_session_id: "{{session_id}}", stream: true}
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
    # An Agentflow V2 keeps sources in each node's output. The `source` of an uploaded file is only "blob".
    sources: >-
      (sourceDocuments || (event == 'sourceDocuments' && data)
      || (agentFlowExecutedData || (event == 'agentFlowExecutedData' && data))[].data.output.sourceDocuments[])[]
      .merge(@, {source: (metadata.source != 'blob' && metadata.source) || metadata.pdf.info.Title,
      page_label: metadata.loc.pageNumber || metadata.page_label})
    # Only an Agentflow V2 gives token counts, for each node.
    usage: (agentFlowExecutedData || (event == 'agentFlowExecutedData' && data))[].data.output.usageMetadata
    error: (event == 'error' && (data || @)) || event == 'abort'
    stream: {delta: event == 'token' && data, until: event == 'end'}

azure:
  label: Azure OpenAI
  key_header: api-key
  when_streaming: {body: {stream_options: {include_usage: true}}}
  example: {url: "https://RESOURCE.openai.azure.com/openai/v1/chat/completions", body: {model: YOUR-DEPLOYMENT}}
  settings:
    body: {messages: "{{messages}}", stream: false}
    answer: choices[0].message.content
    # Only On Your Data gave these. Its place is taken by file search, in the `responses` preset.
    sources: >-
      (choices[0].message || choices[0].delta).context.citations[].{chunk_id: chunk_id, document_id: filepath,
      title: title || filepath, text: content}
    error: error.message || error
    stream: {delta: "choices[0].delta.content"}

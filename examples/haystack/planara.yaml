namespaces:
  - slug: adapters
    queries: golden.csv
    target:
      url: http://127.0.0.1:1416/manual/run
      body: {question: "{{query}}", history: "{{history}}"}     # what the API takes
      answer: result.data                                       # where its reply holds things (JMESPath)
      sources: result.documents
      finish_reason: result.meta.finish_reason
      model: result.meta.model
      usage: result.meta.usage
      overrides:                                                # what a dry run may try; nightly runs never send these
        top_k: {path: top_k, try: [3, 5, 8]}
        prompt_note: {path: prompt_note}

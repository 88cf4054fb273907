# The assistant reads this file and the manual again whenever they change.
manual: manual   # a folder of Markdown files
top_k: 3         # the sections that an answer is drawn from
questions: null  # a .jsonl file from `planara-eval export_questions`, indexed beside the sections
embedding_model: null   # a model at `base_url`, to search by vectors. With none, it searches by BM25

# With no model, the answer is a quote from those sections, and the prompt is not used.
model: null      # any OpenAI-compatible chat model. Put its key, if it needs one, in MODEL_API_KEY
base_url: null   # such as http://127.0.0.1:11434/v1 for Ollama; null for OpenAI
prompt: Answer briefly, and only from the manual. If the manual doesn't say, say so.
generation: {}   # such as {max_tokens: 200}

"""The model provider: any OpenAI-compatible API that the operator names. Every call to a model goes through here."""

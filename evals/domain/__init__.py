"""Plain data that every part of `evals` shares: a query, a reply, an attempt, outcomes, pass rates and a summary."""

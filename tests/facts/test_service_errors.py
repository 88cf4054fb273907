import pytest

from facts import is_error_text, read


@pytest.mark.parametrize(
    "answer",
    [
        "",
        " \n...",
        "<think>The torque is",
        "Internal error: upstream model unavailable",
        "Internal Server Error",
        "502 Bad Gateway",
        "HTTP/1.1 503 Service Unavailable",
        "Error: 429 Too Many Requests",
        "Error code: 429 - {'error': {'message': 'Slow down'}}",
        "**ERROR**: Request timed out.",
        "[ERROR] connect ECONNREFUSED 127.0.0.1:11434",
        "Request failed with status code 500",
        "Rate limit reached for gpt-4o. Please try again in 20s.",
        "You exceeded your current quota, please check your plan and billing details.",
        "Sorry, something went wrong. Please try again later.",
        "I'm sorry, but I encountered an error while processing your request.",
        "An error occurred while generating the response.",
        "The model is currently overloaded.",
        "The server is busy. Please try again later.",
        "Error: model 'llama3' not found",
        "openai.RateLimitError: too many tokens",
        "KeyError: 'choices'",
        'Traceback (most recent call last):\n  File "app.py", line 3, in <module>\nValueError: no index',
        "TypeError: x is undefined\n    at run (/app/index.js:3:9)",
        '{"error": {"message": "The key is wrong", "code": 401}}',
        '```json\n{"error": "no such flow"}\n```',
        '{"statusCode": 500, "message": "It broke"}',
        '{"detail": "Not Found"}',
        '{"error": {"message": "cut o',
        "<html><head><title>504 Gateway Time-out</title></head><body>nginx</body></html>",
    ],
)
def test_a_services_error_is_no_answer(answer):
    assert is_error_text(read(answer))


@pytest.mark.parametrize(
    "answer",
    [
        "Error E42 means that the water pump is blocked.",
        "Error 503 is a low battery.",
        "Error: low oil pressure. Stop the engine.",
        "Internal error E17: the control board has failed.",
        "An internal error is shown when the EEPROM is corrupt. Replace the board.",
        "503 Service Unavailable means that the gateway is still starting.",
        "Connection refused appears if the port is closed.",
        "The timeout is 30 seconds.",
        "The rate limit is 60 requests a minute.",
        "The service interval is 500 hours.",
        "The model 300 is unavailable in Europe.",
        "500",
        "404 mm",
        "No.",
        "I don't know.",
        "ValueError: this means that the setting is out of range.",
        '{"answer": "27 Nm", "error": null}',
        '{"error": "E42", "description": "blocked pump"}',
        "<html><body><p>Tighten it to 27 Nm.</p></body></html>",
    ],
)
def test_an_answer_about_an_error_is_an_answer(answer):
    assert not is_error_text(read(answer))

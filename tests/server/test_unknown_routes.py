import openai
import pytest
from serving import SMOL

pytestmark = pytest.mark.slow


def test_an_unknown_route_names_those_on_offer(http, client):
    with pytest.raises(openai.NotFoundError, match="stores no responses"):
        client.responses.retrieve("resp_1")
    with pytest.raises(openai.NotFoundError, match="POST /v1/chat/completions") as refusal:
        client.embeddings.create(model=SMOL, input="Hello.")
    assert "/translate" not in refusal.value.message

    answer = http.post("/chat/completions", json={})
    assert answer.status_code == 404
    for route in "POST /translate", "POST /v1/chat/completions", "GET /health":
        assert route in answer.json()["error"]
    assert "has expired" in http.get("/download_file/abc").json()["error"]
    assert http.get("/v1/completions").headers["allow"] == "POST"

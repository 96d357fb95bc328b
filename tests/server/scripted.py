"""A tiny reasoning model that writes what a test tells it to, so that agents can run on it."""

from collections import deque

from tool_templates import folder_with, writing

import shiftright

CALL = '<tool_call>\n{"name": "weather", "arguments": {"city": "Oslo"}}\n</tool_call>'


def thinking(reasoning, answer):
    return f"<think>\n{reasoning}\n</think>\n\n{answer}"


class Script:
    """Each chat request takes the next of `answers`, and its prompt is noted."""

    def __init__(self, monkeypatch):
        self.model = shiftright.load(folder_with("reasoning"), threads=1)
        self.answers, self.prompts = deque(), []
        kind = type(self.model.request({}))
        generation = kind.generation

        def scripted(request, prompt, *rest):
            self.prompts.append(str(prompt))
            options = writing(self.model, self.answers.popleft())
            del options["max_new_tokens"]
            options |= {"num_return_sequences": 1}
            return generation(request.with_options(**options), prompt, *rest)

        monkeypatch.setattr(kind, "generation", scripted)

    def write(self, *answers):
        self.answers.extend(answers)

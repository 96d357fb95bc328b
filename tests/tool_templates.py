"""Small chat templates, one for each way in which published ones treat tools."""

import shutil
from functools import cache

import transformers
from checkpoints import ROOT
from layouts import CHATML, layout_folder

import shiftright

WEATHER = {
    "type": "function",
    "function": {
        "name": "get_weather",
        "description": "The weather in a city.",
        "parameters": {
            "type": "object",
            "properties": {"city": {"enum": ["Köln", "Oslo"]}, "hourly": {"type": "boolean"}},
            "required": ["city"],
        },
    },
}
TIME = {"type": "function", "function": {"name": "get_time"}}
TOOLS = [WEATHER, TIME]

_LISTS = "{% if tools %}Tools: {{ tools | tojson }}\n{% endif %}"
_PLAIN_TURN = "<{{ m.role }}>{{ m.content }}<|im_end|>"
_RESULT_WITH_ID = (
    "{% elif m.role == 'tool' %}{% if m.tool_call_id | length != 9 %}{{ raise_exception('id') }}"
    "{% endif %}[RESULT]{{ m.tool_call_id }} {{ m.content }}"
)


def _turns(calls, results=""):
    return (
        "{% for m in messages %}{% if 'tool_calls' in m %}<assistant>" + calls + "<|im_end|>"
        f"{results}{{% else %}}{_PLAIN_TURN}{{% endif %}}{{% endfor %}}"
        "{% if add_generation_prompt %}<assistant>{% endif %}"
    )


_TAGGED = _LISTS + _turns(
    "{{ m.content }}{% for c in m.tool_calls %}{{ '\n' if m.content or not loop.first }}"
    "<tool_call>\n{{ c.function | tojson }}\n</tool_call>{% endfor %}"
)
TEMPLATES = {
    "tagged": _TAGGED,
    "bare and single": _LISTS
    + _turns(
        "{% if m.tool_calls | length != 1 %}{{ raise_exception('one call') }}{% endif %}"
        "{% set f = m.tool_calls[0].function %}"
        "{{ {'name': f.name, 'parameters': f.arguments} | tojson }}"
    ),
    "list with ids": _LISTS
    + _turns(
        "[CALLS] [{% for c in m.tool_calls %}{{ dict(c.function, id=c.id) | tojson }}"
        "{{ ', ' if not loop.last }}{% endfor %}]",
        _RESULT_WITH_ID,
    ),
    "name before json": _LISTS
    + _turns(
        "{% for c in m.tool_calls %}[CALLS]{{ c.function.name }}[ID]{{ c.id }}[ARGS]"
        "{{ c.function.arguments | tojson }}{% endfor %}",
        _RESULT_WITH_ID,
    ),
    "arguments as text": _LISTS
    + _turns(
        "{% for c in m.tool_calls %}<function={{ c.function.name }}>"
        "{{ '' + c.function.arguments }}</function>{% endfor %}"
    ),
    "lists only": "{% if xml_tools %}Use <tool_call> for {{ xml_tools }}{% endif %}" + CHATML,
    "tools in a message": "{% for m in messages %}{% if m.tools %}<|tool|>{{ m.tools + '' }}"
    "{% endif %}" + _PLAIN_TURN + "{% endfor %}",
    "no json": _LISTS
    + _turns(
        "{% for c in m.tool_calls %}<tool_call>{{ c.function.name }}"
        "{% for k, v in c.function.arguments.items() %} {{ k }}={{ v }}{% endfor %}{% endfor %}"
    ),
    "unaware": CHATML,
    "strict turns": "{% for m in messages %}{% if m.role != loop.cycle('user', 'assistant') %}"
    "{{ raise_exception('Roles must alternate') }}{% endif %}" + _PLAIN_TURN + "{% endfor %}",
    "second template": {"default": CHATML, "tool_use": _TAGGED},
}

_PLAN = "{% if m.thinking %}{{ '<plan>' + m.thinking + '</plan>\n\n' }}{% endif %}"
# Each has its tags, and the way in which they are tokens: special, added or not at all.
REASONING = {
    "reasoning": (
        _TAGGED.replace(
            "<assistant>{{ m.content }}",
            "<assistant>{% if m.reasoning_content %}<think>\n{{ m.reasoning_content }}\n</think>"
            "\n\n{% endif %}{{ m.content }}",
        )
        + "{% if add_generation_prompt and enable_thinking is false %}"
        "{{ '<think>\n\n</think>\n\n' }}{% endif %}",
        "<think> </think>",
        "added",
    ),
    "opens reasoning": (
        _TAGGED + "{% if add_generation_prompt %}{{ '<think>\n' }}{% endif %}",
        "<think> </think>",
        "added",
    ),
    "special reasoning": (_TAGGED, "[THINK] [/THINK]", "special"),
    "spelled reasoning": (
        _TAGGED.replace("{{ m.content }}<|", _PLAN + "{{ m.content }}<|"),
        "<plan> </plan>",
        "spelled",
    ),
}


@cache
def folder_with(style):
    folder = shutil.copytree(layout_folder("qwen2"), ROOT / f"tools {style}")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    if style in REASONING:
        template, tags, kind = REASONING[style]
        if kind != "spelled":
            tokenizer.add_tokens(tags.split(), special_tokens=kind == "special")
    else:
        template = TEMPLATES[style]
        tokenizer.add_tokens(["[CALLS]", "[ID]", "[ARGS]"], special_tokens=True)
    # The tokenizer was trained on two sentences, and the model has room for five more tokens.
    tokenizer.add_tokens(["<tool_call>", "</tool_call>"])
    tokenizer.chat_template = template
    tokenizer.save_pretrained(folder)
    config = transformers.AutoConfig.from_pretrained(folder)
    config.max_position_embeddings = 4096
    config.save_pretrained(folder)
    return folder


@cache
def model_with(style):
    return shiftright.load(folder_with(style), threads=1)


def writing(model, text):
    """Options under which the model would write this text after any prompt, and then stop."""
    script = [*model.tokenizer.encode(f"{text}<|im_end|>", special_tokens=False)]
    starts = []

    def favour_next(tokens, scores):
        starts.append(len(tokens))
        scores = scores.copy()
        scores[script[min(len(tokens) - starts[0], len(script) - 1)]] += 1000
        return scores

    return {"logits_callback": favour_next, "do_sample": False, "max_new_tokens": 400}

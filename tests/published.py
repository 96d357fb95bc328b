"""The published checkpoints that the tests download."""

from functools import lru_cache

import shiftright

T5 = "google-t5/t5-small"
FLAN = "google/flan-t5-small"
BART = "facebook/bart-large-cnn"
GPT2 = "openai-community/gpt2"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TO_GERMAN = "translate English to German: "

ARTICLE = (
    "The island's only ferry was taken out of service on Monday after engineers found a crack in "
    "its rudder. About 900 residents rely on the boat for food, mail and trips to the mainland "
    "hospital. The council has hired two fishing vessels to carry supplies until repairs are "
    "finished, which could take three weeks. Teachers said that twelve pupils who commute to the "
    "secondary school would get their lessons online. Hotel owners fear that the timing, just "
    "before the spring holiday, will cost them a fifth of their yearly income. The transport "
    "minister promised to review the plan for a second ferry, which was shelved in 2019."
)

published = lru_cache(maxsize=6)(shiftright.load)

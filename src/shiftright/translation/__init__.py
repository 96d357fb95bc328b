"""From users' text to the sentences that a model can translate, and back.

pipeline.py takes each passage through five stages:

1. segments.py    cuts it into sentences, once markup/ has marked what must not change.
2. preparation.py prepares a sentence for the model, in a way that can be undone.
3. decoding.py    runs the model, for many sentences at a time.
4. checks.py      finds what is wrong with an output, as omissions.py and hallucinations.py do.
5. retries.py     tries other ways until one attempt passes.

What memory.py has a translation for skips all but the first.
"""

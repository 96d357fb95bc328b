"""Brings a translation up to date with its source, and keeps what people have corrected in it.

It is a three-way merge. The base is the draft: what the model wrote, which the record keeps.

1. drafts.py    is the model's output, in units: sentences, and the lines of markup between them.
2. edits.py     compares the old draft with the file as it is now, to find a person's edits.
3. drafting.py  makes the new draft. Only sentences that the old one lacks go to the model.
4. matching.py  finds the old draft's units again in the new one.
5. merging.py   moves the edits over, or says that it cannot do so with certainty.

prose.py joins these steps, for any of the forms in forms.py, books.py and word.py. A catalog has
keys, so messages.py does without them. files.py decides what happens to a file, by the record.
"""

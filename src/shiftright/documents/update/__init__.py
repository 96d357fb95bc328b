"""Brings a translation up to date with its source, and keeps what people have corrected in it.

A snapshot lists a file's units, each a source text with its translation and a state. An update:

1. edits.py    parses the translated file with its own format, and notes its edits in the snapshot.
2. cutting.py  cuts the new source into units.
3. merge.py    gives each of them an old unit's translation, or else the model's.
4. prose.py    writes a document, and layout.py merges what lies between its units as lines.
   catalog.py  writes a catalog, by key.
"""

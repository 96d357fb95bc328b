"""Word: each paragraph is one passage, with its formatting, links and fields as marks."""

from shiftright.documents.formats.docx.parts import read_documents

__all__ = ["read_documents"]

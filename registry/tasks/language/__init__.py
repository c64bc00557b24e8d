"""What tasks for language models share."""

from .text import Lexicon, Text, numbered_lines
from .tokens import LanguageTask, Tokens, document_batch

__all__ = ["LanguageTask", "Lexicon", "Text", "Tokens", "document_batch", "numbered_lines"]

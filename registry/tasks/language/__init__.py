"""What tasks for language models share."""

from .lexicon import Lexicon, Text, numbered_lines
from .symbols import Tokens
from .tokens import LanguageTask, document_batch

__all__ = ["LanguageTask", "Lexicon", "Text", "Tokens", "document_batch", "numbered_lines"]

"""Editors: ways to write a new fact into a language model's MLP weights."""

from .editor import Editor, Update, applied
from .requests import Requests

__all__ = ["Editor", "Requests", "Update", "applied"]

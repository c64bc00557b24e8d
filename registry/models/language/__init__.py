"""Causal language models behind one interface."""

from .causal import Cache, LanguageModel, LanguageNetwork

__all__ = ["Cache", "LanguageModel", "LanguageNetwork"]

"""All that a graph of stages leads to. Queries read through it, and `export` copies it."""

from .resolver import Resolver
from .result import Result


class Reach(Resolver):
    """All that a graph of stages leads to in the store, whatever state a query would show it in."""

    def results(self) -> list[Result]:
        return list({each.address: each for each in map(self.result, self.reads) if each}.values())

    def all_addresses(self) -> set[str]:
        """Of its results, and of the work on it that has failed or is under way."""
        return {*filter(None, map(self.address, self.reads)), *(each.address for each in self.results())}

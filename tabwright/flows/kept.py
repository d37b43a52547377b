"""The former name of `flows.learned_store`."""

from tabwright.flows.learned_store import LearnedStore as Kept

__all__ = ["Kept"]

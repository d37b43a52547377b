"""The former name of `learned.online`."""

from tabwright.learned.online import Group
from tabwright.learned.online import RunLearner as Apprentice

__all__ = ["Apprentice", "Group"]

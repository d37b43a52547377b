"""What a run learned is kept in its database, so that the next run with the same recipe starts from it."""

from contextlib import suppress
from copy import deepcopy

from tabwright.core.duck import is_in_memory
from tabwright.core.files import write_files
from tabwright.core.privacy import private_folder
from tabwright.core.settings import Settings
from tabwright.learned.extractors import Learned
from tabwright.store import database
from tabwright.store.meta import get_meta, set_meta


def key_of(kind: str) -> str:
    """`kind` names one of several schemas."""
    return f"learned {kind}".strip()


class LearnedStore:
    """A database's learned extractors. A tagger's weights lie in the cache; without them it is learned again."""

    def __init__(self, settings: Settings, recipe: str, given: Learned, kind: str = "") -> None:
        self._key = key_of(kind)
        self._settings, self._recipe, self._given = settings, recipe, given
        self._taggers = settings.cache / "taggers"

    def load(self) -> Learned:
        with database.reading(self._settings.db) as connection:
            saved = get_meta(connection, self._key)
        if not saved or saved["recipe"] != self._recipe or self._settings.learn is False:
            return self._given.model_copy(update={"layouts": deepcopy(self._given.layouts)})
        learned = Learned.model_validate(saved["extractors"] | {"target_precision": self._given.target_precision})
        try:
            if learned.tagger:
                learned.tagger.load(self._taggers)
        except (OSError, ValueError):
            learned.tagger = self._given.tagger
        return learned

    def save(self, learned: Learned) -> None:
        if learned.tagger and not is_in_memory(self._settings.db):
            with suppress(OSError):  # The write names the cause.
                private_folder(self._taggers)
            files = learned.tagger.files(self._taggers)
            write_files({path: content for path, content in files.items() if not path.exists()})
        with database.writing(self._settings.db) as connection:
            set_meta(connection, self._key, {"recipe": self._recipe, "extractors": learned.model_dump(mode="json")})

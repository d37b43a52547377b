"""All that has been learned for one schema, as it is run and as it is saved."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from pydantic import BaseModel

from tabwright.core import extras
from tabwright.core.errors import UsageError
from tabwright.core.extraction import Row
from tabwright.core.fields import ROWS, Field, fields_of
from tabwright.core.files import write_files
from tabwright.core.records import record_of
from tabwright.core.saved import in_program, read_saved
from tabwright.core.schema import Table
from tabwright.extractors.layout_extractor import LayoutExtractor
from tabwright.extractors.rules.familiar import scores_of
from tabwright.extractors.rules.layouts import LayoutRules, layout_of
from tabwright.extractors.samples import Sample
from tabwright.extractors.tagger.tagging import Tagger
from tabwright.extractors.trust import FEWEST_VALUES, HeldOut, Trust
from tabwright.extractors.trusted import TAGGER, TaggerExtractor
from tabwright.grounding.record import Extractor, Record

FORMAT_VERSION = 3
FILE = "learned.json"
DEFAULT_PRECISION = 0.95
LAPSED_SHARE = 0.25


class Learned(BaseModel):
    """The layout rules and the tagger that have been learned for one schema."""

    format_version: int = FORMAT_VERSION
    target_precision: float = DEFAULT_PRECISION
    layouts: list[LayoutRules] = []
    tagger: Tagger | None = None

    @property
    def trusts(self) -> dict[str, Trust]:
        """Each extractor's held-out results by its name, in the order in which the extractors are tried."""
        named = [*((layout.name, layout) for layout in self.layouts), (TAGGER, self.tagger)]
        return {name: extractor.trust for name, extractor in named if extractor}

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()

    def extractors(self) -> list[Extractor]:
        """Return the extractors in order: the layouts from labels, the run's own layouts, and the tagger."""
        by_layout = [
            LayoutExtractor(layouts, self.target_precision) for layouts in self._layouts_by_origin() if layouts
        ]
        return [*by_layout, TaggerExtractor(self.tagger, self.target_precision)] if self.tagger else [*by_layout]

    def score_lines(self, record: Record, answer: Row) -> None:
        """Remember whether the model, which read the fields that were held back, agreed with the rules."""
        indexed, answered = record.indexed, record_of(answer)
        for layout in filter(None, (layout_of(indexed, layouts) for layouts in self._layouts_by_origin())):
            layout.add_scores(scores_of(indexed, layout.read(indexed, record.root.table), answered, record.for_model))

    def _layouts_by_origin(self) -> list[list[LayoutRules]]:
        """Return the layouts from labels, and then the run's own, which fill in where those fall short."""
        return [[layout for layout in self.layouts if layout.labelled is labelled] for labelled in (True, False)]

    def lapses(self, records: Sequence[Record]) -> Iterator[tuple[str, Record, set[Field]]]:
        """Yield each layout whose trusted rules find nothing in many of its documents.

        Each item has the layout's name, the first such record, and the fields that were missed.
        """
        for layout in self.layouts:
            by_field = {
                (table, name): held for table, columns in layout.trust.items() for name, held in columns.items()
            }
            sure = {field for field, held in by_field.items() if held.least_sureness(self.target_precision) is not None}
            # A field that documents often leave out is open in many of them without any change.
            sure -= {field for field, held in by_field.items() if held.blanks[0] > LAPSED_SHARE / 2 * sum(held.counts)}
            fitting = [record for record in records if record.layout and record.layout.name == layout.name]
            missed = {record: (record.open - record.held_back) & sure for record in fitting}
            lapsed = [record for record in fitting if missed[record]]
            if len(lapsed) >= max(FEWEST_VALUES, LAPSED_SHARE * len(fitting)):
                yield layout.name, lapsed[0], {field for record in lapsed for field in missed[record]}

    def verdict(self, name: str, root: Table) -> str:
        """Describe for people how many of each field's held-out values were right, and whether that is enough."""
        trust, parts = self.trusts[name], defaultdict(list)
        for table, column in (field for field in fields_of(root) if field[1] != ROWS):
            held = trust.get(table, {}).get(column, HeldOut())
            least, (right, wrong) = held.least_sureness(self.target_precision), held.counts
            kind = "not trusted" if least is None else "trusted where sure" if least else "trusted"
            if right or wrong:
                parts[kind].append(
                    f"{column if table in ('', column) else f'{table}.{column}'} {right}/{right + wrong}"
                )
        nothing = "no field found" if name == TAGGER else "no field found in documents without new lines"
        return "; ".join(f"{kind}: {', '.join(parts[kind])}" for kind in sorted(parts, reverse=True)) or nothing

    def drop(self, name: str) -> None:
        """Remove the layout or the tagger that has this name."""
        self.layouts = [layout for layout in self.layouts if layout.name != name]
        self.tagger = None if name == TAGGER else self.tagger

    def save(self, folder: Path) -> None:
        """Write the tagger's files and the list of extractors to a folder.

        The list comes last, so that a save that is cut short leaves the earlier one whole.
        """
        tagger_files = self.tagger.files(folder) if self.tagger else {}
        text = json.dumps(
            self.model_dump(exclude_defaults=True)
            | {"format_version": FORMAT_VERSION, "target_precision": self.target_precision},
            indent=1,
            ensure_ascii=False,
        )
        write_files(tagger_files | {folder / FILE: f"{text}\n".encode()})
        for earlier in {*folder.glob(f"tagger-{'[0-9a-f]' * 16}.*")} - tagger_files.keys():
            earlier.unlink()


def trained_tagger(root: Table, samples: Sequence[Sample], encoder: str, note: Callable[[str], None]) -> Tagger | None:
    extras.require("torch", "Training a tagger")
    from tabwright.extractors.tagger.training import train_tagger

    return train_tagger(root, samples, encoder, note)


def read_learned(program: Path | None) -> Learned:
    """Read what a saved program has learned. The result is empty if there is no program, or it learned nothing."""
    path = program and in_program(program, FILE)
    if not path or not path.exists():
        return Learned()
    learned = read_saved(path, Learned, FORMAT_VERSION, older=[1, 2])
    try:
        if learned.tagger:
            learned.tagger.load(path.parent)
    except (OSError, ValueError) as error:
        raise UsageError(f"{path} cannot be used: {error}.") from None
    return learned

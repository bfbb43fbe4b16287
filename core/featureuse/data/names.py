"""What a reader sees in place of column names and class codes."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from string import Template

from featureuse.data.scores import Score

ESTIMATED = " (estimated)"


@dataclass(frozen=True)
class Nouns:
    """A field's words. The defaults fit any field."""

    region: str = "region"  # what a mask outlines
    appearance: str = "shape"  # the heading over the features that describe it
    subject: str = "group"  # what several images can show
    group: str = "group"  # the same, where the user chooses its id
    decision: str = "decision"
    harmed: str = "accuracy"  # by a model's mistakes

    def fill(self, text: str) -> str:
        """The tables of scorers, edits and analyses write these as $region, $Region and so on."""
        words = asdict(self)
        return Template(text).safe_substitute(words | {key.title(): word.capitalize() for key, word in words.items()})


@dataclass(frozen=True)
class Wording:
    """How to speak of one feature."""

    title: str
    ends: tuple[str, str] | None = None  # where it is low and where it is high: "on darker skin", "on lighter skin"
    bands: Mapping[str, float] | None = None  # its usual levels, each with its upper end
    family: str | None = None  # of features that measure one thing in several ways
    of_patient: bool = False  # it is not in the image
    subgroup: bool = False  # it says who or where, and a model is judged by its rates there
    case_mix: bool = False
    caveat: str = ""  # a sentence that goes with every finding on it


@dataclass(frozen=True)
class Names:
    features: Mapping[str, Wording] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    samples: str = "samples"
    nouns: Nouns = field(default_factory=Nouns)

    def wording(self, name: str) -> Wording:
        return self.features.get(name) or Wording(str(name))

    def feature(self, name: str) -> str:
        return self.wording(name).title

    def within(self, name: str) -> str:
        """A feature's title, for the middle of a sentence."""
        return uncapitalised(self.feature(name).removesuffix(ESTIMATED))

    def label(self, code: str) -> str:
        """Of a class, or of a pattern of findings."""
        return self.labels.get(code) or " + ".join(self.labels.get(part, part) for part in str(code).split(" + "))

    def score(self, column: str) -> str:
        model, target = Score.of(column)
        return f"{model}: {self.label(target)}" if model else self.label(target)


def uncapitalised(text: str) -> str:
    """'Skin tone' becomes 'skin tone'; 'ABCD total', 'C43' and 'No Finding' stay."""
    title_case = len(text.split()) > 1 and all(word.isalpha() and word.istitle() for word in text.split())
    return text[0].lower() + text[1:] if text[1:2].islower() and not title_case else text


def joined(parts: list[str], word: str = "and") -> str:
    return f"{', '.join(parts[:-1])} {word} {parts[-1]}" if len(parts) > 1 else "".join(parts)

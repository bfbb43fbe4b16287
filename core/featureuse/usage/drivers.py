"""What each feature adds to the others, and what explains those that add nothing. docs/method.md, "Drivers"."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from featureuse._base.arrays import Bools, Floats, Ints
from featureuse._base.errors import InputError
from featureuse._base.parallel import single_threaded_blas
from featureuse.data.kinds import Column, read_column
from featureuse.data.names import Wording
from featureuse.data.proposals import could_be_feature
from featureuse.independence.bases import Scores
from featureuse.independence.design import Design
from featureuse.independence.selection import Regression, Regressors
from featureuse.independence.terms import MOST_LEVELS, Term, normalised, term_of
from featureuse.independence.variable import Variable
from featureuse.usage import obstacles
from featureuse.usage.answer import Answer
from featureuse.usage.matrix import by_pattern
from featureuse.usage.question import Question, as_variable
from featureuse.usage.verdicts import NOT_TESTABLE, USED

MOST_VALUES = 4e6  # rows x features. Beyond it a sample of the groups serves, which bounds the memory
FAMILY = 0.5  # the mean correlation within labels from which features form a family
RIVAL = 0.5  # the correlation from which a feature is tried in a driver's place
STRONG = 0.02  # the share that an unticked column, a joint effect or a change in spread must add
MOST_EXPLAINING, MOST_UNTICKED = 3, 60
LEVELS_A_FEATURE = 25  # a category with this many takes the memory of a numeric feature's curves
FEWEST_KNOWN = 50  # rows with a value, in which a stand-in can be seen to fade
STAND_IN_FADED = 0.4  # of its gain, what a stand-in keeps in those rows
SUSPECT = 0.15  # of its gain alone, under which a driver may be an echo. Checked on benchmarks/drivers.py
COLUMNS = ["prediction", "feature", "driver", "share", "share_low", "share_high", "explained_by", "tied_with"]
COLUMNS += ["acts_with", "family", "unexplained", "n", "missing", "note", "adds", "blank_share"]
UNTICKED = ["prediction", "column", "share", "p_value"]
SPREAD = "It changes how much the score varies, and hardly its level."
WEAK = "Its link is too weak to stand out among the features."
ECHO = "It only echoes the sum of the drivers."
STAND_IN = "It adds something only where that is missing."
HIDDEN = "Its link shows only beside the other drivers."


@dataclass(frozen=True)
class Drivers:
    table: pd.DataFrame
    """A row per prediction and feature. `explained_by`, `tied_with` and `acts_with` hold tuples of features."""
    unticked: pd.DataFrame


@dataclass
class _Role:
    driver: bool = False
    shares: Floats = field(default_factory=lambda: np.zeros(3))
    explained_by: tuple[int, ...] = ()
    tied_with: tuple[int, ...] = ()
    acts_with: tuple[int, ...] = ()
    note: str = ""
    adds: float = 0  # beyond all other drivers
    blank_share: float = 0  # of its share, what is owed to whether it has a value at all


@single_threaded_blas()
def find_drivers(found: Answer, predictions: Sequence[str] | None = None, skipped: Sequence[str] = ()) -> Drivers:
    """`skipped` columns are not proposed as unticked ones."""
    question, verdicts = found.question, found.verdicts.set_index(["prediction", "feature"])["verdict"].to_dict()
    scores = {name: question.predictions[name] for name in predictions or question.predictions}
    names, features, unticked = list(scores), list(question.features), _unticked(question, skipped)
    coded = set(found.verdicts["feature"][(found.verdicts["kind"] == "category") & (found.verdicts["verdict"] == USED)])
    columns = {
        name: column.as_categories() if column.may_be_codes and name in coded else column
        for name, column in question.features.items()
    }
    rows, extras = {}, []
    levels = {name: len(column.levels) for name, column in (columns | unticked).items()}
    width = sum(max(1, min(count, MOST_LEVELS) // LEVELS_A_FEATURE) for count in levels.values())
    for chosen, indices in by_pattern(scores, _sampled(question, width, found.rules.seed)):
        prepared = question.design(chosen) if chosen.any() else None
        if prepared is None or obstacles.of_design(prepared[0], int(chosen.sum()), question.group):
            continue
        design, order = prepared
        search = _DriverSearch(design, order, columns, unticked, found.rules.alpha, found.rules.seed)
        responses = Scores(design, np.stack([scores[names[index]][order] for index in indices])).line
        families = search.families([found.names.wording(feature) for feature in features], features)
        for name, response in zip((names[index] for index in indices), responses, strict=True):
            answers = [verdicts[name, feature] for feature in features]
            roles, fit = search.roles(response, answers)
            unexplained = max(0, 1 - sum(role.shares[0] for role in roles))
            for index, (feature, role) in enumerate(zip(features, roles, strict=True)):
                others = [
                    tuple(features[other] for other in part)
                    for part in (role.explained_by, role.tied_with, role.acts_with)
                ]
                counts = [unexplained, design.n, int((~search.known[index]).sum())]
                rows[name, feature] = [
                    role.driver,
                    *role.shares,
                    *others,
                    families[index],
                    *counts,
                    " ".join(filter(None, [role.note, *_limits(role, levels[feature], search.known[index])])),
                    role.adds,
                    role.blank_share,
                ]
            extras += [(name, *extra) for extra in search.unticked_drivers(fit)]
    nothing = [False, np.nan, np.nan, np.nan, (), (), (), "", np.nan, 0, 0, "Too few rows.", np.nan, np.nan]
    table = pd.DataFrame(
        [[name, feature, *rows.get((name, feature), nothing)] for name in names for feature in features],
        columns=COLUMNS,
    )

    proposed = pd.DataFrame(extras, columns=UNTICKED).sort_values("share", ascending=False, ignore_index=True)
    return Drivers(table, proposed)


def _limits(role: _Role, levels: int, known: Bools) -> Iterator[str]:
    if levels > MOST_LEVELS:
        yield f"Only its {MOST_LEVELS:,} commonest levels count, so its share is too low."
    if role.driver and known.mean() < 0.8 and role.blank_share < role.shares[0] / 2:
        yield f"It is missing in {1 - known.mean():.0%} of the rows, so its share is too low."


def _sampled(question: Question, columns: int, seed: int) -> np.ndarray:
    usable = question.usable
    if (share := MOST_VALUES / columns / max(usable.sum(), 1)) >= 1:
        return usable
    groups = np.arange(len(usable)) if question.groups is None else question.groups
    return usable & (np.random.default_rng(seed).random(groups.max() + 1) < share)[groups]


def _unticked(question: Question, skipped: Sequence[str]) -> dict[str, Column]:
    taken = {*question.features, *(column.name for column in question.adjusted), question.group, *skipped}
    table = question.other_columns
    found: dict[str, Column] = {}
    for name in table:
        if len(found) < MOST_UNTICKED and name not in taken and could_be_feature(table[name], question.labels.findings):
            try:
                found[name] = read_column(table[name])
            except InputError:  # nobody asked for this column, so its faults are no concern
                continue
    return found


class _DriverSearch:
    """The features on one set of rows, for one score after another."""

    def __init__(
        self,
        design: Design,
        rows: Ints,
        features: Mapping[str, Column],
        unticked: Mapping[str, Column],
        alpha: float,
        seed: int,
    ) -> None:
        variables = [as_variable(column).take(rows) for column in [*features.values(), *unticked.values()]]
        self.design, self.count, self.unticked, self.seed = design, len(features), list(unticked), seed
        self.known = [~np.isnan(variable.values) for variable in variables]
        self.regressors = Regressors(design, [term_of(design, variable) for variable in variables])
        self.terms = self.regressors.terms
        self.log_level = np.log(alpha / self.count)

    @cached_property
    def related(self) -> Floats:
        """(features, features): the largest correlation of their simplest columns, within labels."""
        whitened = []
        for index, term in enumerate(self.terms[: self.count]):
            size = term.steps[0] if term.steps else 0
            factor = np.linalg.cholesky(self.regressors.own_gram(index)[:size, :size])
            whitened.append(np.linalg.inv(factor).astype(np.float32) @ term.columns[:size])
        sizes, columns = np.array([len(own) for own in whitened]), np.concatenate(whitened)
        owner = np.repeat(np.arange(self.count), sizes)
        related = np.zeros((self.count, self.count))
        for first in np.flatnonzero(sizes):
            cross = whitened[first] @ columns.T
            # Where either has one column, the largest singular value is the length.
            related[first] = np.sqrt(np.bincount(owner, np.vecdot(cross.T, cross.T), self.count))
            for second in np.flatnonzero((sizes > 1) & (sizes[first] > 1)):
                related[first, second] = np.linalg.norm(cross[:, owner == second], 2) if second > first else 0
        related = np.triu(related.clip(max=1), 1)
        return related + related.T + np.eye(self.count)

    def families(self, wordings: list[Wording], features: list[str]) -> list[str]:
        """Of near-duplicates, and of what measures one thing by definition. Named after that, or their first member."""
        from scipy.cluster.hierarchy import fcluster, linkage

        if self.count < 2:
            return [""]
        topics = np.array([wording.family or f"\0{index}" for index, wording in enumerate(wordings)], object)
        distances = np.where(topics[:, None] == topics, 0, 1 - self.related)[np.triu_indices(self.count, 1)]
        clusters = fcluster(linkage(distances, "average"), 1 - FAMILY, "distance")
        members = [np.flatnonzero(clusters == cluster) for cluster in clusters]
        named = [[wordings[index].family for index in own] + [features[own[0]]] for own in members]
        return [
            next(filter(None, names), "") if len(own) > 1 else "" for names, own in zip(named, members, strict=True)
        ]

    def roles(self, response: Floats, verdicts: list[str]) -> tuple[list[_Role], Regression]:
        used = [index for index, verdict in enumerate(verdicts) if verdict == USED]
        testable = [index for index, verdict in enumerate(verdicts) if verdict != NOT_TESTABLE]
        roles, fit = [_Role() for _ in verdicts], Regression(self.regressors, response)
        if not testable:
            return roles, fit
        blanks = self._blank_shares(fit)
        first = [index for index in testable if index in used or blanks[index] > STRONG]
        if first:  # until the drivers are known, the response stands in for its residuals
            fit.effects = self.regressors.design_effects(response)
        fit.forward(first, self.log_level)
        if fit.chosen:
            fit.effects = self.regressors.design_effects(fit.residuals())
            fit.forward(testable, self.log_level)
            fit.backward(self.log_level)
        fit, pair = self._with_joint_effect(fit, testable)
        self._drop_stand_ins(fit, roles)
        self._drop_echoes(fit, roles)
        self._weigh_rivals(fit, roles, [index for index in testable if not roles[index].note])

        losses = fit.losses()
        drivers = [term for term in fit.chosen if term < self.count]
        for term, shares in zip(fit.chosen, fit.shares(self.seed).T if fit.chosen else [], strict=True):
            for index in (owners := [term] if term < self.count else pair):
                roles[index].driver, roles[index].shares = True, roles[index].shares + shares / len(owners)
                roles[index].adds += max(losses[term].squares, 0) / fit.total / len(owners)
                roles[index].blank_share = min(blanks[index], roles[index].shares[0])
                roles[index].acts_with += tuple(other for other in owners if other != index)
        for index in self._changing_spread(
            fit, [index for index in used if not (roles[index].driver or roles[index].note)]
        ):
            roles[index].driver, roles[index].note = True, SPREAD
        self._explain(fit, roles, drivers, used)
        for index in set(drivers) - set(first):
            roles[index].note = HIDDEN
        return roles, fit

    def _blank_shares(self, fit: Regression) -> Floats:
        """For each feature, what it explains of the score merely by having a value or not."""
        lasts = [place[-1] if len(place) else 0 for place in self.regressors.places[: self.count]]
        varies = np.array(
            [
                np.ptp(self.design.centre(known[None].astype(float))) > 1e-6 if not known.all() else False
                for known in self.known[: self.count]
            ]
        )
        return (
            np.where(varies, fit.sums[lasts] ** 2 / max(fit.total, 1e-12), 0) if len(fit.sums) else np.zeros(self.count)
        )

    def _drop_echoes(self, fit: Regression, roles: list[_Role]) -> None:
        """A score bends the sum of its causes, as a sigmoid or a threshold does, and an additive fit misses the bend.

        A mix of the causes picks it up. So a driver that adds little must still add it beside a curve of that sum.
        """
        alone, losses = Regression(fit.regressors, fit.response), fit.losses()
        features = [term for term in fit.chosen if term < self.count]
        suspects = [term for term in features if losses[term].squares < SUSPECT * alone.gain(term).squares]
        for term in sorted(suspects, key=lambda term: losses[term].squares / alone.gain(term).squares):
            others = [other for other in fit.chosen if other != term]
            if len(others) < 2:
                continue
            fit.restart(others)
            bend = term_of(self.design, Variable(fit.response - fit.residuals(), "ordered"))
            terms = [*(fit.regressors.terms[other] for other in [term, *others]), bend]
            bent = Regression(Regressors(self.design, terms), fit.response).restart(range(1, len(terms)))
            bent.effects[0] = fit.effects[term]
            if bent.gain(0).log_p > self.log_level:
                roles[term].note = ECHO
            else:
                fit.add(term)

    @cached_property
    def _lines(self) -> Floats:
        zeros = np.zeros(self.design.n, np.float32)
        return np.stack([term.columns[0] if term.steps else zeros for term in self.terms[: self.count]])

    def _with_joint_effect(self, fit: Regression, testable: list[int]) -> tuple[Regression, list[int]]:
        """Adds the strongest product of two features as a further term, if it is strong."""
        lines, residuals = self._lines[testable], fit.residuals().astype(np.float32)
        squares = np.square(lines)
        gains = np.triu(((lines * residuals) @ lines.T) ** 2 / (squares @ squares.T).clip(min=1e-30), 1)
        gains *= self.related[np.ix_(testable, testable)] < 0.9  # the product of near-duplicates is a parabola
        pair = [testable[place] for place in np.unravel_index(gains.argmax(), gains.shape)]
        if gains.max() < STRONG * fit.total:
            return fit, []
        product: Term = normalised(self.design, self._lines[pair].prod(axis=0, dtype=float)[None] * self.design.n, (1,))
        wider = Regression(Regressors(self.design, [*self.terms, product]), fit.response).restart(fit.chosen)
        wider.effects = wider.regressors.design_effects(residuals)
        if wider.gain(len(self.terms)).log_p > self.log_level - np.log(self.count):
            return fit, []
        wider.add(len(self.terms))
        wider.backward(self.log_level)
        return wider, pair

    def _drop_stand_ins(self, fit: Regression, roles: list[_Role]) -> None:
        """A feature that adds something only where a driver is missing merely stands in for it."""
        shares = {term: self.known[term].mean() for term in fit.chosen if term < self.count}
        for gappy in [term for term, share in shares.items() if FEWEST_KNOWN / self.design.n <= share < 0.98]:
            if gappy not in fit.chosen:
                continue
            complete = Regression(fit.regressors, fit.response, self.known[gappy]).restart(fit.chosen)
            complete.effects, whole = fit.effects, fit.losses()
            for term, gain in complete.losses().items():
                faded = gain.squares < STAND_IN_FADED * self.known[gappy].mean() * whole[term].squares
                if term not in (gappy, len(self.terms)) and gain.log_p > self.log_level and faded:
                    roles[term].explained_by, roles[term].note = (gappy,), STAND_IN
                    fit.restart([other for other in fit.chosen if other != term])

    def _weigh_rivals(self, fit: Regression, roles: list[_Role], testable: list[int]) -> None:
        """Where either of two features makes the other idle, the data cannot choose. The better fit is the driver."""
        losses = fit.losses()
        for driver in [term for term in fit.chosen if term < self.count]:
            rivals = [other for other in testable if other not in fit.chosen and self.related[driver, other] > RIVAL]
            # A rival can take over only as much of the driver's gain as it shares with it.
            needed = 1 + 8 * self.log_level * fit.unexplained / fit.dof * fit.effects[driver] / max(
                losses[driver].squares, 1e-9
            )
            if not (rivals := [other for other in rivals if self.related[driver, other] ** 2 > needed - 0.2]):
                continue
            rest = [term for term in fit.chosen if term != driver]
            fit.restart(rest)
            gains = {term: fit.gain(term) for term in [driver, *rivals]}
            tied = [driver]
            for rival in (rival for rival in rivals if gains[rival].log_p < self.log_level):
                if fit.trial(rival).gain(driver).log_p > self.log_level:
                    tied.append(rival)
            fit.add(best := max(tied, key=lambda term: gains[term].squares))
            roles[best].tied_with = tuple(term for term in tied if term != best)
            for term in roles[best].tied_with:
                roles[term].tied_with = roles[term].explained_by = (best,)

    def _changing_spread(self, fit: Regression, candidates: list[int]) -> list[int]:
        if not candidates:
            return []
        spread = fit.of(Scores(self.design, np.abs(fit.residuals())[None]).line[0])
        strong = [term for term in candidates if spread.gain(term).squares > STRONG * spread.total]
        if strong:
            spread.effects = spread.regressors.design_effects(spread.response)
            spread.forward(strong, self.log_level)
        return spread.chosen[len(fit.chosen) :]

    def _explain(self, fit: Regression, roles: list[_Role], drivers: list[int], used: list[int]) -> None:
        """A feature's link is the sum of its links through each driver. Name those that carry most of it."""
        regressors, chosen = fit.regressors, [term for term in fit.chosen if term < self.count]
        weights = fit.weights()
        pulls = {term: weights[regressors.places[term]] @ regressors.gram_rows(term) for term in chosen}
        for index in (index for index in used if not roles[index].driver and not roles[index].explained_by):
            place = regressors.places[index]
            link = np.linalg.solve(regressors.own_gram(index), fit.sums[place])
            whole = max(link @ fit.sums[place], 1e-12)
            carried = sorted(((link @ pulls[term][place] / whole, term) for term in chosen), reverse=True)
            named = [term for share, term in carried[:MOST_EXPLAINING] if share > max(0.1, carried[0][0] / 3)]
            # A link that lies in the score's spread passes through no mean.
            named = named or [term for term in drivers if self.related[index, term] > FAMILY / 2][:1]
            roles[index].explained_by, roles[index].note = tuple(named), roles[index].note or ("" if named else WEAK)

    def unticked_drivers(self, fit: Regression) -> Iterator[tuple[str, float, float]]:
        strong = [
            term for term in range(self.count, len(self.terms)) if fit.gain(term).squares > STRONG * fit.total > 0
        ]
        if strong:
            fit.effects = fit.regressors.design_effects(fit.residuals())
        for term in strong:
            gain = fit.gain(term)
            if gain.squares > STRONG * fit.total and gain.log_p < self.log_level - np.log(len(self.unticked)):
                yield self.unticked[term - self.count], gain.squares / fit.total, np.exp(gain.log_p)


def as_public(table: pd.DataFrame) -> pd.DataFrame:
    lists = ("explained_by", "tied_with", "acts_with")
    return table.assign(**{name: [", ".join(map(str, names)) for names in table[name]] for name in lists})

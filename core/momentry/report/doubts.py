"""What is doubtful about an estimate, in sentences that end with what to do.

docs/warnings.md lists the codes. None advises fewer components outright: a component that adds
nothing may as well be the search's fault as the model's.
"""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from momentry.data.samples.observations import Observations
from momentry.data.samples.sample import Sample
from momentry.estimate.inference import extremes
from momentry.estimate.inference.goodness import Test
from momentry.estimate.outcome import BY_ROWS, Estimate
from momentry.estimate.overlap import classes_of
from momentry.estimate.reductions import label
from momentry.model.distribution import Distribution, class_shares
from momentry.model.domains import Probabilities
from momentry.model.entries import number_names
from momentry.model.family import Family
from momentry.model.labels import Levels
from momentry.model.parameters import Values
from momentry.model.regression import Regression, covariates_in, is_one_choice
from momentry.model.smoothness import EDGE_ORDERS
from momentry.reading.ragged import Ragged
from momentry.reading.table import Table, column_name
from momentry.report.statuses import REASONS
from momentry.wording import listed

#: Another maximum within this much log-likelihood is a near tie.
_NEAR_TIE = 2.0
#: It is the same maximum if no parameter differs by this share of its error from a single row.
_SAME_PLACE = 3e-3
#: A search in several columns resolves groups down to this share of a column's deviation. That is
#: set against the narrowest quarter of its distinct values, if it has at least so many.
_RESOLVED, _LEAST_DISTINCT = 1e-5, 20
#: Standard errors from differences are reported as doubtful if two steps differ by this share.
_DERIVATIVE_TOLERANCE = 0.01
#: The winner of a ranking is said to fit poorly below this p-value.
POOR_WINNER = 0.01
#: Any other fit is poor below this one.
POOR_FIT = 1e-4
#: From so many rows on, a test sees a distribution function that is off by a hundredth.
_MANY_ROWS = 10_000
#: A sentence about a rival shows at most so many of its parameters.
_MOST_SHOWN = 12

_SIZES = (
    "The data may not support so many groups, or the search may have missed one; compare sizes "
    "with `select`."
)
_BY_MOMENTS = " With refine=False, the moment estimate has them."


class FitWarning(str):
    """A sentence about a fit, with a code for programs to test.

    Attributes
    ----------
    code : str
        It stays the same in later releases, where the wording may not.
    """

    code: str

    def __new__(cls, code: str, text: str) -> Self:
        warning = super().__new__(cls, text)
        warning.code = code
        return warning

    def __reduce__(self) -> tuple[type[Self], tuple[str, str]]:
        return type(self), (self.code, str(self))


Warnings = Iterator[FitWarning]


def idle_truncation_note(family: Family) -> str:
    """For a window that holds every value of the family."""
    support = family.support[0]
    least, note = support.ends[0], "The truncation leaves nothing out"
    if not (np.isfinite(least) and support.has_atoms and support.on_atom(np.array(least))):
        return f"{note}, as {family.brief} has no values beyond it, so the fit is that without it."
    advice = f"a low end above {least:g}"
    if support.is_whole:
        advice = f"truncated=({least + 1:g}, None) (--truncated {least + 1:g}:)"
    lowest = "zeros" if least == 0 else f"values of {least:g}"
    return f"{note}, as it includes its ends. If {lowest} could not be seen, give {advice}."


def about_input(estimate: Estimate) -> Warnings:
    yield from (FitWarning("input", note) for note in estimate.notes)
    shown = estimate.shown
    if isinstance(shown, Observations) and shown.truncates_nothing(estimate.family):
        yield FitWarning("input", idle_truncation_note(estimate.family))
    levels = {
        column_name(estimate.columns, axis): support.levels
        for axis, support in enumerate(estimate.family.support)
    } | {repr(own.name): Levels(own.labels or ()) for own in covariates_in(estimate.family)}
    if alike := [
        (name, pair) for name, own in levels.items() if (pair := own and own.look_alikes())
    ]:
        name, (first, second) = alike[0]
        yield FitWarning(
            "input",
            f"In column {name}, {first!r} and {second!r} were taken "
            f"as different labels{', and other columns have such pairs' * (len(alike) > 1)}. If "
            "they mean the same, spell them alike.",
        )
    if estimate.fractional and not estimate.design:
        yield FitWarning(
            "fractional_weights",
            "The weights are not whole numbers. The estimate does not depend on their scale, but "
            f"standard errors and tests take them as counts, of {estimate.n:.6g} observations in "
            "all. If they are a survey's, give them as sampling_weights= (--sampling-weights).",
        )
    design = estimate.design
    if design and design.effective_size < min(estimate.df + 2, design.respondents / 2):
        yield FitWarning(
            "dominant_weights",
            f"A few rows hold nearly all the weight: the {design.respondents:,} count as about "
            f"{design.effective_size:.2g}, too few for the errors and intervals to mean much. "
            "Check the sampling weights, or trim the largest.",
        )


def about_choice(estimate: Estimate) -> Warnings:
    if estimate.is_cut_short:
        yield FitWarning("largest_k", REASONS["largest_k"])


def within_part(warning: FitWarning, part: Estimate) -> FitWarning:
    """Said of the whole, about one block of its columns."""
    return FitWarning(
        warning.code, f"In {label(part.columns)}: {warning}" if part.columns else warning
    )


def about_estimate(estimate: Estimate, profiled: bool) -> Warnings:
    """All that follows from the estimate's own flaws, and whether it is ``profiled`` unasked."""
    found = [
        *_components(estimate),
        *(list(_separation(estimate)) or _boundary(estimate, profiled)),
        *_empty_levels(estimate, profiled),
    ]
    if estimate.df < estimate.family.size - estimate.family.ties:
        size, rank = estimate.family.size - estimate.family.ties, estimate.df
        found.insert(
            0,
            FitWarning(
                "not_identifiable",
                f"{estimate.family.brief} is not identifiable: its {size} parameters act "
                f"through only {rank} "
                f"combination{'s' * (rank != 1)}, so other values fit exactly as well. Pin "
                f"{size - rank} of them; `momentry count` shows what is determined.",
            ),
        )
    explained = {warning.code for warning in found} - {"small_class", "boundary"}
    if not estimate.flaws.converged and not explained:
        found.append(
            FitWarning(
                "not_converged",
                "The likelihood was still rising slowly when the search ended, as it does along a "
                "nearly flat ridge. The parameters are poorly determined; gather more data, or "
                "pin some.",
            )
        )
    yield from found
    yield from _errors(estimate, bool(explained) or not estimate.flaws.converged)
    yield from _method(estimate)
    if not explained:
        yield from _ties(estimate)


def _place(estimate: Estimate, i: int) -> tuple[str, str]:
    """About how many rows a component holds, and where."""
    member, sample = Distribution(estimate.family, estimate.params), estimate.sample
    if sample and sample.covariates and sample.points:
        masses = classes_of(member, sample)[i] * sample.points.frequencies + 1e-300
        weight = masses.sum() / sample.points.count
        mean = np.average(sample.points.values, axis=0, weights=masses)
    else:
        weight, part = member.components[i]
        mean = part.family.spread(part.params)[0]
        if not part.family.has_spread and isinstance(shown := estimate.shown, Table):
            masses = class_shares(member, shown.values)[:, i] * shown.frequencies + 1e-300
            mean = np.average(shown.values, axis=0, weights=masses)
    where = ", ".join(f"{x:.6g}" for x in mean[:4]) + ", …" * (len(mean) > 4)
    if estimate.fractional or not estimate.n:
        return f"{weight:.2%} of the rows", where
    rows = f"{weight * estimate.n:.3g}"
    return f"about {rows} row{'s' * (rows != '1')}", where


def _collapse(estimate: Estimate, i: int) -> str:
    dim = estimate.family.dim
    if len(estimate.family.components) == dim == 1:
        return (
            "The density has collapsed onto one value, where the likelihood can grow without "
            "limit, so the parameters and the log-likelihood mean little. Pin a parameter, give "
            "tied values an atom of their own, or give rounded ones as bins."
        )
    rows, where = _place(estimate, i)
    cause = (
        "where the likelihood can grow without limit"
        if dim == 1
        else f"too few or too flat for a covariance in {dim} dimensions"
    )
    return (
        f"Component {i + 1} has collapsed onto {rows} at {where}, {cause}, so its width and "
        "the log-likelihood mean little. Share the components' spread, give those values an "
        "atom of their own, or compare sizes with `select`."
    )


def _components(estimate: Estimate) -> Warnings:
    flaws = estimate.flaws
    if flaws.redundant:
        names = listed([str(i + 1) for i in flaws.redundant])
        subject = f"Components {names} are" if len(flaws.redundant) > 1 else f"Component {names} is"
        yield FitWarning(
            "redundant_component",
            f"{subject} redundant: with no weight, or a repeat of another. {_SIZES}",
        )
    for i in flaws.collapsed:
        yield FitWarning("collapsed_component", _collapse(estimate, i))
    for i in sorted(set(flaws.small) - {*flaws.collapsed, *flaws.redundant}):
        rows, where = _place(estimate, i)
        place = "" if estimate.family.takes_labels else f", at {where}"
        yield FitWarning(
            "small_class",
            f"Component {i + 1} is a class of only {rows}{place}: it may isolate outliers, "
            "and its standard errors are rough. Check those rows, and see `alternatives` for a "
            "more balanced maximum.",
        )
    if flaws.indistinct:
        first, second = (i + 1 for i in flaws.indistinct)
        yield FitWarning(
            "indistinct_components",
            f"The radius of identifiability is within the estimation error: components {first} and "
            f"{second} differ by little more than chance. {_SIZES}",
        )


def _in_place_of_errors(estimate: Estimate, profiled: bool) -> str:
    """What there is for parameters on the boundary."""
    if estimate.resamples is not None:
        return "their intervals come from the resamples, and are rough"
    if estimate.method not in BY_ROWS or estimate.sample is None:
        return "pin them, or use a simpler family"
    if profiled:
        return "their intervals come from the profile likelihood, as far as it can be followed"
    return "their intervals are nan until `intervals(method='profile')` asks for them"


def _separation(estimate: Estimate) -> Warnings:
    family, limits = estimate.family, estimate.flaws.limits
    slopes = family.covariate_of if isinstance(family, Regression) else {}
    if names := list(dict.fromkeys(repr(slopes[name]) for name in slopes if name in limits)):
        lost = [name for name in family.names if np.isnan(estimate.stderr[name]).any()]
        subject = "covariates {} separate" if len(names) > 1 else "covariate {} separates"
        yield FitWarning(
            "separation",
            f"The {subject.format(listed(names))} some rows perfectly from the others, as when a "
            "label's counts are all 0 or its times all censored. The likelihood keeps rising as "
            "coefficients run to infinity, so the search merely stopped at these values of "
            f"{listed(list(map(repr, lost)))}. Merge such labels, or leave the covariate out.",
        )


def _boundary(estimate: Estimate, profiled: bool) -> Warnings:
    family, flaws = estimate.family, estimate.flaws
    # A weight of 0 has been named already, as a redundant component.
    weights = (
        {name for s in family.simplexes for name in (*s.free, s.rest)} if flaws.redundant else set()
    )
    if limits := {
        name: flaws.limits[name]
        # `_empty_levels` names the labels that have no probability.
        for name in (*family.names, *(() if family.takes_labels else number_names(family)))
        if name in flaws.limits.keys() - weights
    }:
        ends = {end: [name for name in limits if limits[name] == end] for end in limits.values()}
        moves = [
            f"{listed(names)} tend{'s' * (len(names) == 1)} to "
            f"{format(end, 'g').replace('inf', 'infinity')}"
            for end, names in ends.items()
        ]
        known = next(
            filter(None, (family.limit(name) for name, end in limits.items() if np.isinf(end))),
            None,
        )
        yield FitWarning(
            "boundary",
            f"The fit is on the boundary of the domain{f', at {known}' if known else ''}: no point "
            f"inside fits better than the limit in which {', and '.join(moves)}. Standard errors "
            f"do not apply to these; {_in_place_of_errors(estimate, profiled)}.",
        )


def _empty_levels(estimate: Estimate, profiled: bool) -> Warnings:
    family, found = estimate.family.unlinked, []
    if family is not estimate.family and is_one_choice(family):
        return
    for c, component in enumerate(family.components if family.takes_labels else (), start=1):
        for axis, factor in enumerate(component.part.family.factors):
            if (levels := factor.family.support[0].levels) and factor.family.size:
                (shares,) = factor.within(component.part).values(estimate.params).values()
                found += [(c, axis, levels.labels[i]) for i in np.flatnonzero(shares == 0)]
    if found:
        c, axis, level = found[0]
        place = f" in column {column_name(estimate.columns, axis)}" * (family.dim > 1)
        place += f" of class {c}" * (len(family.components) > 1)
        others = (
            f", and so are {len(found) - 1:,} more"
            if len(found) > 2
            else ", and so is one more" * (len(found) - 1)
        )
        yield FitWarning(
            "boundary",
            f"The probability of {level!r}{place} is estimated as 0{others}. Standard errors do "
            "not apply on that boundary, and those of the others take it as known; "
            f"{_in_place_of_errors(estimate, profiled)}. Merging rare labels may help.",
        )


def _has_moment_estimate(family: Family) -> bool:
    return (family.underlying[0] if family.underlying else family).has_moments


def _is_lost(estimate: Estimate, name: str) -> bool:
    """Whether an entry has no error, other than a probability of 0 or 1."""
    lost = np.isnan(estimate.stderr[name])
    if isinstance(estimate.family.domains.get(name), Probabilities):
        lost &= estimate.params[name] % 1 > 0
    return bool(lost.any())


def _irregular_end(estimate: Estimate, order: float) -> FitWarning:
    cause = (
        f"An end of the support moves with {listed(estimate.flaws.edges)}, and the density goes as "
        f"distance^{round(order - 1, 2) + 0:g} there"
    )
    errors = "Standard errors do not apply to these, nor does a bootstrap; use the intervals."
    if estimate.family is not estimate.family.unlinked:
        errors = "With covariates, the standard errors and the intervals are then only rough."
    if estimate.method == "spacings":
        return FitWarning(
            "spacings",
            f"{cause}. The likelihood has no maximum short of that end meeting a row, so this is "
            f"the maximum of the product of spacings, and AIC and BIC are rough. {errors}",
        )
    place = "on a row" if order < EDGE_ORDERS[1] else "at a local maximum that is not regular"
    return FitWarning("support_edge", f"{cause}, so the estimate has it {place}. {errors}")


def _errors(estimate: Estimate, explained: bool) -> Warnings:
    """Why standard errors are missing or doubtful, unless that is ``explained`` already."""
    flaws = estimate.flaws
    if flaws.end_order is not None:
        yield _irregular_end(estimate, flaws.end_order)
    elif flaws.censored_at_end:
        yield FitWarning(
            "support_edge",
            f"An end of the support moves with {listed(flaws.edges)}, and the likelihood has no "
            "maximum short of that end meeting some rows. So those were taken as censored there, "
            "AIC and BIC are rough, and these parameters have no standard errors.",
        )
    elif estimate.method == "spacings":
        yield FitWarning(
            "spacings",
            "No maximum of the likelihood was found short of the density piling up at an end of "
            "the support, so this is the maximum of the product of spacings, and AIC and BIC are "
            "rough. If the values are rounded, say so.",
        )
    elif flaws.edges:
        yield FitWarning(
            "support_edge",
            f"The support ends at {listed(flaws.edges)}, so the usual standard errors do not "
            f"apply, nor does a bootstrap.{_BY_MOMENTS * _has_moment_estimate(estimate.family)}",
        )
    if estimate.n is None:
        yield FitWarning(
            "no_sample_size", "Without the sample size there are no standard errors. Give n."
        )
    elif not explained and not estimate.stderr.costly:
        named = {name.partition("[")[0] for name in (*flaws.edges, *flaws.limits)}
        lost = [
            n
            for n, error in estimate.stderr.items()
            if n not in named
            and (error != error if isinstance(error, float) else _is_lost(estimate, n))
        ]
        if lost:
            yield FitWarning(
                "no_standard_error",
                f"There is no standard error for {listed(lost)}: near the estimate the fit is too "
                "flat, or not curved as a smooth maximum is. Use a bootstrap or profile intervals.",
            )
    if estimate.resamples is None and flaws.classes_assumed:
        yield FitWarning(
            "classes_assumed",
            "The standard errors take each row's class as known, so they are too small where "
            "components overlap. Use a bootstrap.",
        )
    if (
        estimate.resamples is None
        and flaws.derivative_error > _DERIVATIVE_TOLERANCE
        and not explained
    ):
        yield FitWarning(
            "inexact_derivatives",
            "The density had to be differenced numerically, and the standard errors change by "
            f"{flaws.derivative_error:.0%} with the step. Use a bootstrap, or write the density "
            "with numpy and scipy.special, whose derivatives are exact.",
        )


def _method(estimate: Estimate) -> Warnings:
    flaws = estimate.flaws
    if flaws.no_density and estimate.method == "likelihood":
        yield FitWarning(
            "no_density",
            "The likelihood was still rising where the search had to stop: further on, inverting "
            f"the generating function of {estimate.family} does not settle at some rows. So this "
            "is not the maximum. Give the family a logpdf.",
        )
    elif flaws.no_density:
        family = estimate.family
        why = (
            "inverting its generating function does not settle at some of these rows"
            if "logpdf" in family.offers
            else "none can be derived from its generator"
        )
        yield FitWarning(
            "no_density",
            f"{family} has no formula for its density, and {why}. So this is an estimate from "
            "moments, whose intervals can be too short, above all in a mixture. Give the family a "
            "logpdf, or use a bootstrap.",
        )
    if flaws.impossible_rows:
        yield FitWarning(
            "impossible_rows",
            "No member was found that gives every row a positive density, so this is an estimate "
            "from moments. Check the data against the family's support.",
        )
    if flaws.unsolvable is not None:
        yield FitWarning(
            "no_moment_solution",
            "The moment equations have no admissible "
            f"solution{'' if flaws.unsolvable else ' that was found'}. "
            "These are the nearest valid parameters, in the optimally weighted distance. Refine by "
            "likelihood where that is possible, or try another family.",
        )
    if (error := flaws.summary_error) is not None:
        size = (
            f"by about {error:.2g}"
            if np.isfinite(error)
            else "as they rest on a sample of the rows"
        )
        yield FitWarning(
            "summary_only",
            f"The estimate and its log-likelihood come from a summary of the data, and may be off "
            f"{size}. For exact values, fit the rows in memory, or from a file.",
        )


def _is_itself(estimate: Estimate, rival: Values) -> bool:
    """With large frequencies, lanes at one maximum rest some log-likelihood apart."""
    family, best = estimate.family, estimate.family.canonical(estimate.params)
    if estimate.stderr.costly:
        weights = (c.weight(rival) - c.weight(best) for c in family.components)
        return bool(max(map(abs, weights)) < _SAME_PLACE / 10)
    gaps = np.abs(family.pack(rival) - family.pack(best))
    for_one_row = np.nan_to_num(family.pack(estimate.stderr)) * np.sqrt(estimate.n or 0)
    return estimate.method == "likelihood" and bool((gaps <= _SAME_PLACE * for_one_row).all())


def _ties(estimate: Estimate) -> Warnings:
    family, effect = estimate.family, estimate.design.effect if estimate.design else 1
    for rival in estimate.rivals[:1]:
        if rival.converged and -rival.value < _NEAR_TIE * effect:
            own = family.canonical(rival.state)
            if _is_itself(estimate, own):
                return
            scalars = [f"{name} = {value:.4g}" for name, value in own.items() if not np.ndim(value)]
            values = ", ".join(scalars[:_MOST_SHOWN]) + ", …" * (
                len(own) > min(len(scalars), _MOST_SHOWN)
            )
            equivalent = " or its equivalent" * (estimate.log_likelihood is None)
            by_likelihood = estimate.method == "likelihood"
            yield FitWarning(
                "near_tie",
                f"Another solution fits almost as well (within {max(0, -rival.value):.2g} in "
                f"log-likelihood{equivalent}): {values}. The "
                "data barely choose between them; report both, from "
                f"`{'alternatives' if by_likelihood else 'moment_solutions'}`, or gather more "
                "data.",
            )


def unresolved(estimate: Estimate) -> Warnings:
    """For a search in several columns: rows so far off that the others look like one point."""
    searched = estimate.is_winner or len(estimate.family.components) > 1
    if not (searched and estimate.family.dim > 1 and isinstance(estimate.shown, Table)):
        return
    for axis, column in enumerate(estimate.shown.values.T):
        if len(x := np.unique(column[np.isfinite(column)])) < _LEAST_DISTINCT:
            continue
        width, span = (x[len(x) // 4 :] - x[: -(len(x) // 4)]).min(), x[-1] - x[0]
        sd = (
            estimate.sample.sd[axis]
            if estimate.sample and not estimate.sample.incomplete
            else span * np.std(x / span)
        )
        if width < _RESOLVED * sd:
            yield FitWarning(
                "unresolved",
                f"In column {column_name(estimate.columns, axis)}, a quarter of the values lie "
                f"within {width:.2g} of each other, while the standard deviation is {sd:.2g}. The "
                "search may miss groups so narrow, or take them for collapsed. Look for outliers "
                "and codes for missing values, or fit distant groups apart.",
            )
            return


def about_rows(estimate: Estimate, data: Sample) -> Warnings:
    """Rows that dominate the moments or, failing those, lie far outside the fit."""
    if data.points is None or not data.has_values:
        return
    mixture = estimate.method == "likelihood" and len(estimate.family.components) > 1
    matters = estimate.family.has_moments and not mixture
    yield from (list(_dominant_rows(data)) if matters else []) or _outlying_rows(estimate, data)


def _dominant_rows(data: Sample) -> Warnings:
    points = data.points
    assert points
    for axis in range(points.dim):
        column = points.project(slice(axis, axis + 1)).distinct() if points.dim > 1 else points
        mean, sd = data.mean[axis : axis + 1], data.sd[axis : axis + 1]
        (few,), (share,) = extremes.dominance(Ragged.single(column), mean, sd)
        if share:
            where = f" in column {column_name(data.columns, axis)}" if points.dim > 1 else ""
            yield FitWarning(
                "dominant_rows",
                f"A few rows dominate the moments{where}: the {few:.0f} most extreme of "
                f"{points.count:,.0f}, reaching {column.x[np.abs(column.x - mean).argmax()]:.6g}, "
                f"make {share:.0%} of the variance. Check them for errors; if "
                "they are real, the tails may be too heavy for this family.",
            )


def _outlying_rows(estimate: Estimate, data: Sample) -> Warnings:
    family, points = estimate.family, data.points
    assert points
    if family.dim > 1 or "cdf" not in family.offers or data.offset is not None:
        return
    if data.fractional and not data.is_survey:
        return
    theta, ends = family.pack(estimate.params)[None], points.x[None, [0, -1]]
    # A survey draws more often where its weights are light, and so reaches further there.
    count = points.count * max(1, *(points.respondents / points.frequencies)[[0, -1]])
    for value in ends[extremes.outliers(family, theta, ends, np.array([count]), data.sd)]:
        yield FitWarning(
            "outlier",
            f"The value {value:.6g} is an outlier, far outside the fitted distribution, and "
            "may dominate the fit. Check it, or try another family or one more component.",
        )


def poor_level(estimate: Estimate) -> float:
    """The p-value below which a fit is poor."""
    return POOR_WINNER if estimate.is_winner else POOR_FIT


def poor_fit(tests: Sequence[Test], estimate: Estimate) -> Warnings:
    for test in tests:
        if test.p_value < poor_level(estimate):
            evidence = f"fits these data poorly ({test.name} test, p = {test.p_value:.1g})."
            if (estimate.n or 0) >= _MANY_ROWS:
                evidence += " With so many rows, even a misfit too slight to matter would show."
            yield FitWarning(
                "poor_fit",
                f"Even this, the best candidate, {evidence} Look at the plot, and try other "
                "families or more components."
                if estimate.is_winner
                else f"The family {evidence} Look at the plot, and compare other families with "
                "`select`.",
            )


def ridge(reason: Exception) -> FitWarning:
    """For the scikit-learn estimator, which must give some fit to any rows."""
    return FitWarning(
        "ridge",
        f"The rows cannot give a covariance matrix ({reason}). So the classes are those of a "
        "spherical fit, reg_covar was added to each variance, and there are no standard errors. "
        "Use covariance_type='diag', or fewer columns.",
    )

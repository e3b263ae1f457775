"""For a family of exp(Y) or 1/Y: fit Y, where the tails are light and the moments are known."""

from dataclasses import replace

from momentry.data.samples.exact_rows import read_rows
from momentry.estimate.general.problem import Problem
from momentry.estimate.outcome import Estimate
from momentry.estimate.strategies.general import General
from momentry.estimate.strategies.strategy import Data, Estimator, Request, Strategy
from momentry.model.family import Family
from momentry.reading.source import Source


class ThroughTransform(Strategy):
    """The parameters are the same on both sides, so only the data and the likelihood change."""

    def suits(self, family: Family, data: Data) -> bool:
        return family.underlying is not None

    def estimate(self, family: Family, data: Data, request: Request, other: Estimator) -> Estimate:
        assert family.underlying
        base, transforms = family.underlying
        sample = (
            read_rows(data, family, lambda: 1) if isinstance(data, Source) else data.under(family)
        )
        if (changed := sample.transformed(transforms)) is None:
            return General().estimate(family, sample, request, other)
        inner, volume = changed
        if not (sample.sd > 0).all():
            # A refusal should quote the user's own values.
            Problem(family, sample).require_enough_data()
        found = other(base, inner, request)
        ordered = family.canonical(found.params)
        if (
            found.method == "likelihood"
            and (family.pack(ordered) != family.pack(found.params)).any()
        ):
            again = General().estimate(family, sample, replace(request, start=ordered), other)
            return replace(again, rivals=found.rivals)
        return replace(
            found,
            family=family,
            log_likelihood=None if found.log_likelihood is None else found.log_likelihood + volume,
            sample=found.sample and sample.detached(),
            shown=sample.shown(),
            columns=sample.columns,
            notes=sample.notes,
        )

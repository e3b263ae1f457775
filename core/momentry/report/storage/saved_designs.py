"""The design of a survey, as part of a fit's record."""

from momentry.estimate.inference.covariance import Deferred, Errors
from momentry.estimate.inference.design import Design, Sandwich
from momentry.report.storage.records import Record, floats, named_values, optional

_EFFECTS = ("weighting_effect", "effect", "irregular_effect")


def design_record(design: Design) -> Record:
    errors, naive, freedom = design.sandwich.value
    return {name: getattr(design, name) for name in ("respondents", *_EFFECTS)} | {
        "sandwich": errors._asdict(),
        "naive": naive._asdict(),
        "freedom": freedom,
        "expected": optional(Errors._asdict, design.expected.value),
    }


def read_design(record: Record, size: int) -> Design:
    """For a family with so many free numbers."""

    def errors(own: Record) -> Errors:
        correlations = optional(lambda rows: floats(rows).reshape(size, size), own["correlations"])
        return Errors(named_values(own["named"]), correlations)

    sandwich = Sandwich(
        errors(record["sandwich"]), errors(record["naive"]), named_values(record["freedom"])
    )
    return Design(
        respondents=int(record["respondents"]),
        sandwich=Deferred(sandwich),
        expected=Deferred(optional(errors, record["expected"])),
        **{name: float(record[name]) for name in _EFFECTS},
    )

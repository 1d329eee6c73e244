"""What the encoder of a study's model has to say of the outcome: leaks, and slips among labels."""

from typing import Any

from fastlvq._analysis.splitting.data import Data, encoder_of
from fastlvq._analysis.unwrap import unwrap
from fastlvq._input.encoder.estimator import TableEncoder
from fastlvq._input.encoder.findings import Finding
from fastlvq._input.encoder.labelled import labelled_findings
from fastlvq._input.encoder.reading import read_table


def own_encoder(model: Any) -> TableEncoder | None:
    """The one that reads the user's own table, and not what another step has made of it."""
    inner = unwrap(model)
    return encoder_of([*inner.steps, inner.model][0])


def outcome_findings(encoder: TableEncoder, data: Data) -> list[Finding]:
    cells = encoder._reader.read(read_table(data.X), None, quiet=True)
    return labelled_findings(encoder, cells[data.counted], data.outcome.take(data.counted))

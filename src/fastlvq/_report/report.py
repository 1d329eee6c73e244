"""``report``: gathers the sections of the page, and writes it."""

import os
from importlib.resources import files
from typing import Any

from fastlvq._analysis.readings import read
from fastlvq._analysis.splitting import messages
from fastlvq._analysis.text import FEWEST_ROWS
from fastlvq._analysis.unwrap import unwrap
from fastlvq._analysis.validation.panel import Panel
from fastlvq._analysis.validation.result import Study
from fastlvq._core.checks import check_count, check_switch
from fastlvq._input.encoder.findings import TableWarning
from fastlvq._io.model_file.archive import replacing
from fastlvq._report import cohort, findings, method
from fastlvq._report.disclosure import Disclosure


def report(
    study: Study,
    path: str | os.PathLike[str],
    *,
    title: str = "Validation of a prediction model",
    positive: Any = None,
    baseline: Any = None,
    panel: Panel | None = None,
    error_rate: float | None = 0.05,
    effects: int = 6,
    rows: bool = False,
) -> None:
    """Write a study as one HTML file, for a colleague who has no Python.

    The file holds a summary of the data, the validated figures, the markers and their effects, the
    prototypes, the map, the method and the versions. It needs no network, runs no script, and
    prints well. It appears whole or not at all. This needs the extra ``fastlvq[plot]``.

    Parameters
    ----------
    study : Study
        What :func:`study` or :func:`validate` returns.
    path : str or path
    title : str, optional
    positive : label, optional
        The class to detect, as for :meth:`Study.metrics`.
    baseline : estimator, pipeline or Study, optional
        Adds the comparison of :meth:`Study.compare`.
    panel : Panel, optional
        Adds its curve and its markers.
    error_rate : float or None, default=0.05
        For :meth:`Study.above_noise`, which takes up to 19 more fits. None leaves it out.
    effects : int, default=6
        How many columns' :func:`effects` are drawn. A study's bands take 20 fits on half of the
        rows. 0 leaves them out.
    rows : bool, default=False
        Whether the file may show individuals: a table of each row's prediction, each row's point
        in the pictures, and values, summaries and prototypes of fewer than five rows.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastlvq import GRLVQ, inspection
    >>> result = inspection.study(GRLVQ(), *load_iris(return_X_y=True, as_frame=True), cv=3)
    >>> report(result, "iris.html", title="Three irises")  # doctest: +SKIP
    """
    if not isinstance(study, Study):
        raise ValueError(
            f"report takes what inspection.study returns, not a {type(study).__name__}."
        )
    if not (panel is None or isinstance(panel, Panel)):
        raise ValueError(
            f"panel must be what inspection.panel returns, not a {type(panel).__name__}."
        )
    # These need the extra, and the pictures stand on the public modules.
    import jinja2

    from fastlvq._report.pictures import Painter

    check_count(effects, "effects", minimum=0)
    data = study._held.data
    check = Disclosure(data, 1 if check_switch(rows, "rows") else FEWEST_ROWS)
    shown, judge, painter = check.renamed(study), study._judge(positive), Painter(check)
    code, reading = getattr(judge, "positive", None), read(unwrap(study.model, data.names), data.X)
    positive = None if code is None else shown.classes.tolist()[code]
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: (files(__package__) / name).read_text("utf-8")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # The file comes first, so that a bad path costs no waiting. The study has warned of the table.
    with replacing(os.fsdecode(path)) as file, messages.once(muted=TableWarning):
        tested = error_rate is not None and study.importances is not None and not study.is_external
        noise = study.above_noise(error_rate) if tested else None  # type: ignore[arg-type]
        page = environment.get_template("report.html").render(
            title=title,
            positive=positive,
            fewest=check.fewest,
            label=check.label,
            cohort=cohort.describe(shown, check),
            notes=cohort.notes(study),
            shifts=study.shifts,
            shifted=cohort.shifts(study, check),
            headline=judge.headline,
            horizon=study.horizon,
            figures=findings.figures(shown, positive),
            classes=findings.classes(shown, positive),
            comparison=None if baseline is None else findings.comparison(study, baseline, check),
            noise=noise,
            markers=findings.markers(study, reading, noise, check),
            panel=None if panel is None else findings.panel(panel, check),
            prototypes=findings.prototypes(study, reading, check),
            curves=painter.curves(shown, positive),
            effects=painter.effects(study, judge.subject if code is not None else None, effects),
            panel_curve=None if panel is None else painter.panel_curve(panel),
            map=painter.map(study),
            method=method.describe(study, reading, check),
            versions=method.versions(),
            rows=study._row_table().cells(None) if rows else None,
        )
        file.write(page.encode("utf-8", "replace"))

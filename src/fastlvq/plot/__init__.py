"""Pictures of models and studies, on matplotlib.

Each function draws on ``ax``, or else on a new figure, and returns the axes. Colours stay apart
for colour-blind readers, and names are shown as typed, never read as mathematics.
"""

try:
    import matplotlib  # noqa: F401
except ImportError as error:
    raise ImportError(
        'fastlvq.plot needs matplotlib. Install the extra: pip install "fastlvq[plot]"'
    ) from error

__all__: list[str] = []

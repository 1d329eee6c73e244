from fastlvq._checks import Array
from fastlvq._clustering.survey import Survey

def merge_heights(survey: Survey, rule: dict[str, float]) -> Array: ...

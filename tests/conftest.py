from hypothesis import HealthCheck, settings

# Seeded, and indifferent to a slow machine. --hypothesis-profile=thorough searches afresh.
settings.register_profile(
    "quick",
    max_examples=60,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.register_profile(
    "thorough", settings.get_profile("quick"), max_examples=3000, derandomize=False
)
settings.load_profile("quick")

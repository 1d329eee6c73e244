"""Strings, classified by their edit distances. It needs RapidFuzz: pip install rapidfuzz."""

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist
from sklearn.model_selection import cross_val_score

from fastlvq import KNN, CondensedNN, RelationalGLVQ

rng = np.random.default_rng(0)


def misspelt(word):
    letters = list(word)
    for _ in range(rng.integers(2, 7)):
        place = rng.integers(len(letters))
        letters[place : place + rng.integers(2)] = rng.choice(list("aeinorst"), rng.integers(2))
    return "".join(letters)


y = np.repeat(["classification", "clustering", "calibration", "quantisation"], 60)
words = np.array([misspelt(word) for word in y])
D = cdist(words, words, scorer=Levenshtein.distance)

for model in KNN(distance="precomputed"), CondensedNN(distance="precomputed"), RelationalGLVQ():
    print(f"{type(model).__name__:15}accuracy {cross_val_score(model, D, y).mean():.3f}")

model = RelationalGLVQ(n_exemplars=3).fit(D, y)
print("\nEach prototype, as a mixture of three samples")
for label, exemplars in zip(model.prototype_labels_, model.exemplars_, strict=True):
    print(f"  {label:16}{', '.join(words[exemplars])}")

new = ["klustring", "calibrashun"]
to_exemplars = cdist(new, words[model.exemplar_indices_], scorer=Levenshtein.distance)
print(f"\nFrom {to_exemplars.shape[1]} edit distances each")
for word, label in zip(new, model.predict(to_exemplars), strict=True):
    print(f"  {word:16}{label}")

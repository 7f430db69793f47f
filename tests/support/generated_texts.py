"""Short texts whose words indicate their class."""

import numpy as np

FILLER_WORDS = ["please", "help", "my", "the", "account", "today", "again", "with", "need", "about"]


def generate_texts(y, seed=0):
    """Return an object array with a text for each class index in `y`. Class 2 has words such as t2x0."""
    rng = np.random.default_rng(seed)
    word_lists = (
        [*(f"t{label}x{index}" for index in rng.integers(4, size=3)), *rng.choice(FILLER_WORDS, 6)]
        for label in y
    )
    return np.array([" ".join(rng.permutation(words)) for words in word_lists], object)

"""The two baseline filters. They require the true labels, which only a sweep supplies."""

import numpy as np

from noisesweep import Detector, Table, Verdict


class Oracle(Detector):
    """Exactly the wrong labels, with the true labels as suggestions: the upper bound of cleaning."""

    needs = ("clean_labels",)
    reads_text = True  # It ignores the attributes, so the text need not be embedded.

    def judge(self, table: Table, rng: np.random.Generator) -> Verdict:
        is_wrong = table.y != table.inputs["clean_labels"]
        return Verdict(is_wrong, is_wrong.astype(float), table.inputs["clean_labels"])


class RandomFilter(Detector):
    """As many random rows as have wrong labels: the uninformed baseline."""

    needs = ("wrong_count",)
    reads_text = True  # It ignores the attributes, so the text need not be embedded.

    def judge(self, table: Table, rng: np.random.Generator) -> Verdict:
        return Verdict(rng.permutation(len(table)) < table.inputs["wrong_count"])

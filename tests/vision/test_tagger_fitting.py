"""Labels that allow several values."""

import numpy as np

from fgkg.vision.tagger.fitting import Cases, fit_head
from fgkg.vision.tagger.model import Head
from fgkg.vision.tagger.questions import Example, Labels

VALUES = ["women", "men", "children"]


def test_a_shop_whose_labels_allow_two_values_does_not_come_to_stand_for_one():
    """Each value has an axis of its own, and the fourth axis is the second shop's look."""
    random, examples, allowed = np.random.default_rng(0), [], []
    for number in range(600):
        value, second_shop = number % 3, number >= 300
        vector = 0.1 * np.r_[np.eye(3)[value], 3 * second_shop] + random.normal(0, 0.02, 4)
        examples.append(Example(Labels(group=str(number)), vector.astype(np.float32)))
        allowed.append([1, 1, 0] if second_shop and value < 2 else np.eye(3)[value].tolist())
    # The sentences that a head starts from lean toward "men" for that look.
    weight = np.float32([[0, 0, 0, 0], [0, 0, 0, 1], [0, 0, 0, 0]])
    start = Head(VALUES, weight, np.zeros((1, 3), np.float32), [], None)

    head = fit_head("audience", start, Cases.of("audience", start, examples, allowed))

    def written(*vector):
        return head.written(head.probabilities(np.float32(vector)))

    assert [written(*0.1 * axis, 0.3) for axis in np.eye(3)] == VALUES
    assert written(0.05, 0.05, 0, 0.3) is None

import itertools
import random

import pytest

from fgkg.search.grounding import Pair, best_grounding, total_gain


def random_problem(seed):
    draw = random.Random(seed)
    objects, boxes = draw.randint(1, 5), draw.randint(0, 4)
    unaries = [
        {box: draw.uniform(-1, 2) for box in range(boxes) if draw.random() < 0.8} for _ in range(objects)
    ]
    pairs = [
        Pair(
            first,
            second,
            {
                (i, j): draw.uniform(0, 3)
                for i in unaries[first]
                for j in unaries[second]
                if i != j and draw.random() < 0.6
            },
        )
        for first, second in itertools.permutations(range(objects), 2)
        if draw.random() < 0.35
    ]
    return unaries, pairs


def is_distinct(boxes):
    used = [box for box in boxes if box is not None]
    return len(used) == len(set(used))


def test_map_inference_agrees_with_brute_force():
    for seed in range(400):
        unaries, pairs = random_problem(seed)
        everything = filter(is_distinct, itertools.product(*([None, *gains] for gains in unaries)))
        gain, boxes = best_grounding(unaries, pairs)
        assert gain == pytest.approx(max(total_gain(unaries, pairs, one) for one in everything)), seed
        assert is_distinct(boxes)
        assert total_gain(unaries, pairs, boxes) == pytest.approx(gain)


def test_a_relation_can_outweigh_the_best_box():
    unaries = [{0: 2.0, 1: 1.5}, {2: 1.0}]
    assert best_grounding(unaries, []) == (3.0, [0, 2])
    assert best_grounding(unaries, [Pair(0, 1, {(1, 2): 1.0})]) == (3.5, [1, 2])

"""How `stacks` shortens and folds what the pods answer."""

from training_operator.client.stacks import Rank, StackGroup, short_frames
from training_operator.client.views.stacks import _block, _names

TORCH = "/opt/conda/lib/python3.12/site-packages/torch"


def frames(directory):
    return short_frames(
        [
            "<frozen runpy>:88 in _run_code",
            f"{directory}/train.py:9 in main",
            f"{directory}/src/model.py:4 in forward",
            *(f"{TORCH}/nn/module.py:{line} in call" for line in range(1, 6)),
            "/usr/lib/python3.12/threading.py:355 in wait",
        ]
    )


def test_ranks_whose_code_lies_in_different_directories_are_equal():
    assert frames("/pods/a/code") == frames("/pods/b/code") == frames("")


def test_the_users_innermost_frame_is_marked_and_libraries_are_folded():
    group = StackGroup([Rank(None, "chief-0")], frames("/code"))
    assert [line for line, _ in _block(group, all_frames=False)] == [
        "chief-0 at src/model.py:4 in forward",
        "    <frozen runpy>:88 in _run_code",
        "    train.py:9 in main",
        "  > src/model.py:4 in forward",
        "    torch/nn/module.py:1 in call",
        "    ... 3 more frames",
        "    torch/nn/module.py:5 in call",
        "    threading.py:355 in wait",
    ]
    assert len(list(_block(group, all_frames=True))) == 1 + len(group.frames)


def test_replicas_are_named_as_ranges():
    replicas = ["launcher", *(f"worker-{index}" for index in (0, 0, 1, 2, 10))]
    assert _names(replicas) == "launcher, worker-0..2, worker-10"

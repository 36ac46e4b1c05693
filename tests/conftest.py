from pathlib import Path

import pytest
import torch
from hypothesis import settings
from support.commands import train
from support.corpora import make_folders
from support.tiny_space import make_folder

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("no GPU")


@pytest.fixture(scope="session")
def corpora():
    path = Path(__file__).parents[2] / "shared" / "data"
    if not path.is_dir():
        pytest.skip(f"the public corpora are not in {path}")
    return path


@pytest.fixture(scope="session")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("folders")
    make_folders(root)
    return root


@pytest.fixture(scope="session")
def trained(folders):
    """Adds `NAME_mle` and `NAME_gcn` to the folders `plain` and `pairs`."""
    for name in ("plain", "pairs"):
        train(
            folders,
            name,
            f"{name}_mle",
            "--max-update 120 --decoder-embed-dim 24 --decoder-hidden-size 40",
        )
        start = f"--finetune-from-model {name}_mle/checkpoint_best.pt"
        flags = f"--criterion gcn_cooperative {start} --disc-warmup 15 --max-update 20 --lr 0.001"
        train(folders, name, f"{name}_gcn", flags)
    return folders


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return make_folder(tmp_path_factory.mktemp("tiny"))

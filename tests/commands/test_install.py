import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from support.commands import BIN

CHECKOUT = Path(__file__).parents[2]


def python(code, **options):
    return subprocess.run([sys.executable, "-c", code], check=True, **options)


def test_the_hook_imports_nothing_for_other_programs(tmp_path):
    python(
        "import sys; assert '_fairseq_coopgan_hook' in sys.modules;"
        "assert not {'fairseq_coopgan', 'dataclasses', 'torch', 'hydra'} & set(sys.modules)",
        cwd=tmp_path,
    )


@pytest.mark.skipif(sys.version_info < (3, 11), reason="3.10 has no such check")
def test_other_packages_dataclasses_are_still_checked():
    import dataclasses

    from fairseq.dataclass.configs import CommonConfig

    with pytest.raises(ValueError, match="mutable default"):
        dataclasses.make_dataclass("Mine", [("common", CommonConfig, CommonConfig())])


def test_the_plugin_may_be_imported_first_and_leaves_transformers_alone(tmp_path):
    python(
        "import sys, argparse, fairseq_coopgan.plugin, fairseq.utils, fairseq.tasks;"
        "fairseq.utils.import_user_module(argparse.Namespace(user_dir='fairseq_coopgan'));"
        "assert fairseq.tasks.get_task('coopgan') and 'transformers' not in sys.modules",
        cwd=tmp_path,
    )


def test_a_wheel_ships_the_hook_and_every_module(tmp_path):
    copy = shutil.copytree(
        CHECKOUT, tmp_path / "copy", ignore=shutil.ignore_patterns(".*", "runs", "build")
    )
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", copy, "-w", tmp_path], check=True
    )
    names = set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist())
    modules = {str(path.relative_to(CHECKOUT)) for path in CHECKOUT.glob("fairseq_coopgan/**/*.py")}
    assert {"fairseq_coopgan.pth", "_fairseq_coopgan_hook.py", *modules} <= names


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"CXX": "no-such-compiler"}, "C++ compiler"),
        ({"PYTHON": "false"}, "Python 3.10, 3.11 or 3.12"),
    ],
)
def test_install_names_what_is_missing_at_once(tmp_path, setting, message):
    for name in (
        "scripts/install.sh",
        "scripts/requirements.txt",
        "setup.py",
        "fairseq_coopgan/compat/hook.py",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / name, tmp_path / name)
    environment = {**os.environ, "PYTHON": sys.executable, **setting}
    result = subprocess.run(
        [tmp_path / "scripts/install.sh"], env=environment, capture_output=True, text=True
    )
    assert result.returncode == 1 and message in result.stderr and not (tmp_path / ".venv").exists()


def test_the_demo_shows_what_d_and_gcn_add(tmp_path):
    out = subprocess.run(
        [BIN / "coopgan", "demo"], cwd=tmp_path, check=True, capture_output=True, text=True
    ).stdout
    rows = [
        line.rsplit(maxsplit=5) for line in out.splitlines() if line.endswith("%") and ", " in line
    ]
    grammatical = {row[0]: float(row[1][:-1]) for row in rows}
    assert (
        grammatical["MLE, MCTS with the trained D"]
        > grammatical["MLE, MCTS with a constant D"] + 10
    )
    assert grammatical["GCN, sampled"] > grammatical["MLE, sampled"] + 10

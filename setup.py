"""Package metadata, and the build step that ships the start-up hook."""

from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py

HOOK = "_fairseq_coopgan_hook"


class BuildWithHook(build_py):
    """Puts the hook and its .pth file at the top of site-packages, also when editable."""

    def run(self) -> None:
        super().run()
        install = self.get_finalized_command("install")
        top = Path(install.install_lib if self.editable_mode else self.build_lib)
        top.mkdir(parents=True, exist_ok=True)
        self.copy_file("fairseq_coopgan/compat/hook.py", str(top / f"{HOOK}.py"))
        (top / "fairseq_coopgan.pth").write_text(f"import {HOOK}\n")


setup(
    name="fairseq_coopgan",
    version="0.3.0",
    description="Empirical JSD training, cooperative networks and MCTS decoding for fairseq",
    long_description=Path("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    python_requires=">=3.10",
    packages=find_packages(include=["fairseq_coopgan*"]),
    package_data={"fairseq_coopgan": ["py.typed"]},
    install_requires=[
        "fairseq>=0.12.2,<0.13",
        "torch>=2.5",
        "matplotlib",
        "numba>=0.60",
        "numpy",
        "regex",
        "rouge-score",
        "sacrebleu>=2.3",
        "scipy",
        "sentencepiece",
        "tqdm",
    ],
    extras_require={
        "bench": ["fast-bleu", "transformers>=5.20,<6"],
        "hf": ["transformers>=5.20,<6"],
        "recipes": ["pooch", "pyarrow", "transformers>=5.20,<6"],
        "test": ["pytest", "pytest-xdist", "hypothesis", "nltk", "ruff", "mypy"],
    },
    entry_points={"console_scripts": ["coopgan = fairseq_coopgan.cli.main:main"]},
    cmdclass={"build_py": BuildWithHook},
)

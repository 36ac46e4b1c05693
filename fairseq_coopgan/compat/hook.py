"""The start-up hook. setup.py installs a copy of this file, and a .pth file that imports it.

fairseq's commands import fairseq before they read `--user-dir`, and on Python 3.11 that import
fails, so the first patches cannot wait for the plugin. Every Python process of the environment
runs this file: it imports nothing, and sleeps until `fairseq` or `hydra` is asked for.
"""

import sys


class CoopganFinder:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> object:
        if name not in ("fairseq", "hydra"):
            return None
        from fairseq_coopgan.compat.startup import before_import

        return before_import(name)


sys.meta_path.insert(0, CoopganFinder)  # type: ignore[arg-type]

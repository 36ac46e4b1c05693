"""Files of every format version stay readable. Those under tests/formats are never rewritten."""

import json
import re
import shutil
from pathlib import Path

import pytest
from support.commands import U, generate, refusal, train

import fairseq_coopgan

VERSIONS = sorted((Path(__file__).parents[1] / "formats").iterdir())
USES = {
    "version1": ("--search mcts --max-len-b 5", "--criterion gcn_cooperative"),
    "version2": ("--search rerank --num-samples 1", "--criterion coldgan"),
}


@pytest.mark.parametrize("saved", VERSIONS, ids=lambda path: path.name)
def test_a_saved_run_scores_decodes_and_resumes(saved, tmp_path):
    run = shutil.copytree(saved, tmp_path / "run")
    expected = json.loads((run / "expected.json").read_text())
    loaded = fairseq_coopgan.load(run / "checkpoint_last.pt", device="cpu")
    for by in ("generator", "discriminator"):
        found = loaded.score(expected["text"], expected.get("source"), by)
        assert found == pytest.approx(expected[by], rel=1e-4)
    search, criterion = USES[saved.name]
    assert len(generate(run, "bin", "checkpoint_last.pt", search)) == 1
    result = train(run, "bin", ".", f"{criterion} --max-update 5")
    assert re.search(r"Loaded checkpoint .* @ [34] updates", result.out)


def test_a_later_format_is_refused(tmp_path):
    run = shutil.copytree(VERSIONS[0], tmp_path / "run")
    manifest = run / "bin" / "coopgan.json"
    manifest.write_text(json.dumps({**json.loads(manifest.read_text()), "format": 99}))
    assert "upgrade" in refusal(f"fairseq-generate bin {U} --path checkpoint_last.pt", run)

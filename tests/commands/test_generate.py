import math
import re
import shutil

import pytest
from support.commands import U, attempt, generate, refusal, run, train, write

import fairseq_coopgan
from fairseq_coopgan.data import grammar

PLAIN, PAIRS = ("plain", "plain_gcn/checkpoint_last.pt"), ("pairs", "pairs_gcn/checkpoint_last.pt")
SEARCHES = ["sample", "beam", "mcts", "smc", "das", "rerank"]


def test_exactly_the_samples_asked_for_from_a_moved_run_without_its_data(trained, tmp_path):
    (tmp_path / "bin").mkdir()
    for name in ("dict.txt", "coopgan.json"):
        shutil.copy(trained / "plain" / name, tmp_path / "bin")
    shutil.copy(trained / PLAIN[1], tmp_path / "moved.pt")
    here = generate(trained, *PLAIN, "--num-samples 1003 --seed 4")
    assert len(here) == 1003 and len(set(here)) > 990
    assert (
        generate(tmp_path, "bin", "moved.pt", "--num-samples 1003 --seed 4 --batch-size 100")
        == here
    )
    loaded = fairseq_coopgan.load(tmp_path / "moved.pt")
    assert loaded.generate(num_samples=1003, seed=4) == here
    assert not set(loaded.generate(num_samples=20, seed=5)) & set(here[:20])


def test_shards_together_are_the_whole(trained, tmp_path):
    for rank in (0, 1):
        shard = f"--distributed-world-size 2 --distributed-rank {rank} --output-file {tmp_path}/o"
        run(f"fairseq-generate plain {U} --path {PLAIN[1]} --num-samples 11 {shard}", trained)
    joined = (tmp_path / "o.0").read_text() + (tmp_path / "o.1").read_text()
    assert joined.splitlines() == generate(trained, *PLAIN, "--num-samples 11")


@pytest.mark.parametrize("search", SEARCHES)
def test_each_prompt_of_a_batch_is_continued(trained, tmp_path, search):
    prompts = ["", "every", "the old pilots near the baker"]
    flags = (
        f"--search {search} --input {write(tmp_path / 'p', prompts)} --buffer-size 3 --batch-size 3"
    )
    lines = generate(trained, *PLAIN, flags, command="fairseq-interactive")
    assert all(
        line.startswith(p) and len(line) > len(p) for p, line in zip(prompts, lines, strict=True)
    )
    assert fairseq_coopgan.load(trained / PLAIN[1]).generate(prompts, search=search) == lines


@pytest.mark.parametrize("search", SEARCHES)
def test_outputs_are_in_input_order_whatever_the_batch(trained, tmp_path, search):
    words = " ".join(grammar.sentences(4, seed=9)).split()
    sources = [" ".join(words[:count]) for count in (30, 1, 0, 12)]
    files = f"--train text.txt ends.txt --test {write(tmp_path / 's', sources)}"
    run(f"coopgan prepare {files} --like pairs --out {tmp_path}/bin", trained)
    lines = generate(trained, tmp_path / "bin", PAIRS[1], f"--search {search}")
    loaded = fairseq_coopgan.load(trained / PAIRS[1])
    assert len(lines) == 4 and lines == loaded.generate(sources, search=search)
    if search in ("beam", "mcts", "das"):
        assert lines == [loaded.generate(source, search=search)[0] for source in sources]
    flags = f"--search {search} --input {tmp_path}/s --buffer-size 3 --batch-size 2"
    assert generate(trained, *PAIRS, flags, command="fairseq-interactive") == lines


def test_usual_lines_are_printed_with_true_log_probabilities(trained):
    result = run(f"fairseq-generate pairs {U} --path {PAIRS[1]} --search mcts --nbest 2", trained)
    assert [len(result.column(letter)) for letter in "STHDP"] == [20, 20, 40, 40, 40]
    bits = sum(map(float, result.column("P")[0].split()))
    loaded = fairseq_coopgan.load(trained / PAIRS[1])
    [log_p] = loaded.score(result.column("D")[0], sources=result.column("S")[0])
    assert bits * math.log(2) == pytest.approx(log_p, abs=0.02)  # less the banned symbols' mass


@pytest.mark.parametrize("by", ["generator", "discriminator"])
def test_a_line_scores_the_same_in_any_batch(trained, by):
    a, b = sorted(grammar.sentences(2, seed=3), key=len)
    loaded = fairseq_coopgan.load(trained / PLAIN[1])
    first, other, third = loaded.score([a, b, a], by=by)
    assert first == pytest.approx(third) == pytest.approx(loaded.score(a, by=by)[0]) != other


def test_validate_and_eval_lm_agree_at_any_batch_size(trained):
    flags = f"plain {U} --path {PLAIN[1]} --log-format json --batch-size"
    [stats] = run(f"fairseq-validate {flags} 7", trained).stats("valid")[-1:]
    assert 0 <= stats["disc_accuracy"] <= 1
    for size in (1, 3):
        out = run(f"fairseq-eval-lm {flags} {size} --gen-subset valid", trained).out
        assert float(re.search(r"Loss \(base 2\): ([\d.]+)", out)[1]) == pytest.approx(
            stats["loss"], abs=1e-3
        )


@pytest.mark.parametrize("search", SEARCHES)
def test_length_limits_and_prefixes_are_honoured(trained, search):
    lines = generate(
        trained, *PLAIN, f"--search {search} --min-len 5 --max-len-b 5 --prefix-size 2"
    )
    references = (trained / "plain/references/test.txt").read_text().splitlines()
    assert [line.split()[:2] for line in lines] == [line.split()[:2] for line in references]
    assert {len(line.split()) for line in lines} == {5}


def test_temperature_and_nucleus_are_honoured(trained):
    loaded = fairseq_coopgan.load(trained / PLAIN[1])
    greedy = loaded.generate(search="mcts", mcts_top_k=1)
    for options in ({"temperature": 1e-4}, {"sampling_topk": 1}, {"sampling_topp": 1e-3}):
        assert loaded.generate(num_samples=3, **options) == greedy * 3


def test_a_function_can_guide_the_search(trained):
    def guide(texts):
        return [0.9 if "every" in text.split() else 0.1 for text in texts]

    loaded = fairseq_coopgan.load(trained / "plain_mle/checkpoint_best.pt")
    shares = [
        sum("every" in text for text in loaded.generate(num_samples=30, mcts_c_puct=0.5, **options))
        for options in ({"guide": guide}, {"search": "mcts", "disc_constant": True})
    ]
    assert shares[0] > shares[1] + 10
    with pytest.raises(fairseq_coopgan.UserError, match="from 0 to 1"):
        loaded.generate(guide=lambda texts: [2] * len(texts))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--search mcts --path plain_mle/checkpoint_best.pt", "--gcn-freeze-generator"),
        (
            "--search mcts --no-repeat-ngram-size 2 --beam 3",
            "--beam, --no-repeat-ngram-size cannot",
        ),
        ("--mcts-rounds 5", "--mcts-rounds cannot be used with --search sample"),
        ("--search mcts --mcts-rounds 100000 --max-len-b 900", "is past"),
        ("--prefix-size 5 --max-len-b 5", "leaves no room"),
        ("--num-samples 0", "--num-samples"),
        (f"--path {PAIRS[1]}", "with a source"),
        ("--path text.txt", "text.txt is"),
        ("--path nowhere.pt", "nowhere.pt: no such checkpoint"),
        ("--output-file plain", "not a plain file"),
    ],
)
def test_mistakes_end_in_one_line(trained, flags, message):
    assert message in refusal(f"fairseq-generate plain {U} --path {PLAIN[1]} {flags}", trained)


def test_the_wrong_direction_is_refused(trained):
    command = f"fairseq-generate pairs {U} --path {PAIRS[1]} -s tgt -t src"
    assert "add -s src -t tgt" in refusal(command, trained)


def test_a_failed_run_keeps_the_earlier_output(trained, tmp_path):
    earlier = write(tmp_path / "o", ["earlier"])
    (tmp_path / "in").write_bytes(b"the\n" * 5000 + b"\xff\n")
    flags = f"--input {tmp_path}/in --output-file {earlier} --buffer-size 500 --batch-size 500"
    result = attempt(f"fairseq-interactive plain {U} --path {PLAIN[1]} {flags}", trained)
    assert result.status and result.column("H") and earlier.read_text() == "earlier\n"


def test_unsegmented_chinese_trains_and_prints_without_spaces(tmp_path):
    write(
        tmp_path / "t",
        [f"{a}在{b}上睡觉。" for a in "猫狗鸟" for b in ("窗台", "沙发", "屋顶")] * 2,
    )
    run("coopgan prepare --train t --tokenizer char --out bin", tmp_path)
    train(tmp_path, "bin", "mle", "--max-update 30 --save-interval 99")
    lines = generate(tmp_path, "bin", "mle/checkpoint_last.pt", "--num-samples 20")
    assert any(line.endswith("上睡觉。") for line in lines) and not any(
        " " in line for line in lines
    )

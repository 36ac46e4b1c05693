"""`--arch coopgan_hf`, against transformers itself."""

import shutil

import numpy as np
import pytest
import torch
import transformers
from support.building import build
from support.checkpoints import changed, weights
from support.commands import U, generate, refusal, run, train, training, write

import fairseq_coopgan
from fairseq_coopgan.data import grammar
from fairseq_coopgan.models.access import evaluating

GCN = "--arch coopgan_hf --criterion gcn_cooperative --disc-warmup 1 --max-update 3 --valid-rows 6"
SOURCES = grammar.sentences(3, seed=5)


def original(name, is_seq2seq=True):
    kind = transformers.AutoModelForSeq2SeqLM if is_seq2seq else transformers.AutoModelForCausalLM
    return kind.from_pretrained(name), transformers.AutoTokenizer.from_pretrained(name)


@pytest.mark.parametrize("name", ["google-t5/t5-small", "distilbert/distilgpt2"])
@torch.no_grad()
def test_a_pretrained_model_gives_transformers_own_logits(tmp_path, name):
    is_t5 = "t5" in name
    sources = [
        "translate English to German: The house is small.",
        "translate English to German: Hi",
    ]
    targets = ["Das Haus ist klein.", "Hallo"]
    files = " ".join(
        map(str, [write(tmp_path / "x", sources), write(tmp_path / "y", targets)][not is_t5 :])
    )
    run(
        (
            f"coopgan prepare --train {files} --valid {files} --test {files} "
            f"--tokenizer hf:{name} --out bin"
        ),
        tmp_path,
    )
    built = build(tmp_path / "bin", f"--arch coopgan_hf --hf-model {name}", is_shaken=False)
    model, tokenizer = original(name, is_t5)
    if is_t5:
        expected = model(
            **tokenizer(sources[0], text_target=targets[0], return_tensors="pt")
        ).logits[0]
    else:
        expected = model(**tokenizer(tokenizer.eos_token + targets[0], return_tensors="pt")).logits[
            0
        ]
    sample, network = built.batch([0, 1]), built.model.network
    with evaluating(built.model):
        torch.testing.assert_close(
            built.model(**sample["net_input"])[0][0], expected, atol=1e-3, rtol=1e-4
        )
        stepper = network.stepper(
            network.encode(sample["net_input"]["src_tokens"] if is_t5 else None)
        )
        step = stepper.start(np.array([0]))
        for token, logits in zip(sample["target"][0].numpy(), expected, strict=True):
            torch.testing.assert_close(step.scores[0], logits, atol=1e-3, rtol=1e-4)
            step = stepper.extend(step.nodes, token[None])


@pytest.mark.parametrize("name", ["t5", "gated_t5", "bart", "gpt2"])
def test_train_decode_offline_and_export(folders, tmp_path, name):
    is_seq2seq = name != "gpt2"
    data, copy = folders / ("hub_pairs" if is_seq2seq else "hub_plain"), tmp_path / "model"
    shutil.copytree(folders / name, copy)
    flags = f"--arch coopgan_hf --hf-model {copy} --max-update 40 --hf-checkpoint-activations"
    train(tmp_path, data, "mle", flags)
    shutil.rmtree(copy)
    flags = (
        f"{GCN} --finetune-from-model mle/checkpoint_last.pt --gcn-proposal mcts --mcts-rounds 4"
    )
    [valid] = train(tmp_path, data, "gcn", flags).stats("valid")[-1:]
    assert ("rougeL" if is_seq2seq else "bleu4") in valid
    checkpoint, count = (
        tmp_path / "gcn/checkpoint_last.pt",
        "" if is_seq2seq else "--num-samples 20",
    )
    assert len(generate(tmp_path, data, checkpoint, f"--search mcts --max-len-b 9 {count}")) == 20

    run(f"coopgan export {checkpoint} --out out", tmp_path)
    loaded, (model, tokenizer) = (
        fairseq_coopgan.load(checkpoint),
        original(tmp_path / "out", is_seq2seq),
    )
    text = "has lost her keys ."
    given = tokenizer(SOURCES[0], text_target=text, return_tensors="pt")
    if not is_seq2seq:
        given = dict.fromkeys(
            ["input_ids", "labels"], tokenizer(f"</s> {text}", return_tensors="pt").input_ids
        )
    [log_p] = loaded.score(text, SOURCES[0] if is_seq2seq else None)
    assert log_p == pytest.approx(-6 * model(**given).loss.item(), abs=1e-4)
    if is_seq2seq:
        greedy = model.generate(
            **tokenizer(SOURCES, padding=True, return_tensors="pt"), max_new_tokens=9
        )
        expected = tokenizer.batch_decode(greedy, skip_special_tokens=True)
        assert loaded.generate(SOURCES, sampling_topk=1, max_len_b=9, min_len=0) == expected


@torch.no_grad()
def test_beam_search_on_nodes_equals_fairseqs_on_full_passes(folders):
    from fairseq.dataclass.configs import GenerationConfig
    from fairseq.sequence_generator import SequenceGenerator

    built = build(folders / "hub_pairs", f"--arch coopgan_hf --hf-model {folders}/t5")
    sample, model = built.batch([0, 1, 2]), built.model.float().eval()
    generator = built.task.search_generator([model], built.task.cfg, GenerationConfig(max_len_b=6))

    class Uncached(torch.nn.Module):
        get_normalized_probs = model.get_normalized_probs

        def forward(self, tokens):
            return model(source.expand(len(tokens), -1), tokens.masked_fill(tokens == 0, 1))

    for source, found in zip(
        sample["net_input"]["src_tokens"], generator.generate([model], sample), strict=True
    ):
        plain = SequenceGenerator([Uncached()], built.task.dictionary, beam_size=5, max_len_b=6)
        [expected] = plain.generate([], {"net_input": {"src_tokens": source[None]}})
        assert [h["tokens"].tolist() for h in found] == [h["tokens"].tolist() for h in expected]


@pytest.mark.parametrize("kind", ["lstm --disc-dim 8", "hf:{root}/bart"])
def test_d_can_be_another_network(folders, tmp_path, kind):
    flags = f"{GCN} --hf-model {folders}/t5 --disc-arch {kind.format(root=folders)} --disc-lr 1e-6"
    train(folders, "hub_pairs", tmp_path, flags)
    assert (
        len(
            generate(
                folders, "hub_pairs", tmp_path / "checkpoint_last.pt", "--search mcts --max-len-b 3"
            )
        )
        == 20
    )
    found = weights(tmp_path)
    if "bart" in kind:
        expected = original(folders / "bart")[0].model.shared.weight
        torch.testing.assert_close(found["discriminator.body.model.model.shared.weight"], expected)
    else:
        assert found["discriminator.head.weight"].shape == (1, 8)


def test_validation_can_choose_by_rouge_and_keep_the_starting_model(trained, tmp_path):
    flags = "--finetune-from-model pairs_mle/checkpoint_best.pt --best-checkpoint-metric rougeL"
    [valid] = train(trained, "pairs", tmp_path, f"{flags} --lr 3 --max-update 5").stats("valid")
    assert valid["merit"] == valid["rougeL"] < valid["best_merit"] and "bleu" in valid
    assert not changed(weights(trained / "pairs_mle", "best"), weights(tmp_path, "best"))


def test_validation_scores_against_the_raw_references(tmp_path):
    write(tmp_path / "x", ["a b"] * 40)
    write(tmp_path / "y", [f"one two three rare{i}" for i in range(40)])
    run("coopgan prepare --train x y --valid x y --test x y --min-count 2 --out bin", tmp_path)
    flags = (
        "--best-checkpoint-metric rouge1 --max-update 30 --save-interval 99 --validate-interval 99"
    )
    assert train(tmp_path, "bin", "run", flags).stats("valid")[-1]["rouge1"] == 75
    assert generate(tmp_path, "bin", "run/checkpoint_last.pt")[0] == "one two three <unk>"


@pytest.mark.parametrize(
    ("data", "model", "message"),
    [
        ("pairs", "t5", "--tokenizer hf:"),
        ("hub_pairs", "gpt2", "no encoder"),
        ("hub_pairs", "plain", "cannot load"),
    ],
)
def test_a_model_that_does_not_suit_the_data_is_refused(folders, tmp_path, data, model, message):
    flags = f"--arch coopgan_hf --hf-model {folders / model}"
    assert message in refusal(training(data, tmp_path, flags, U), folders)

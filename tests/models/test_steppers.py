"""What every architecture must pass, as generator and as discriminator."""

import functools

import numpy as np
import pytest
import torch
from support.building import ARCHITECTURES, build_architecture
from support.plain_search import PlainSearch
from support.tables import TableStepper, sequences

from fairseq_coopgan.decoding.mcts import mcts
from fairseq_coopgan.decoding.noise import keys_for, uniforms
from fairseq_coopgan.decoding.rounds import MctsSettings
from fairseq_coopgan.models import ancestors
from fairseq_coopgan.models.access import evaluating, generator_of
from fairseq_coopgan.models.attention import TransformerCache


class Subject:
    """A model on sources of three lengths, with full forward passes that see one row alone."""

    def __init__(self, built, device="cpu"):
        self.task, self.model, self.device = built.task, built.model.to(device).eval(), device
        self.eos, self.pad = self.task.dictionary.eos(), self.task.dictionary.pad()
        self.source = None
        if self.task.has_source:
            self.source = built.batch([0, 1, 2, 3, 4, 5, 6])["net_input"]["src_tokens"].to(device)
            assert (self.source == self.pad).any()
        self.inputs = 1 if self.source is None else len(self.source)
        self.logits, self.log_odds = functools.cache(self._logits), functools.cache(self._log_odds)

    def steppers(self):
        if not hasattr(self.model.discriminator, "stepper"):  # LeakGAN's judges whole texts
            return self.model.network.stepper(None), TableStepper(self.log_odds)
        generator, discriminator = generator_of(self.model), self.model.discriminator
        return (
            generator.stepper(generator.encode(self.source)),
            discriminator.stepper(discriminator.body.encode(self.source)),
        )

    def _own_source(self, index):
        return (
            None
            if self.source is None
            else self.source[index][self.source[index] != self.pad][None]
        )

    def _logits(self, index, prefix):
        previous, source = (
            torch.tensor([[self.eos, *prefix]], device=self.device),
            self._own_source(index),
        )
        if source is None:
            out = self.model(previous)
        else:
            lengths = torch.tensor([source.numel()])
            out = self.model(src_tokens=source, src_lengths=lengths, prev_output_tokens=previous)
        if getattr(self.model.decoder, "adaptive_softmax", None):
            return self.model.get_normalized_probs(out, log_probs=True)[0, -1]
        return out[0][0, -1]

    def _log_odds(self, index, prefix):
        if not prefix:
            return torch.tensor(0.0, dtype=torch.double)
        discriminator, tokens = self.model.discriminator, torch.tensor([prefix], device=self.device)
        encoded = discriminator.body.encode(self._own_source(index))
        return discriminator(encoded, tokens, tokens != self.pad)[0, -1].cpu()


@pytest.fixture(scope="module", params=ARCHITECTURES)
def built(request, folders):
    return build_architecture(folders, request.param)


@pytest.fixture(params=["cpu", "cpu:gathering", pytest.param("cuda", marks=pytest.mark.cuda)])
def subject(request, built, monkeypatch):
    device, _, as_on_a_gpu = request.param.partition(":")
    if as_on_a_gpu:
        monkeypatch.setattr(ancestors, "IN_PLACE_TYPES", ())
    with evaluating(built.model):
        yield Subject(built, device)


@pytest.mark.parametrize("role", [0, 1], ids=["generator", "discriminator"])
def test_stepping_equals_the_full_pass_on_a_random_tree(subject, role):
    stepper, full = subject.steppers()[role], (subject.logits, subject.log_odds)[role]
    rng, inputs = np.random.default_rng(0), np.arange(subject.inputs)
    step, made = stepper.start(inputs), [(int(i), ()) for i in inputs]
    tree = {}
    for _ in range(14):
        # T5's layer norm and fairseq's softmax compute in float32.
        expected = torch.stack([full(*node) for node in made])
        torch.testing.assert_close(step.scores, expected, atol=2e-5, rtol=1e-5)
        tree.update(zip(step.nodes.tolist(), made, strict=True))
        if len(step.nodes) > 2 and tree[step.nodes[-1]][1]:  # a leaf, whose storage is then reused
            stepper.release(step.nodes[-1:])
            del tree[step.nodes[-1]]
        deepest = max(tree, key=lambda node: len(tree[node][1]))
        parents = np.array([deepest, *rng.choice(list(tree), rng.integers(1, 6))])
        tokens = rng.integers(4, 40, len(parents))
        made = [(tree[p][0], (*tree[p][1], int(t))) for p, t in zip(parents, tokens, strict=True)]
        step = stepper.extend(parents, tokens)


@pytest.mark.parametrize("chained", [0, 7, 1024])
def test_a_start_after_prompts_equals_the_full_pass(subject, chained, monkeypatch):
    monkeypatch.setattr(TransformerCache, "chained_nodes", chained)
    prompts, network = [(5, 6), (), (7, 8, 9, 10, 11, 12)], generator_of(subject.model)
    stepper = network.stepper(network.encode(subject.source), [np.array(p, int) for p in prompts])
    first = stepper.start(np.arange(3))
    for step, more in ((first, ()), (stepper.extend(first.nodes, np.full(3, 9)), (9,))):
        expected = [subject.logits(i, prompt + more) for i, prompt in enumerate(prompts)]
        torch.testing.assert_close(step.scores, torch.stack(expected), atol=2e-5, rtol=1e-5)


@pytest.mark.parametrize(
    "settings", [MctsSettings(8, 1.0, 4), MctsSettings(5, 3.0, 3, sample=True)]
)
def test_mcts_equals_the_plain_search_at_any_batch_size(subject, settings):
    rules = subject.task.rules(np.full(subject.inputs, 4))
    inputs = np.array([0, 2, 2, 6, 1]) % subject.inputs
    noise = uniforms(keys_for(1, np.arange(5)), rules.width)
    expected = [
        PlainSearch(subject.logits, subject.log_odds, rules, int(i), settings).run(u)[0]
        for i, u in zip(inputs, noise, strict=True)
    ]
    for size in (1, 2, 5):
        parts = [slice(start, start + size) for start in range(0, 5, size)]
        found = [mcts(*subject.steppers(), rules, inputs[p], noise[p], settings) for p in parts]
        assert [row for part in found for row in sequences(part.tokens, subject.pad)] == expected


def test_every_parameter_gets_a_gradient(built):
    """Otherwise `pytorch_ddp` stops."""
    model = built.model.cpu().train()
    model.discriminator.updates += 1000
    built.criterion(model, built.batch(range(8)))[0].backward()
    assert [name for name, p in model.named_parameters() if p.grad is None] == []
    assert all(module.training for module in model.modules())  # case 22

"""Real criterions on a space of twelve texts, where every expectation is a finite sum."""

import torch

from fairseq_coopgan.cli.main import main
from fairseq_coopgan.models.discriminator import is_discriminators
from support.building import LSTM, build, gradient
from support.commands import write

EOS, WORDS = 2, (3, 4, 5)  # <unk>, a and b
TEXTS = [(a, EOS) for a in WORDS] + [(a, b, EOS) for a in WORDS for b in WORDS]


def make_folder(root):
    text = write(root / "t", ["a", "a b", "b a", "b"] * 4)
    assert main(["prepare", "--train", str(text), "--out", f"{root}/bin"]) == 0
    return root / "bin"


class Generator:
    def __init__(self, built):
        self.built, self.model = built, built.model

    def step_log_p(self, text):
        """The log-probabilities at each of the text's two free steps, by token id."""
        logits = self.model.eval()(torch.tensor([[EOS, text[0]]]))[0][0]
        return [
            dict(zip(range(k, 6), logits[i, k:].log_softmax(0), strict=True))
            for i, k in enumerate((3, 2))
        ]

    def token_log_p(self, text):
        return torch.stack([step[t] for step, t in zip(self.step_log_p(text), text, strict=False)])

    def log_p(self):
        return torch.stack([self.token_log_p(text).sum() for text in TEXTS])

    def gradient_of(self, loss, of_discriminator=False):
        self.model.zero_grad()
        loss.backward()
        return gradient(
            p for p in self.model.parameters() if is_discriminators(p) == of_discriminator
        )


class Space(Generator):
    """With a discriminator."""

    def __init__(self, folder, flags):
        super().__init__(build(folder, f"--arch coopgan_lstm {LSTM} --disc-warmup 0 {flags}"))
        self.discriminator = self.model.discriminator
        with torch.no_grad():
            head = self.discriminator.head  # made to have opinions, of both kinds
            head.bias -= self.log_odds(per_term=True).mean()
            scale = 2 / self.log_odds().std()
            head.weight *= scale
            head.bias *= scale

    @torch.no_grad()
    def prefix_log_odds(self, text):
        tokens = torch.tensor([text])
        return self.discriminator.eval()(None, tokens, tokens > 0)[0]

    def log_odds(self, per_term=False):
        found = [self.prefix_log_odds(text) for text in TEXTS]
        return torch.stack([row[-1] / (len(row) if per_term else 1) for row in found])

    def criterion_gradient(self, of_discriminator=False):
        loss, size, self.log = self.built.criterion(self.model.train(), self.built.batch(range(8)))
        return self.gradient_of(loss / size, of_discriminator)

    def error(self, objective):
        """Of the criterion's gradient, relative to that of ascending `objective`."""
        expected = self.gradient_of(-objective)
        assert expected.norm() > 1e-4
        return ((self.criterion_gradient() - expected).norm() / expected.norm()).item()

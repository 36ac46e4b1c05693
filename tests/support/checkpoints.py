import fairseq  # noqa: F401  (allows the types that its checkpoints hold)
import torch


def read(folder, name="last"):
    return torch.load(folder / f"checkpoint_{name}.pt")


def weights(folder, name="last"):
    return read(folder, name)["model"]


def changed(before, after):
    """The names in `before` whose tensors differ in `after`."""
    return [name for name, tensor in before.items() if not torch.equal(tensor, after[name])]

"""Data and trained models for the benchmarks, made by the user's commands and kept in `runs`."""

import json
import random
from pathlib import Path
from typing import Any

import fairseq_coopgan
from benchmarks.timing import PLUGIN, command
from fairseq_coopgan.data import grammar
from fairseq_coopgan.data.text import read_lines, write_lines

CORPORA = {
    "coco": "coco_leakgan/standin_train.words.txt.xz",
    "news": "emnlp2017_news/valid.txt.xz",
    "news_test": "emnlp2017_news/test.txt.xz",
    "oracle": "oracle/real_data_len20.txt.xz",
}
FROZEN = "--criterion gcn_cooperative --gcn-freeze-generator"
WORDS = 5000


class Fixtures:
    def __init__(self, data: Path | None, runs: Path, device: str, bf16: bool) -> None:
        self.data, self.runs = data and data.resolve(), runs.resolve()
        self.data_name, self.device, self.bf16 = "corpora" if data else "stand-in", device, bf16
        self.folder = self.runs / f"benchmark-{self.data_name}"
        self.folder.mkdir(parents=True, exist_ok=True)

    def lines(self, name: str) -> list[str]:
        """The stand-in is the built-in grammar, with numbered words to fill the vocabulary."""
        if self.data:
            return read_lines(self.data / CORPORA[name])
        rng = random.Random(name)
        rows = [line.split() for line in grammar.sentences(10_000, seed=len(name))]
        rows = [(row * 3)[:20] for row in rows] if name == "oracle" else rows
        return [" ".join(f"{w}{int(rng.paretovariate(0.5)) % 52}" for w in row) for row in rows]

    def prepare(self, name: str, corpus: str, flags: str = "") -> str:
        if not (self.folder / name).exists():
            write_lines(self.folder / f"{corpus}.txt", self.lines(corpus))
            command(f"coopgan prepare --train {corpus}.txt --out {name} {flags}", self.folder)
        return name

    def training(self, data: str, name: str, flags: str) -> str:
        return (
            f"fairseq-train {data} {PLUGIN} --arch coopgan_lstm --optimizer coopgan_adam "
            "--lr 0.005 --batch-size 64 --disable-validation --no-epoch-checkpoints "
            f"--save-dir {name} {flags}"
        )

    def train(self, data: str, name: str, flags: str) -> Path:
        if not (self.folder / name / "done").exists():
            command(self.training(data, name, flags), self.folder)
            (self.folder / name / "done").touch()
        return self.folder / name / "checkpoint_last.pt"

    def with_discriminator(self, data: str, flags: str, updates: tuple[int, int]) -> Path:
        start = self.train(data, f"{data}_mle", f"{flags} --max-update {updates[0]}")
        flags += f" {FROZEN} --finetune-from-model {start} --max-update {updates[1]}"
        return self.train(data, f"{data}_disc", flags)

    def load(self, checkpoint: Path) -> Any:
        generator = fairseq_coopgan.load(checkpoint, device=self.device)
        if self.bf16:
            generator.model.bfloat16()
        return generator

    def coco_lstm(self) -> Path:
        return self.with_discriminator(self.prepare("coco", "coco"), "", (850, 400))

    def small_lstm(self) -> Path:
        """Width 32, on texts of 20 words from about 5,000."""
        flags = "--decoder-embed-dim 32 --decoder-hidden-size 32 --lr 0.01"
        return self.with_discriminator(self.prepare("oracle", "oracle"), flags, (600, 200))

    def distilgpt2(self) -> Path:
        name = "distilbert/distilgpt2"
        data = self.prepare("gpt2", "news", f"--tokenizer hf:{name} --max-length 32")
        flags = f"--arch coopgan_hf --hf-model {name} --batch-size 8 {FROZEN} --max-update 40"
        return self.train(data, "gpt2_disc", flags)

    def small_gpt2(self) -> Path:
        """Two layers of width 256."""
        if not (self.folder / "small_model").exists():
            self._save_small_gpt2(self.folder / "small_model")
        data = self.prepare("small", "news", "--tokenizer hf:small_model")
        flags = "--arch coopgan_hf --hf-model small_model --batch-size 32 --lr 0.001"
        return self.with_discriminator(data, flags, (300, 100))

    def _save_small_gpt2(self, folder: Path) -> None:
        import tokenizers as k
        import transformers as t

        backend = k.Tokenizer(k.models.WordLevel(unk_token="<unk>"))
        backend.pre_tokenizer = k.pre_tokenizers.WhitespaceSplit()
        trainer = k.trainers.WordLevelTrainer(vocab_size=WORDS, special_tokens=["</s>", "<unk>"])
        backend.train_from_iterator(self.lines("news"), trainer)
        specials = {"eos_token": "</s>", "unk_token": "<unk>"}
        t.PreTrainedTokenizerFast(tokenizer_object=backend, **specials).save_pretrained(folder)
        sizes = {"vocab_size": WORDS, "n_embd": 256, "n_layer": 2, "n_head": 4}
        t.GPT2LMHeadModel(t.GPT2Config(**sizes, bos_token_id=0, eos_token_id=0)).save_pretrained(
            folder
        )

    def questions(self) -> tuple[Path, Path]:
        """The data folder and checkpoint of recipes/squad_qg; without corpora, a brief stand-in."""
        if self.data:
            recipe, out = (
                Path(__file__).parents[2] / "recipes/squad_qg/run.sh",
                self.runs / "squad_qg",
            )
            if not (out / "seed1" / "disc.done").exists():
                command(f"{recipe} --data {self.data} --out {out} --only mle_searched", self.folder)
            return out / "bin", out / "seed1" / "disc" / "checkpoint_last.pt"
        name, lines = "google-t5/t5-small", grammar.sentences(5000)
        if not (self.folder / "t5").exists():
            rows = ({"x": " ".join(lines[i : i + 5]), "y": lines[i]} for i in range(0, 5000, 5))
            write_lines(self.folder / "t5.jsonl", map(json.dumps, rows))
            flags = f"--source {{x}} --target {{y}} --tokenizer hf:{name} --out t5"
            command(f"coopgan prepare --train t5.jsonl {flags}", self.folder)
        flags = f"--arch coopgan_hf --hf-model {name} --batch-size 8 --lr 0.0005"
        return self.folder / "t5", self.with_discriminator("t5", flags, (20, 20))

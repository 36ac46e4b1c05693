"""Small data folders and tiny random transformers models."""

import torch

from fairseq_coopgan.cli.main import main
from fairseq_coopgan.data import grammar
from support.commands import write


def make_folders(root):
    """`pairs` maps a sentence to its last five words."""
    lines = grammar.sentences(400)
    write(root / "text.txt", lines)
    write(root / "ends.txt", [" ".join(line.split()[-5:]) for line in lines])
    _make_hub_models(root, lines)
    for name, files in (("plain", ["text.txt"]), ("pairs", ["text.txt", "ends.txt"])):
        for prefix, tokenizer in (("", "word"), ("hub_", f"hf:{root}/t5")):
            paths = [str(root / file) for file in files]
            out = str(root / f"{prefix}{name}")
            assert main(["prepare", "--train", *paths, "--tokenizer", tokenizer, "--out", out]) == 0


def _make_hub_models(root, lines):
    import tokenizers
    import transformers as t

    words = ["<pad>", "</s>", "<unk>", *sorted({word for line in lines for word in line.split()})]
    backend = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({word: i for i, word in enumerate(words)}, "<unk>")
    )
    backend.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    backend.post_processor = tokenizers.processors.TemplateProcessing(
        "$A </s>", None, [("</s>", 1)]
    )
    tokenizer = t.PreTrainedTokenizerFast(
        tokenizer_object=backend, pad_token="<pad>", eos_token="</s>", unk_token="<unk>"
    )
    ids = {"vocab_size": len(words) + 3, "pad_token_id": 0, "eos_token_id": 1}
    t5 = {"d_model": 16, "d_kv": 6, "d_ff": 24, "num_layers": 2, "num_heads": 2, **ids}
    t5 |= {"decoder_start_token_id": 0, "relative_attention_num_buckets": 8}
    bart = {
        f"{side}_{name}": size
        for side in ("encoder", "decoder")
        for name, size in (("layers", 2), ("attention_heads", 2), ("ffn_dim", 24))
    }
    torch.manual_seed(0)
    gated = t.T5ForConditionalGeneration(
        t.T5Config(**t5, feed_forward_proj="gated-gelu", tie_word_embeddings=False)
    )
    gated.lm_head.weight = torch.nn.Parameter(torch.randn_like(gated.lm_head.weight) / 4)
    models = {
        "t5": t.T5ForConditionalGeneration(t.T5Config(**t5)),
        "gated_t5": gated,
        "bart": t.BartForConditionalGeneration(
            t.BartConfig(
                d_model=16, decoder_start_token_id=1, forced_eos_token_id=None, **bart, **ids
            )
        ),
        "gpt2": t.GPT2LMHeadModel(
            t.GPT2Config(n_embd=16, n_layer=2, n_head=2, bos_token_id=1, **ids)
        ),
    }
    for name, model in models.items():
        model.save_pretrained(root / name)
        tokenizer.save_pretrained(root / name)

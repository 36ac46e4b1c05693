"""Fetch a corpus of the recipes, and preprocess and split it as the papers did."""

import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path

from fairseq_coopgan.atomic import published
from fairseq_coopgan.errors import require

WITHOUT_SOURCE = ("oracle20", "oracle40", "poems", "coco", "obama", "news", "emnlp2017", "grammar")
WITH_SOURCE = ("squad", "cnndm")


def add_arguments(parser: ArgumentParser) -> None:
    add, origin = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    add("name", choices=WITHOUT_SOURCE + WITH_SOURCE)
    add("--out", type=Path, required=True, help="a new folder, for train.*, test.* and notes.json")
    origin("--data", type=Path, metavar="DIR", help="read the files here, and download nothing")
    origin("--generated", action="store_true", help="use small made-up files")
    origin("--mirror", metavar="URL", help="download from URL/HOST/PATH")
    add("--cache", type=Path, metavar="DIR", help="where downloads are kept (the user's cache)")
    add("--test-every", type=int, default=1, metavar="N", help="with a source: thin the test set")
    add("--tiny-t5", action="store_true", help="also write a tiny random model, to OUT/t5")


def run(args: Namespace) -> None:
    from fairseq_coopgan.corpora import conditional, generated, unconditional
    from fairseq_coopgan.corpora.files import Files

    require(not args.out.exists(), f"--out {args.out} exists; name a new folder")
    require(args.test_every > 0, "--test-every must be positive")
    require(args.name in WITH_SOURCE or args.test_every == 1, "--test-every needs a source")
    with tempfile.TemporaryDirectory() as scratch:
        if args.generated and args.name in generated.WRITERS:
            generated.WRITERS[args.name](Path(scratch))
        files = Files(Path(scratch) if args.generated else args.data, args.cache, args.mirror)
        if args.name in WITH_SOURCE:
            corpus = getattr(conditional, args.name)(files, args.test_every)
        else:
            corpus = getattr(unconditional, args.name)(files)
    if args.generated:
        corpus.notes = ["The text is made up: these figures only show that the commands run."]
    with published(args.out) as draft:
        draft.mkdir()
        corpus.write(draft)
        if args.tiny_t5:
            generated.write_tiny_t5(draft / "t5")
    print(f"Wrote {', '.join(corpus.files)} to {args.out}.", *corpus.notes, sep="\n")

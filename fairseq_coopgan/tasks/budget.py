"""How many inputs a search takes at once. fairseq would hand it 12,000 empty rows."""

import math

from fairseq_coopgan.decoding.sampling import rows_at_once
from fairseq_coopgan.errors import require
from fairseq_coopgan.models.network import Network
from fairseq_coopgan.tasks.search_options import SearchOptions

TYPICAL_TREE_IN_ROUNDS = 8
BYTES_A_CANDIDATE = BYTES_A_LOGIT = 16
MAX_NODES = 20_000_000  # of one input


def inputs_at_once(
    options: SearchOptions, networks: list[Network], symbols: int, source_length: int, length: int
) -> int:
    nbest = options.flags.nbest
    rows = {
        "beam": options.flags.beam,
        "das": options.das.candidates,
        "smc": nbest * options.smc.particles,
        "rerank": nbest * options.rerank.candidates,
    }.get(options.name, nbest)
    require(
        rows * length <= MAX_NODES,
        f"an input's {rows:,} rows times the output length is past {MAX_NODES:,}; lower --nbest",
    )
    node, nodes, candidates = sum(map(_node_bytes, networks)), length, 0
    if options.name == "mcts":
        nodes += TYPICAL_TREE_IN_ROUNDS * options.mcts.rounds
        candidates = min(options.mcts.top_k, symbols)
    row = nodes * (node + BYTES_A_CANDIDATE * candidates) + BYTES_A_LOGIT * symbols
    fitting = options.memory // (rows * row + 2 * node * source_length)
    if options.name in ("sample", "smc", "rerank"):
        fitting = min(fitting, rows_at_once(symbols, networks[0].any_parameter().is_cpu) // rows)
    return max(1, fitting)


def _node_bytes(network: Network) -> int:
    states = network.cache(None).states
    return math.prod(states.shape[1:]) * states.element_size()

"""How many inputs a search takes at once. fairseq would hand it 12,000 empty rows."""

import math

from fairseq_coopgan.models.network import Network
from fairseq_coopgan.tasks.search_options import SearchOptions

TYPICAL_TREE_IN_ROUNDS = 8
BYTES_A_CANDIDATE = BYTES_A_LOGIT = 16
CPU_SAMPLING_LOGITS = 1 << 21  # a step's logits then stay in the cache


def inputs_at_once(
    options: SearchOptions, networks: list[Network], symbols: int, source_length: int, length: int
) -> int:
    rows = options.flags.beam if options.name == "beam" else options.flags.nbest
    node, nodes, candidates = sum(map(_node_bytes, networks)), length, 0
    if options.name == "mcts":
        nodes += TYPICAL_TREE_IN_ROUNDS * options.mcts.rounds
        candidates = min(options.mcts.top_k, symbols)
    row = nodes * (node + BYTES_A_CANDIDATE * candidates) + BYTES_A_LOGIT * symbols
    fitting = options.memory // (rows * row + 2 * node * source_length)
    if options.name == "sample" and networks[0].any_parameter().is_cpu:
        fitting = min(fitting, max(64, CPU_SAMPLING_LOGITS // symbols) // rows)
    return max(1, fitting)


def _node_bytes(network: Network) -> int:
    states = network.cache(None).states
    return math.prod(states.shape[1:]) * states.element_size()

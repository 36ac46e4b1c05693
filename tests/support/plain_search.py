"""MCTS for one row, recursive and uncached, straight from its definition."""

import math

from support.tables import next_probs


class Node:
    def __init__(self, prefix, value):
        self.prefix, self.own, self.values, self.children = prefix, value, [value], {}


class PlainSearch:
    def __init__(self, logits, log_odds, rules, source, settings):
        self.rules, self.settings = rules, settings
        self.judge = lambda prefix: Node(prefix, float(log_odds(source, prefix).sigmoid()))
        self.probs = lambda prefix: next_probs(logits, rules, source, prefix)
        self.root = self.judge(())

    def candidates(self, node):
        if not hasattr(node, "priors"):
            ranked = sorted(self.probs(node.prefix).items(), key=lambda item: (-item[1], item[0]))
            node.priors = {}
            for token, p in ranked[: self.settings.top_k]:
                if self.settings.top_p == 1 or sum(node.priors.values()) < self.settings.top_p:
                    node.priors[token] = p
        return node.priors

    def score(self, node, token):
        values = node.children[token].values if token in node.children else []
        value = node.own
        if values:
            value = sum(values) / len(values) if self.settings.mean_backup else max(values)
        bonus = math.sqrt(len(node.values) / (1 + len(values)))
        return value + self.settings.c_puct * self.candidates(node)[token] * bonus

    def round(self, node):
        if node.prefix[-1:] == (self.rules.eos,):
            value = node.own
        else:
            token = max(self.candidates(node), key=lambda t: (self.score(node, t), -t))
            if token in node.children:
                value = self.round(node.children[token])
            else:
                node.children[token] = self.judge((*node.prefix, token))
                value = node.children[token].own
        node.values.append(value)
        return value

    def shares(self):
        """Search for one token, and give each child's chance of being picked."""
        root, settings = self.root, self.settings
        for left in range(settings.rounds, 0, -1):
            counts = [0, 0, *(len(child.values) for child in root.children.values())]
            second, first = sorted(counts)[-2:]
            if root.children and len(self.candidates(root)) == 1:
                break
            if settings.early_stop and not settings.sample and first - second > left:
                break
            self.round(root)
        visits = {token: len(child.values) for token, child in root.children.items()}
        if settings.sample:
            return {token: count / sum(visits.values()) for token, count in visits.items()}
        return {max(visits, key=lambda token: (visits[token], -token)): 1.0}

    def run(self, uniforms):
        log_g = 0.0
        for uniform in uniforms:
            passed = 0.0
            for token, share in self.shares().items():  # noqa: B007
                passed += share
                if passed > uniform:
                    break
            self.root, log_g = self.root.children[token], log_g + math.log(share)
            if token == self.rules.eos:
                return self.root.prefix, log_g
        raise AssertionError("the search did not end")

    def shares_after(self, prefix):
        for token in prefix:
            self.shares()
            self.root = self.root.children[token]
        return self.shares()

"""Both RCF models loop by loop, one history and one candidate at a time, from the tables."""

import math
from collections import defaultdict

import torch
from torch.nn import functional as F


class Links:
    """What joins two items, worked out from the tables. Only the vectors' rows are the model's."""

    def __init__(self, tables, data, catalogue):
        self.ids, self.types = data["item"].ids, catalogue.types
        self.of_item, self.members = defaultdict(set), defaultdict(set)
        for item, type_, value in tables.values[["item", "type", "id"]].to_numpy():
            self.members[type_, value].add(item)
        self.members = {link: items for link, items in self.members.items() if len(items) > 1}
        self.sources = dict(self.members)
        self.row = {
            (self.types[t], data["value"].ids[label]): row
            for row, (t, label) in enumerate(zip(catalogue.link_type, catalogue.link_label))  # noqa: B905
            if not catalogue.link_given[row]
        }
        for source, target, type_, value, _ in tables.relations.fillna("").to_numpy():
            for direction, (start, end) in enumerate([(source, target), (target, source)]):
                link = (type_, value, start, direction)
                self.members.setdefault(link, set()).add(end)
                self.sources[link] = {start}
                if type_ in self.types:
                    self.row[link] = (
                        catalogue.values + 2 * (self.types.index(type_) - 1) + direction
                    )
        if len(self.types) == 1:
            self.members = {}

    def to(self, i):
        return [link for link, items in self.members.items() if self.ids[i] in items]

    def between(self, j, i):
        return [link for link in self.to(i) if self.ids[j] in self.sources[link]]

    def type(self, link):
        return self.types.index(link[0])

    def share(self, link, i):
        return sum(other[0] == link[0] for other in self.to(i)) ** -0.5


def first_level(model, p, x):
    """Eq. 2 and 3."""
    if not model.settings.first_level:
        return torch.full((len(x),), 1 / len(x))
    net = model.alpha
    a = [net.h1.weight[0] @ (net.W1.weight @ (p * x_t) + net.W1.bias).relu() for x_t in x]
    return torch.stack(a).softmax(0)


def paper_score(model, links, user, history, i):
    settings, q = model.settings, model.q
    q_history = q if settings.tied else model.q_history
    p = model.p[user] if settings.user_vector else torch.zeros(settings.dim)
    alpha = first_level(model, p, model.x[: model.groups])
    terms = defaultdict(list)
    for j in history if settings.history else []:
        for link in [] if j == i else links.between(j, i) or [None]:
            t = 0 if link is None or settings.relations == "value" else links.type(link)
            z = model.z[-1 if link is None else links.row[link]]
            z = z * (settings.relations in ("both", "value"))
            hidden = torch.cat([q[i], q_history[j], z]) @ model.W2[t].flatten(0, 1) + model.b2[t]
            b = model.h2[t] @ hidden.relu() * settings.second_level  # Eq. 6
            terms[t].append((b.clamp(max=8).exp(), q_history[j]))
    m = p
    for t, paths in terms.items():
        total = sum(weight for weight, _ in paths)
        for weight, q_j in paths:
            m = m + alpha[t] * weight / total**settings.rho * q_j  # Eq. 1, 4 and 5
    return model.h3(model.W3(m * q[i]).relu())[0] if settings.head == "mlp" else m @ q[i]  # Eq. 7


def rcf_vector(model, links, i):
    q = model.q.own[i] + model.q.eras[model.q.era[i]]
    for link in links.to(i):
        if len(link) == 2:
            q = q + links.share(link, i) * model.q.z[links.row[link]]
    return q


def attention_logit(model, head, state, keys, times, n):
    if not model.settings.second_level:
        return torch.zeros(())
    net = model.encoder.attention
    part = slice(head * net.width, (head + 1) * net.width)
    logit = net.query(state)[part] @ net.key(keys[n])[part] / net.width**0.5
    if model.catalogue.ordered:
        elapsed = math.log1p((times[-1] - times[n]) / 60)
        logit = logit + net.age_bias[head, len(keys) - 1 - n]
        logit = logit - F.softplus(4 * net.time_bias[head]) * elapsed
    return logit


def rcf_scores(model, links, history, ratings, times, candidates):
    settings, encoder, ordered = model.settings, model.encoder, model.catalogue.ordered
    ease = [
        sum(
            model.ease.decay ** (len(history) - 1 - n) * ease_weight(model.ease, j, i)
            for n, j in enumerate(history)
            if not ratings[n] <= model.ease.disliked
        )
        for i in candidates
    ]
    if ordered:
        history, ratings, times = (row[-settings.window :] for row in (history, ratings, times))

    c = [F.rms_norm(rcf_vector(model, links, j), (settings.dim,)) for j in history]
    counted = [not rating <= model.ease.disliked for rating in ratings]
    c = [c_j * counts for c_j, counts in zip(c, counted, strict=True)]
    levels = [0 if math.isnan(r) else 1 + int((encoder.rating_edges < r).sum()) for r in ratings]
    x = [c_j + 4 * encoder.ratings[level] for c_j, level in zip(c, levels, strict=True)]
    if ordered:
        keys, memory = [], None
        for n, x_j in enumerate(x):
            gap = 0 if n == 0 else 1 + math.ceil(0.7 * math.log2(1 + times[n] - times[n - 1]))
            output, memory = encoder.summary.lstm(
                (x_j + 4 * encoder.summary.gaps[gap])[None], memory
            )
            keys.append(encoder.summary.norm(output[0]))
        state = keys[-1]
    else:
        keys, state = x, encoder.summary.norm(sum(x_j for n, x_j in enumerate(x) if counted[n]))

    w = []
    for head in range(encoder.heads):
        logits = [
            attention_logit(model, head, state, keys, times, n) - (0 if counted[n] else math.inf)
            for n in range(len(keys))
        ]
        w.append(torch.stack(logits).softmax(0))
    alpha = first_level(model, state, model.x)
    gate, heads = model.gate(state), settings.heads

    scores = []
    for i, closed_form in zip(candidates, ease, strict=True):
        q_i = rcf_vector(model, links, i)
        score = model.item_bias[i] + (0.5 + 4 * model.count_bias[0]) * math.log1p(model.counts[i])
        score = score + model.ease_weight * closed_form
        for n, j in enumerate(history):
            c_j = c[n] * (1 + 4 * model.rating_vector[levels[n]])
            weighted = [w[head][n] * c_j for head in range(heads)]
            vector = model.W_out(model.W_in(torch.cat(weighted)) * F.silu(gate[heads:]))
            vector = vector + sum(2 * gate[h].sigmoid() * weighted[h] for h in range(heads))
            score = score + vector @ q_i

            for link in links.between(j, i) if counted[n] else []:
                w_t = w[heads + links.type(link) - 1]
                total = sum(
                    w_t[m] for m, other in enumerate(history) if link in links.between(other, i)
                )
                beta = w_t[n] / total**settings.rho
                rarity = 1 - math.log(len(links.members[link])) / math.log(len(links.ids) + 1)
                own = (4 * model.strength_bias[links.row[link]]).sigmoid()
                opinion = 1 + 4 * model.rating_bias[levels[n]]
                term = beta * opinion * 16 * rarity * own * links.share(link, i)
                gain = 1 if model.counts[i] else model.cold_gain
                score = score + alpha[links.type(link)] * term * gain
        scores.append(score)
    return torch.stack(scores)


def ease_weight(weights, j, i):
    shrink = weights.variance / (weights.variance + weights.ridge)
    return (weights.V[j] * shrink) @ weights.V[i] / (1 - shrink @ weights.V[i] ** 2)

"""For each peer, the settings to try, most promising first. Names are the package's own."""

from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.peers.workers.protocol import Settings
from kgrec.data.histories import Histories

WIDER = {"n_factors": 128, "dropout_rate": 0.35, "lr": 0.003}
DECAY = {"weight_decay": 1e-5}
NARROW_RELATIONS = {"kg_embedding_size": 16}  # their projections take most of an epoch
NARROW_FEATURES = {"embedding_size": 32, "train_batch_size": 2048}
ONE_LAYER = {"mlp_hidden_size": [64], "dropout_prob": 0.2}


@dataclass(frozen=True)
class Facts:
    """What the choice of settings may know of the training data."""

    large: bool
    sparse: bool
    timed: bool

    @staticmethod
    def of(train: Histories, ordered: bool) -> "Facts":
        interactions = len(train.item)
        return Facts(
            large=interactions > 250_000,
            sparse=interactions < 20 * len(train.item.unique()),
            timed=ordered and not train.time.isnan().any(),
        )


@dataclass(frozen=True)
class Peer:
    environment: str
    worker: str
    patience: int  # validations without a gain that end a trial
    candidates: Callable[[Facts], list[Settings]]


def _transformer(facts: Facts) -> Settings:
    return {
        "n_factors": 64,
        "n_blocks": 2,
        "n_heads": 2,
        "session_max_len": 100 if facts.large else 50,
        "dropout_rate": 0.15 if facts.large else 0.2,
        "lr": 0.005,
        "batch_size": 32,
        "values": True,  # the items' values as categorical features
    }


def _sasrec(facts: Facts) -> list[Settings]:
    first = _transformer(facts) | {"model": "sasrec"}
    return _variants(first, {"dropout_rate": 0.35}, {"values": False, "lr": 0.003}, WIDER)


def _hstu(facts: Facts) -> list[Settings]:
    first = _transformer(facts) | {
        "model": "hstu",
        "relative_time_attention": facts.timed,
        "lightning_module_kwargs": {"logits_t": 0.07 if facts.large else 0.1},
    }
    plain = {"values": False, "lr": 0.003, "lightning_module_kwargs": {"logits_t": 0.05}}
    return _variants(first, {"dropout_rate": 0.35}, plain, WIDER)


def _als(facts: Facts) -> list[Settings]:
    alphas = (20, 50, 8) if facts.sparse else (3, 6, 1.5)
    return [
        {"factors": factors, "alpha": alpha, "regularization": regularization}
        for factors in (64, 128, 32)
        for regularization in ((30, 10, 80) if facts.large or facts.sparse else (10, 30, 80, 3))
        for alpha in alphas
    ]


def _recbole(model: str, *changes: Settings) -> Peer:
    # Large batches, since the graph models go over the whole graph in each step.
    def candidates(facts: Facts) -> list[Settings]:
        shared = {
            "model": model,
            "embedding_size": 64,
            "learning_rate": 0.01,
            "train_batch_size": 32768 if facts.large else 8192,
            "epochs_at_once": 2,  # between validations
        }
        return [shared | change for change in changes]

    return Peer("recbole", "recbole", 4, candidates)


def _variants(first: Settings, *changes: Settings) -> list[Settings]:
    return [first, *(first | change for change in changes)]


def _myfm(facts: Facts, **more: bool) -> list[Settings]:
    sizes = [(32, 300)] if facts.large else [(10, 500), (20, 500)]
    return [{"rank": rank, "sweeps": sweeps, **more} for rank, sweeps in sizes]


def _svdpp(facts: Facts) -> list[Settings]:
    fixed = {"n_factors": 20, "n_epochs": 30, "lr_all": 0.01}
    return [fixed | {"reg_all": penalty} for penalty in ([0.04] if facts.large else [0.06, 0.1])]


def _neumf(facts: Facts) -> list[Settings]:
    fixed = {"factors": 32, "lr": 0.002, "epochs": 20}
    return [fixed | {"decay": decay} for decay in ([3e-5] if facts.large else [1e-4, 4e-4])]


def _convmf(facts: Facts) -> list[Settings]:
    fixed = {"n_epochs": 6, "cnn_epochs": 1, "emb_dim": 50, "max_len": 50}
    penalties = [(10, 100)] if facts.large else [(3, 30), (1, 100)]
    return [fixed | {"lambda_u": user, "lambda_v": item} for user, item in penalties]


PEERS = {
    "sasrec": Peer("rectools", "rectools", 4, _sasrec),
    "hstu": Peer("rectools", "rectools", 4, _hstu),
    "als": Peer("implicit", "implicit", 1, _als),
    "kgat": _recbole("KGAT", NARROW_RELATIONS | {"learning_rate": 0.02}, {}, DECAY),
    "kgin": _recbole("KGIN", {}, DECAY, {"context_hops": 3}),
    "cke": _recbole("CKE", NARROW_RELATIONS | {"train_batch_size": 2048}, {}, DECAY),
    "fm": _recbole("FM", NARROW_FEATURES | DECAY, DECAY, {}),
    "nfm": _recbole("NFM", NARROW_FEATURES | ONE_LAYER, ONE_LAYER, ONE_LAYER | DECAY),
    # These predict ratings.
    "myfm": Peer("myfm", "myfm", 1, _myfm),
    "myfm-content": Peer("myfm", "myfm", 1, lambda facts: _myfm(facts, content=True)),
    "svd++": Peer("myfm", "surprise", 1, _svdpp),
    "neumf": Peer("cornac", "neumf", 20, _neumf),
    "convmf": Peer("cornac", "convmf", 1, _convmf),
}

"""What a kind of catalogue calls its items, and what people do with them."""

from dataclasses import dataclass

LATENT = "latent"  # the relation type of two items that share no value
REPEAT = "repeat"  # that of an item to itself, for a user who has had it


@dataclass(frozen=True)
class Domain:
    label: str  # the node label that people expect
    noun: str
    verb: str  # past tense, as in "you watched"
    present: str


DOMAINS = {
    "movie": Domain("Movie", "film", "watched", "watch"),
    "song": Domain("Song", "song", "listened to", "listen to"),
    "artist": Domain("Artist", "artist", "listened to", "listen to"),
    "product": Domain("Product", "product", "bought", "buy"),
    "item": Domain("Item", "item", "chose", "choose"),
}

"""What a kind of catalogue calls its items, and what people do with them."""

from dataclasses import dataclass

LATENT = "latent"  # the relation type of two items that share no value
REPEAT = "repeat"  # that of an item to itself, for a user who has had it


@dataclass(frozen=True)
class Domain:
    label: str  # the node label that people expect
    noun: str
    verb: str  # past tense, as in "you watched"


DOMAINS = {
    "movie": Domain("Movie", "film", "watched"),
    "song": Domain("Song", "song", "listened to"),
    "artist": Domain("Artist", "artist", "listened to"),
    "product": Domain("Product", "product", "bought"),
    "item": Domain("Item", "item", "chose"),
}

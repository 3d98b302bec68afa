"""The KKBox study, on simulated listens in the Kaggle layout."""

import numpy as np
import pandas as pd
from kgrec.loaders import kkbox

from benchmarks import bench
from benchmarks import rcf_paper as paper


def test_kkbox_goes_through_the_papers_filter_and_protocol(tmp_path, monkeypatch, capsys):
    rng = np.random.default_rng(0)
    songs = pd.DataFrame({"song_id": [f"s{n}" for n in range(60)], "song_length": 1})
    for column in ("genre_ids", "artist_name", "composer", "lyricist", "language"):
        songs[column] = rng.integers(1, 9, 60).astype(str)
    songs.loc[:9, "lyricist"] = ""
    songs.to_csv(tmp_path / "songs.csv", index=False)
    listens = [
        (f"u{u}", song, 1)
        for u in range(30)
        for song in songs["song_id"].sample(12, random_state=u)
    ]
    pd.DataFrame(listens, columns=["msno", "song_id", "target"]).to_csv(
        tmp_path / "train.csv", index=False
    )

    kept = paper.described_songs(kkbox.load(tmp_path))
    assert set(kept.items["id"]) == {song for _, song, _ in listens} - set(songs["song_id"][:10])

    monkeypatch.setattr(bench, "RESULTS", tmp_path / "results")
    paper.rcf_paper(kkbox=tmp_path, settings="epochs=1,dim=8")
    printed = capsys.readouterr().out
    assert "random leave-one-out, sampled: 999 negatives" in printed
    assert all(f"| {label} |" in printed for label in [*paper.BASELINES, *paper.ABLATIONS])
    assert "|  | latent |" in printed

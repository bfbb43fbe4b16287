from PIL import Image

from featureuse.storage import listings


def test_a_slow_folder_is_looked_at_apart_only_while_it_is_watched(tmp_path, monkeypatch):
    def add(name):
        Image.new("RGB", (8, 8)).save(tmp_path / f"{name}.png")

    monkeypatch.setattr(listings, "SLOW_SECONDS", -1)
    monkeypatch.setattr(listings.Listing, "period", 100)
    monkeypatch.setattr(listings.Listing, "age", 0)
    known = listings.Listings()
    for count, name in enumerate("ab", 1):
        add(name)
        assert len(known.of(tmp_path).files) == count
    known.watched = True
    add("c")
    assert len(known.of(tmp_path).files) == 2 and not known.changed()
    monkeypatch.setattr(listings.Listing, "age", 150)
    assert known.changed() and len(known.of(tmp_path).files) == 3 and not known.changed()
    add("d")
    monkeypatch.setattr(listings.Listing, "age", 250)  # nobody has looked for too long
    assert len(known.of(tmp_path).files) == 4

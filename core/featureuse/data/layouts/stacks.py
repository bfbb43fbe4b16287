"""Array files with images, and the labels that lie with them."""

from pathlib import Path

from featureuse.data.arrays import array_files, image_stacks, label_table

table = label_table


def sources(root: Path) -> list[Path]:
    return array_files(root.parent if root.is_file() else root) if image_stacks(root) else []

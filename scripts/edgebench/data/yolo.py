"""YOLO text labels: a file for each image, and in it `class x y width height` for each object."""

from collections.abc import Collection
from os.path import relpath
from pathlib import Path

from edgebench.data.labels import Labels, packed
from edgebench.data.listing import files_under, is_text, stem_of
from edgebench.data.survey import Surveyed
from edgebench.data.text import count_note, folded
from edgebench.data.ultralytics import labels_folder
from edgebench.data.yolo_lines import Reading, are_poses, read_lines
from edgebench.errors import Failed

CLASS_LISTS = ("classes.txt", "classes.names", "obj.names", "labels.txt")


class YoloLabels:
    """`files` gives each image's label file under `folder`, if it has one."""

    def __init__(
        self,
        folder: Path,
        files: dict[str, str | None],
        classes_file: Path | None,
        reading: Reading,
        notes: Collection[str] = (),
    ) -> None:
        self._folder, self.images, self._reading = folder, files, reading
        self._classes_file = str(classes_file) if classes_file else None
        if not any(files.values()):
            image = next(iter(files))
            raise Failed(
                f"{folder} has no YOLO label file for any image, such as {stem_of(image)}.txt "
                f"for {image}"
            )
        bare = [image for image, file in files.items() if file is None]
        self.notes = [
            *count_note("Images without a label file, taken to show no object", bare),
            *notes,
        ]

    @classmethod
    def in_folder(cls, folder: Path, images: list[str], reading: Reading) -> "YoloLabels":
        texts = {folded(name): name for name in files_under(folder) if is_text(name)}
        files = {image: _label_file(image, texts) for image in images}
        used = set(files.values())
        spare = [name for name in texts.values() if name not in used]
        lists = [name for name in spare if folded(name).rpartition("/")[2] in CLASS_LISTS]
        unused = [name for name in spare if name not in lists]
        notes = count_note("Label files without an image", unused)
        return cls(folder, files, folder / lists[0] if lists else None, reading, notes)

    @classmethod
    def mirroring(
        cls, root: Path, images: list[str], classes_file: Path | None, reading: Reading
    ) -> "YoloLabels":
        """Where Ultralytics looks for them."""

        def file_of(image: str) -> str | None:
            file = labels_folder((root / image).absolute().parent) / f"{Path(image).stem}.txt"
            return relpath(file, root) if file.is_file() else None

        return cls(root, {image: file_of(image) for image in images}, classes_file, reading)

    def has_objects(self, image: str) -> bool:
        file = self.images[image]
        return bool(file and read_lines(self._folder / file))

    def labels(self, names: list[str], test: list[Surveyed]) -> tuple[Labels, list[str]]:
        files = [self.images[name] for name in names]
        lines = [read_lines(self._folder / file) if file else [] for file in files]
        is_pose = are_poses([line for each in lines for line in each], self._reading)
        labels = Labels("yolo", str(self._folder), classes_file=self._classes_file)
        labels.objects = []
        for number, (of_image, image) in enumerate(zip(lines, test, strict=True)):
            objects = [
                (
                    number,
                    line.corners(image.size, is_pose),
                    labels.position(str(line.label), line.where),
                    False,
                )
                for line in of_image
            ]
            labels.objects.append(packed(objects))
        longer = [
            str(file)
            for file, of_image in zip(files, lines, strict=True)
            if any(line.is_long for line in of_image)
        ]
        what = "keypoints were left out" if is_pose else "polygons became boxes"
        return labels, count_note(f"Label files whose {what}", longer)


def labels_nearby(root: Path, images: list[str]) -> Path | None:
    """The folder in which Darknet or Ultralytics would find labels for these images."""
    for folder in (root, Path(_mirrored(root.as_posix(), "labels/")), root.parent / "labels"):
        texts = {folded(name): name for name in files_under(folder) if is_text(name)}
        if any(_label_file(image, texts) for image in images):
            return folder
    return None


def _label_file(image: str, texts: dict[str, str]) -> str | None:
    own = folded(f"{stem_of(image)}.txt")
    candidates = (own, _mirrored(own, "labels/"), _mirrored(own, ""), folded(f"{image}.txt"))
    return next((texts[each] for each in candidates if each in texts), None)


def _mirrored(path: str, replacement: str) -> str:
    """With its last folder named `images` replaced."""
    before, found, after = f"/{path}/".rpartition("/images/")
    return f"{before}/{replacement}{after}"[1:-1] if found else path

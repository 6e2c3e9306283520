"""Replacing a generated site in a directory that may hold the user's own files too."""

import json
from hashlib import sha256
from pathlib import Path

from acm_lite.course.delivery import get_manifest_path
from acm_lite.files import write_atomic, write_json


def publish_files(files: dict[str, bytes], directory: Path) -> None:
    """Write `files` by relative path, and delete the rest of the site that was there before.

    If that would lose a file of the user's, or an edit, nothing is changed. Keeping the edited
    page instead could publish solutions that the new site leaves out.
    """
    manifest_path = get_manifest_path(directory, "site")
    previous = json.loads(manifest_path.read_bytes()) if manifest_path.exists() else {}
    digests = {name: sha256(content).hexdigest() for name, content in files.items()}
    existing = {
        name: directory / name for name in sorted(previous | digests) if (directory / name).exists()
    }
    for name, path in existing.items():
        is_inside = path.resolve().is_relative_to(directory.resolve())
        digest = sha256(path.read_bytes()).hexdigest() if is_inside and path.is_file() else ""
        if digest not in (previous.get(name), digests.get(name)):
            raise FileExistsError(
                f"the site would replace {path}, which is your own file or an edited one: move "
                "it, or choose another directory"
            )

    for name in existing.keys() - digests.keys():
        existing[name].unlink()
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomic(directory / name, content)
    write_json(manifest_path, digests)

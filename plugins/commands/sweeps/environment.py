"""An archive's environment: a wheel of noisesweep, and pinned requirements."""

import base64
import hashlib
import zipfile
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

_PACKAGES = ("noisesweep", "noisesweep.plugins", "noisesweep.conf", "hydra_plugins.noisesweep_sweeper")
_WHEEL_METADATA = "Wheel-Version: 1.0\nGenerator: noisesweep\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def write_environment(output_directory: Path) -> None:
    """Write requirements.txt, and the wheel that it names, to `output_directory`."""
    lines = [f"./{_write_wheel(output_directory).name}", *_list_pinned_requirements()]
    (output_directory / "requirements.txt").write_text("\n".join([*lines, ""]), "utf-8")


def _list_pinned_requirements() -> list[str]:
    """Return `name==version` for each installed distribution that noisesweep requires, directly or not."""
    versions, visited_extras, pending_extras = {}, set(), [("noisesweep", "")]
    while pending_extras:
        name, extra = pending_extras.pop()
        if (name, extra) not in visited_extras:
            visited_extras.add((name, extra))
            versions[name] = (package := distribution(name)).version
            for requirement in map(Requirement, package.requires or ()):
                if not requirement.marker or requirement.marker.evaluate({"extra": extra}):
                    required_name = canonicalize_name(requirement.name)
                    pending_extras += [(required_name, option) for option in ("", *requirement.extras)]
    return [f"{name}=={version}" for name, version in sorted(versions.items()) if name != "noisesweep"]


def _write_wheel(output_directory: Path) -> Path:
    """Pack the running noisesweep, which may be a modified clone that no package index has."""
    installation = distribution("noisesweep")
    stem = f"noisesweep-{installation.version}"
    contents = {}
    for package in _PACKAGES:
        directory = Path(str(files(package)))
        for path in sorted(directory.rglob("*")):
            parts = path.relative_to(directory).parts
            if path.is_file() and not any(part.startswith((".", "__pycache__")) for part in parts):
                contents["/".join([*package.split("."), *parts])] = path.read_bytes()
    metadata = {
        "METADATA": installation.read_text("METADATA") or installation.read_text("PKG-INFO"),
        "entry_points.txt": installation.read_text("entry_points.txt"),
        "licenses/LICENSE": installation.read_text("licenses/LICENSE"),
        "WHEEL": _WHEEL_METADATA,
    }
    contents |= {f"{stem}.dist-info/{name}": text.encode() for name, text in metadata.items() if text}
    record_name = f"{stem}.dist-info/RECORD"
    record_lines = [
        f"{name},sha256={_encode_digest(content)},{len(content)}" for name, content in contents.items()
    ]
    contents[record_name] = "\n".join([*record_lines, f"{record_name},,\n"]).encode()
    with zipfile.ZipFile(
        wheel_path := output_directory / f"{stem}-py3-none-any.whl", "w", zipfile.ZIP_DEFLATED
    ) as wheel:
        for name, content in contents.items():
            wheel.writestr(name, content)
    return wheel_path


def _encode_digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")

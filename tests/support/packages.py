"""One small package, `greeting` 1.0.0, laid out as each kind of registry serves it.

Each function returns the files by their paths below the registry's address.
"""

import base64
import hashlib
import importlib.metadata
import io
import json
import subprocess
import tarfile
import tempfile
import zipfile
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


def _bytes(content):
    return content.encode() if isinstance(content, str) else content


def _zip(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return packed.getvalue()


def _tarball(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(text.encode()), 0o755 if text.startswith("#!") else 0o644
            archive.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


def _wheel(name, version, files):
    stem = f"{canonicalize_name(name).replace('-', '_')}-{version}"
    files = {
        f"{stem}.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{stem}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        **files,
    }
    record = f"{stem}.dist-info/RECORD"
    files[record] = "".join(f"{path},,\n" for path in [*files, record])
    return f"{stem}-py3-none-any.whl", _zip(files)


def repacked(name):
    """Wheels of an installed pure-Python distribution and of what it needs, by their names."""
    installed = importlib.metadata.distribution(name)
    files = {
        str(path): path.read_binary()
        for path in installed.files
        if path.parts[0] != ".." and path.suffix != ".pyc" and path.name not in ("INSTALLER", "REQUESTED")
    }
    wheels = {canonicalize_name(name): _wheel(name, installed.version, files)}
    for needed in map(Requirement, installed.requires or ()):
        if not needed.marker or needed.marker.evaluate({"extra": ""}):
            wheels |= repacked(needed.name)
    return wheels


def python(files_url):
    """It has the real pytest too. The index links to the wheels at `files_url`."""
    module = {"greeting.py": "def greet():\n    return 'hello'\n"}
    served = {}
    for name, (file, wheel) in {
        "greeting": _wheel("greeting", "1.0.0", module),
        **repacked("pytest"),
    }.items():
        link = f"{files_url}/files/{file}#sha256={hashlib.sha256(wheel).hexdigest()}"
        served[f"simple/{name}/"] = f'<!DOCTYPE html><a href="{link}">{file}</a>'.encode()
        served[f"files/{file}"] = wheel
    return served


def npm(url):
    """The package has a program, `greet`."""
    manifest = {"name": "greeting", "version": "1.0.0", "bin": {"greet": "greet.js"}}
    tarball = _tarball(
        {
            "package/package.json": json.dumps(manifest),
            "package/index.js": "exports.greet = () => 'hello';\n",
            "package/greet.js": "#!/usr/bin/env node\nconsole.log(require('./index.js').greet());\n",
        }
    )
    path = "greeting/-/greeting-1.0.0.tgz"
    integrity = f"sha512-{base64.b64encode(hashlib.sha512(tarball).digest()).decode()}"
    dist = {"tarball": f"{url}/{path}", "shasum": hashlib.sha1(tarball).hexdigest(), "integrity": integrity}
    versions = {
        "name": "greeting",
        "dist-tags": {"latest": "1.0.0"},
        "versions": {"1.0.0": {**manifest, "dist": dist}},
        "time": {"1.0.0": "2020-01-01T00:00:00.000Z"},
    }
    return {"greeting": json.dumps(versions).encode(), path: tarball}


def cargo(url):
    crate = _tarball(
        {
            "greeting-1.0.0/Cargo.toml": '[package]\nname = "greeting"\nversion = "1.0.0"\n',
            "greeting-1.0.0/src/lib.rs": 'pub fn greet() -> &\'static str { "hello" }\n',
        }
    )
    digest = hashlib.sha256(crate).hexdigest()
    entry = {
        "name": "greeting",
        "vers": "1.0.0",
        "deps": [],
        "cksum": digest,
        "features": {},
        "yanked": False,
    }
    return {
        "config.json": json.dumps({"dl": f"{url}/crates"}).encode(),
        "gr/ee/greeting": json.dumps(entry).encode(),
        "crates/greeting/1.0.0/download": crate,
    }


def go():
    """The module is `example.com/greeting`."""
    module = "module example.com/greeting\n\ngo 1.19\n"
    source = {"go.mod": module, "greeting.go": 'package greeting\n\nfunc Greet() string { return "hello" }\n'}
    files = {
        "list": "v1.0.0\n",
        "v1.0.0.info": json.dumps({"Version": "v1.0.0", "Time": "2020-01-01T00:00:00Z"}),
        "v1.0.0.mod": module,
        "v1.0.0.zip": _zip({f"example.com/greeting@v1.0.0/{name}": text for name, text in source.items()}),
    }
    return {f"example.com/greeting/@v/{name}": _bytes(content) for name, content in files.items()}


def maven():
    """The artifact is `com.example:greeting`. Making it takes javac."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "Greeting.java")
        source.write_text(
            'package greeting; public class Greeting { public static String greet() { return "hello"; } }'
        )
        subprocess.run(["javac", "-J-XX:-UsePerfData", source], check=True)
        jar = _zip({"greeting/Greeting.class": source.with_suffix(".class").read_bytes()})
    pom = (
        "<project><modelVersion>4.0.0</modelVersion><groupId>com.example</groupId>"
        "<artifactId>greeting</artifactId><version>1.0.0</version></project>"
    )
    stem = "com/example/greeting/1.0.0/greeting-1.0.0"
    return {f"{stem}.jar": jar, f"{stem}.pom": pom.encode()}

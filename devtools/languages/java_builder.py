"""Stands in for Bazel's JavaBuilder: `java_builder.py JAVAC ARGUMENTS...`. It runs outside .venv.

It is plain javac, so there are no strict dependencies, no Error Prone and no coverage of Java.
"""

import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from zipfile import ZipFile, ZipInfo


def read_options(arguments: list[str]) -> dict[str, list[str]]:
    options: dict[str, list[str]] = defaultdict(list)
    name = ""
    for argument in arguments:
        for word in Path(argument[1:]).read_text().splitlines() if argument.startswith("@") else [argument]:
            # The values of --javacopts look like options, and run up to a bare `--`.
            if word == "--" or (word.startswith("--") and name != "--javacopts"):
                name = word
            else:
                options[name].append(word)
    return options


def build(javac: str, options: dict[str, list[str]]) -> int:
    with tempfile.TemporaryDirectory() as classes:
        command = [javac, "-proc:none", "-d", classes, "-cp", ":".join(options["--classpath"]), *options["--sources"]]
        if options["--sources"] and (code := subprocess.call(command)):
            return code
        # A ZipInfo has a fixed date, so the same sources give the same jar.
        with ZipFile(options["--output"][0], "w") as jar:
            jar.writestr(ZipInfo("META-INF/MANIFEST.MF"), "Manifest-Version: 1.0\n")
            for file in sorted(Path(classes).rglob("*.class")):
                jar.writestr(ZipInfo(str(file.relative_to(classes))), file.read_bytes())
    for path in options["--native_header_output"] + options["--generated_sources_output"]:
        ZipFile(path, "w").close()
    for path in options["--output_deps_proto"] + options["--output_manifest_proto"]:
        Path(path).touch()
    return 0


if __name__ == "__main__":
    sys.exit(build(sys.argv[1], read_options(sys.argv[2:])))

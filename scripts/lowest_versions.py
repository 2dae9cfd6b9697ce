"""Prints each dependency at the lowest version that pyproject.toml allows, for pip's `-c`."""

import tomllib
from pathlib import Path


def main() -> None:
    with (Path(__file__).parent.parent / "pyproject.toml").open("rb") as file:
        for dependency in tomllib.load(file)["project"]["dependencies"]:
            name, version = dependency.partition(",")[0].split(">=")
            print(f"{name}=={version}")


if __name__ == "__main__":
    main()

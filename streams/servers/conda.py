"""A script that installs one conda-forge package: `conda.py SPEC PREFIX [--no-dependencies]`.

It runs as a process of its own, so that the installer's threads and event loop stay out of ours.
"""

import asyncio
import os
import sys

import rattler


async def install(spec: str, prefix: str, with_dependencies: bool) -> None:
    records = await rattler.solve(["conda-forge"], [spec], virtual_packages=rattler.VirtualPackage.detect())
    if not with_dependencies:
        records = [record for record in records if rattler.MatchSpec(spec).matches(record)]
    await rattler.install(records, prefix, show_progress=False)


if __name__ == "__main__":
    # os._exit, because the installer's threads can crash an interpreter that is shutting down.
    try:
        asyncio.run(install(sys.argv[1], sys.argv[2], "--no-dependencies" not in sys.argv))
    except Exception as error:
        print(f"Failed to install {sys.argv[1]} from conda-forge:", *str(error).split(), flush=True)
        os._exit(1)
    os._exit(0)

"""The jars that the wheel carries."""

from pathlib import Path

#: The artifact for each major version of CUDA.
ARTIFACTS = {12: "spark-collectives-cuda12", 13: "spark-collectives"}


def bundle(scala: str, cuda: int = 13) -> Path:
    """Return the library for a Scala version, such as ``2.13``."""
    jar = Path(__file__).parents[1] / "jars" / f"{ARTIFACTS[cuda]}_{scala}-bundle.jar"
    if not jar.is_file():
        raise FileNotFoundError(
            f"This copy of spark_collectives has no jar for Scala {scala} at {jar}. Install "
            "spark-collectives with pip, or pass the bundle jar to spark-submit with --jars. "
            "spark-collectives-client has no jars, and so no LocalGroup and no local_mode=True."
        )
    return jar
